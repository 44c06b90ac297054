"""Working on eight numbers at once, with the processor's vector instructions.

vector    the instructions, as llvmlite emits them
lanes     `Lanes`, a type of eight floats that compiled Python can compute with
memory    loading and storing lanes
indexes   rearranging arrays of row numbers
"""
