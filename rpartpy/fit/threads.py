"""How many threads a job gets, and when it must run alone."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numba
import numpy as np

from ..base.checks import whole_number
from ..engine.head_start import needs_head_start, take_head_start
from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.protocol import Method
from .inputs import TrainingRows

_WORK_WORTH_THREADS = 3 << 17
_CELLS_IN_A_BRIEF_STEP = 1 << 23
_PREDICTORS_IN_UPKEEP = 6
_ROWS_IN_A_SMALL_NODE, _COST_OF_A_CHEAP_CELL = 20, 16
BYTES_FOR_TREES_AT_ONCE = 1 << 30
_USERS_PYTHON = threading.RLock()


def user_code_lock(method: Method) -> AbstractContextManager[Any]:
    """Hold this while fitting, so that a user's functions never run in two threads at once."""
    return nullcontext() if method.is_thread_safe else _USERS_PYTHON


def count_threads(n_jobs: int | None) -> int:
    """As in joblib, -1 means every core, and -2 all but one.

    None means what `joblib.parallel_config` says, or else as many as can run without crowding
    other workers of joblib's.
    """
    import joblib

    if n_jobs is None:
        backend, n_jobs = joblib.parallel.get_active_backend()
        if backend.nesting_level:
            # joblib gives each of its processes a share of the cores, through numba's variable.
            is_alone = threading.current_thread() is threading.main_thread()
            n_jobs = numba.config.NUMBA_NUM_THREADS if is_alone else 1
        elif isinstance(backend, joblib.parallel.SequentialBackend):
            n_jobs = 1
        elif n_jobs is None:
            n_jobs = min(_count_cores(), numba.config.NUMBA_NUM_THREADS)
    wanted = whole_number("n_jobs", n_jobs, -(2**20))
    if wanted == 0:
        raise ValueError("n_jobs must be None or a whole number other than 0; got 0")
    return wanted if wanted > 0 else max(_count_cores() + 1 + wanted, 1)


@cache
def _count_cores() -> int:
    """joblib reads the container's limits from files, which takes as long as a small fit."""
    import joblib

    return joblib.cpu_count()


def start_workers(
    training: TrainingRows, encoder: Encoder, trees: int, n_jobs: int | None
) -> Workers:
    """A small job stays in the caller's thread, as does one that calls a user's Python."""
    if needs_head_start() and training.bound.searches_compiled and count_threads(n_jobs) > 1:
        take_head_start()
    levels = [len(variable.levels) for variable in encoder.variables if variable.levels]
    subsets = sum(1 << min(count, MOST_LEVELS_TRIED_IN_FULL) for count in levels)
    classes = 0 if training.bound.ylevels is None else len(training.bound.ylevels)
    work = (work_per_tree(training.x) + subsets) * trees * (1 + classes // 8)
    is_large = work >= _WORK_WORTH_THREADS
    threads = count_threads(n_jobs) if is_large or n_jobs is not None else 0
    if not (is_large and training.bound.runs_compiled):
        return Workers(0)
    # Costly cells, or very many, make steps long, and only a thread that waits takes Ctrl-C.
    cost_of_a_cell = max(classes, 1) * (1 + subsets // (_ROWS_IN_A_SMALL_NODE * len(training.x)))
    if cost_of_a_cell > _COST_OF_A_CHEAP_CELL or training.x.size > _CELLS_IN_A_BRIEF_STEP:
        return Workers(threads)
    return Workers(threads, caller_helps=True) if threads > 1 else Workers(0)


def work_per_tree(x: np.ndarray) -> int:
    """In cells. Moving a row and labelling it costs as much as a few more predictors."""
    return x.shape[1] * (len(x) + _PREDICTORS_IN_UPKEEP)
