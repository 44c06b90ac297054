"""Shortening the first fit on a machine, by compiling its largest kernels at the same time.

numba compiles one function at a time in a process. So two more processes compile the search and
the growing into the disk cache. If one fails, its kernel is compiled here, like any other.
"""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numba import config

from .._jit.compilation import cache_of
from . import growth
from .complexity import tabulate
from .grower import GrownBatch
from .held_out import HeldOutErrors, find_stops
from .questions import IN_SHARES
from .search import primaries
from .steps import advance
from .tree import NODE, NONE, SPLIT, Tree

_LARGEST = ((primaries.search_nodes, primaries.Share), (advance, growth.Share))

# That process is ours alone. It compiles faster without the garbage collector. It starts sooner
# without scipy, which numba would load, and with a bare package in place of one that loads pandas.
_PROGRAM = f"""
import gc, sys, types
gc.disable()
sys.modules["scipy"] = None
sys.modules["rpartpy"] = types.ModuleType("rpartpy")
sys.modules["rpartpy"].__path__ = [sys.argv[1]]
import {__name__} as module
module.compile_elsewhere(int(sys.argv[2]))
"""


@cache
def needs_head_start() -> bool:
    """Whether the search has yet to be compiled, and another process could hand it over."""
    is_python = not getattr(sys, "frozen", False)  # A frozen program would start itself again.
    return is_python and not config.DISABLE_JIT and cache_of(primaries.search_nodes).is_empty()


@cache
def take_head_start() -> None:
    """Set other processes to compile the largest kernels, and meanwhile compile the last ones."""
    for number, (kernel, _) in enumerate(_LARGEST):
        if not cache_of(kernel).is_empty():
            continue
        with suppress(OSError):
            cache_of(kernel).writer = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, Path(__file__).parents[1], str(number)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
    _finish_a_leaf()


def _finish_a_leaf() -> None:
    """It takes the same kernels as finishing and cross-validating any tree."""
    nodes, is_split, rows = np.zeros(1, NODE), np.zeros(1, np.bool_), np.zeros(1, np.int64)
    nodes["parent"] = nodes["left"] = nodes["right"] = NONE
    leaf = Tree(nodes, np.zeros((1, 1)), np.zeros(0, SPLIT), np.zeros(0, np.int32))
    tabulate(leaf.subtree(is_split), 0.0)
    ones = np.ones(1)
    errors = HeldOutErrors(1, ones, 1.0)
    errors.add(find_stops(GrownBatch(leaf, is_split, rows, rows), ones, ones), ones)
    errors.summarise(1.0)


def compile_elsewhere(number: int) -> None:
    """Another process's part: one of the largest kernels."""
    kernel, struct = _LARGEST[number]
    kernel.compile((struct._numba_type_, *IN_SHARES.arguments))
    os._exit(0)  # The fit is waiting, and an orderly exit takes a while.
