"""Shortening the first fit on a machine, by compiling its largest kernels at the same time.

numba compiles one function at a time in a process. So a second process compiles the search into
the disk cache. If it fails, the search is compiled here when it is needed, like any other kernel.
"""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numba import config, types

from . import columns, growth
from .complexity import tabulate
from .search import primaries
from .simd.compilation import cache_of
from .steps import advance
from .tree import NODE, NONE, SPLIT, Tree

_PARTS_AND_SHARES = (types.int64,) * 3


@cache
def needs_head_start() -> bool:
    """Whether the search has yet to be compiled, and another process could hand it over."""
    is_python = not getattr(sys, "frozen", False)  # A frozen program would start itself again.
    return is_python and not config.DISABLE_JIT and cache_of(primaries.search_nodes).is_empty()


@cache
def take_head_start() -> None:
    """Set another process to compile the search, and meanwhile compile what follows it."""
    # That process is ours alone, and compiles faster without the garbage collector.
    code = f"import gc; gc.disable(); import {__name__} as module; module.compile_elsewhere()"
    paths = [str(Path(__file__).parents[2]), *map(os.path.abspath, sys.path)]
    with suppress(OSError):
        cache_of(primaries.search_nodes).writer = subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    advance.compile((growth.Share._numba_type_, *_PARTS_AND_SHARES))
    # Finishing a tree of one leaf compiles the kernels that finish every tree.
    nodes = np.zeros(1, NODE)
    nodes["parent"] = nodes["left"] = nodes["right"] = NONE
    leaf = Tree(nodes, np.zeros((1, 1)), np.zeros(0, SPLIT), np.zeros(0, np.int32))
    tabulate(leaf.subtree(np.zeros(1, np.bool_)), 0.0)


def compile_elsewhere() -> None:
    """The second process's part. The first kernel is on disk long before the fit asks for it."""
    columns.encode_columns.compile((columns.ColumnEncoder._numba_type_, *_PARTS_AND_SHARES))
    primaries.search_nodes.compile((primaries.Share._numba_type_, *_PARTS_AND_SHARES))
