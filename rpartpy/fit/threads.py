"""How many threads a job gets, and when it must run alone."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..base.checks import whole_number
from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.protocol import Method
from .inputs import TrainingRows

_CELLS_WORTH_THREADS = 1 << 18
BYTES_FOR_TREES_AT_ONCE = 1 << 30
_USERS_PYTHON = threading.RLock()


def user_code_lock(method: Method) -> AbstractContextManager[Any]:
    """Hold this while fitting, so that a user's functions never run in two threads at once."""
    return nullcontext() if method.is_thread_safe else _USERS_PYTHON


def count_threads(n_jobs: int | None) -> int:
    """As in joblib, -1 means every core, and -2 all but one. So does None."""
    wanted = -1 if n_jobs is None else whole_number("n_jobs", n_jobs, -(2**20))
    if wanted == 0:
        raise ValueError("n_jobs must be None or a whole number other than 0; got 0")
    if wanted > 0:
        return wanted
    from joblib import cpu_count

    return max(cpu_count() + 1 + wanted, 1)


def start_workers(
    training: TrainingRows, encoder: Encoder, trees: int, n_jobs: int | None
) -> Workers:
    """A small job stays in the caller's thread, as does one that calls a user's Python."""
    subsets = sum(
        1 << min(len(variable.levels), MOST_LEVELS_TRIED_IN_FULL)
        for variable in encoder.variables
        if variable.levels
    )
    # Many classes make each cell costly, and only a job in the background takes Ctrl-C at once.
    classes = 0 if training.bound.ylevels is None else len(training.bound.ylevels)
    is_large = (training.x.size + subsets) * trees * (1 + classes // 8) >= _CELLS_WORTH_THREADS
    threads = count_threads(n_jobs) if is_large or n_jobs is not None else 0
    return Workers(threads if is_large and training.bound.runs_compiled else 0)
