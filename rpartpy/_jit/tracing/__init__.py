"""Compiling a user's functions of summed statistics.

A function is run on stand-ins that record each operation in a `Graph`, so Python and numpy unroll
its loops, slices and calls into straight-line code. That code is then emitted for eight cuts at
once. A function that cannot be followed in this way is compiled by numba, and becomes one step.
"""
