"""Everything that touches the internals of numba or llvmlite. Nothing outside this folder does.

compilation   the decorators `kernel`, `helper` and `inlined`, with which the package compiles
cache         compiled code on disk
structs       `Struct`, which hands a kernel many arrays through one pointer
views         what an array in a `Struct` looks like to compiled code
criterion     how the search calls a split criterion
simd/         arithmetic on eight numbers at once
tracing/      compiling a user's Python functions of sums
"""
