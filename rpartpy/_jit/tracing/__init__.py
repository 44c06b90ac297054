"""Compiling a user's Python function of summed statistics, by tracing it.

To trace a function is to call it with *stand-ins* in place of numbers. A stand-in does no
arithmetic, but records each operation as a step. Python and numpy run the function's loops, slices
and calls as usual, so what is recorded is straight-line code. Here is one, from call to machine
code:

>>> import numpy as np
>>> from rpartpy._jit.tracing.machine_code import compile_listing
>>> from rpartpy._jit.tracing.node_sums import NodeSums
>>> from rpartpy._jit.tracing.standins import Trace
>>> from rpartpy._jit.tracing.user_function import UserFunction
>>> def rate(s, parms):
...     return s[1] / s[0] if s[0] > 0 else parms["prior"]

The function is run once down each side of its `if`, and a `select` step chooses between the two
results. A number in `parms` becomes a constant, which can change without compiling again.

>>> trace = Trace()
>>> function = UserFunction("label", rate, "sums")
>>> result = function.trace_number(trace, total=np.array([10.0, 4.0]), parms={"prior": 0.5})
>>> listing = trace.listing([result.place])
>>> print(listing)
0: left 0
1: left 1
2: number 0.0
3: < #2 #0
4: div #1 #0
5: constant 0
6: select #3 #4 #5

Each step then becomes a few vector instructions, in a function that scores eight cuts at once. The
search calls it by its address. So does `NodeSums`, here for the sums of two nodes:

>>> address = compile_listing(listing)
>>> sums = np.array([[8.0, 2.0], [0.0, 0.0]])
>>> NodeSums(sums, abs(sums)).values(address, np.array(trace.constants), 1).tolist()
[[0.25], [0.5]]

The modules, in the order in which they act:

    user_function     runs the stages below, for one function
    function_copies   copies the function, so that `math.log` and its like can be replaced in it
    replacements      what replaces them; `linear_algebra` has those of `np.linalg`
    standins          the stand-ins, and the running of each path
    graph             the recorded steps, and the rewriting of them
    machine_code      turns steps into vector instructions
    fallback          compiles with numba what cannot be traced, such as a `while` loop
    node_sums         calls the compiled code on each node's sums, and estimates its rounding error
"""
