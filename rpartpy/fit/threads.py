"""How many threads a job gets, when it must run alone, and how independent fits are run."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cache
from typing import Any

import numba
import numpy as np

from ..base.checks import whole_number
from ..base.progress import Progress
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.locks import CALL_LOCK, FIT_LOCK
from ..methods.protocol import Method
from .inputs import TrainingRows

# Work is measured in cells, as in `engine.workers`.
_MIN_WORK_FOR_THREADS = 3 << 17
_MIN_CELLS_FOR_THREADED_TASKS = 1 << 15  # A smaller fit is mostly Python, which holds its lock.
_CELLS_TO_MOVE_A_ROW = 6  # and to label it
# A step of more cells, or of costlier ones, is too long for Ctrl-C to wait for.
_MAX_CELLS_IN_A_BRIEF_STEP = 1 << 23
_MAX_COST_OF_A_CHEAP_CELL = 16
_ROWS_IN_A_SMALL_NODE = 20
BYTES_FOR_TREES_AT_ONCE = 1 << 30


def user_code_lock(method: Method) -> AbstractContextManager[Any]:
    """Hold this while fitting, so that a user's functions never run in two threads at once."""
    if method.is_thread_safe or CALL_LOCK.is_held_here:
        return nullcontext()
    return FIT_LOCK.hold()


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` asks for.

    As in joblib, -1 means every core, and -2 all but one. None means what `joblib.parallel_config`
    says, or else as many as can run without crowding other workers of joblib's.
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
    if wanted > 0:
        return wanted
    return max(_count_cores() + 1 + wanted, 1)


@cache
def _count_cores() -> int:
    """The cores that we may use. joblib takes as long as a small fit to read that from files."""
    import joblib

    return joblib.cpu_count()


def work_per_tree(x: np.ndarray) -> int:
    """About how many cells a tree handles at each depth. `x` is (predictors, rows)."""
    n_vars, n_rows = x.shape
    return n_rows * (n_vars + _CELLS_TO_MOVE_A_ROW)


def start_workers(
    training: TrainingRows, encoder: Encoder, n_trees: int, n_jobs: int | None
) -> Workers:
    """Choose the threads on which to grow so many trees.

    A small job stays in the caller's thread, as does one that calls a user's Python, or one that a
    function of a method from scores has started.
    """
    n_subsets = sum(
        2 ** min(len(variable.levels), MOST_LEVELS_TRIED_IN_FULL)
        for variable in encoder.variables
        if variable.levels
    )
    n_classes = 1 if training.bound.ylevels is None else len(training.bound.ylevels)
    work = (work_per_tree(training.x) + n_subsets) * n_trees * (1 + n_classes // 8)
    if work < _MIN_WORK_FOR_THREADS or not training.bound.runs_compiled or CALL_LOCK.is_held_here:
        if n_jobs is not None:
            count_threads(n_jobs)  # A bad value is refused all the same.
        return Workers(0)

    n_threads = count_threads(n_jobs)
    cost_of_a_cell = n_classes * (1 + n_subsets // (_ROWS_IN_A_SMALL_NODE * len(training.x)))
    if cost_of_a_cell > _MAX_COST_OF_A_CHEAP_CELL or training.x.size > _MAX_CELLS_IN_A_BRIEF_STEP:
        return Workers(n_threads)  # The caller only waits, and so can take Ctrl-C at once.
    if n_threads == 1:
        return Workers(0)
    return Workers(n_threads, caller_helps=True)


def run_tasks(
    task: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    cells: int,
    n_jobs: int | None,
    progress: bool | None,
) -> list[Any]:
    """Call `task(*each, halt)` for each of the `arguments`, and list the results in order.

    The tasks run in threads, or wherever joblib's `parallel_config` says. `cells` is the size of
    one task's data. `halt` is a flag that is set if the caller is interrupted: see `Workers`.
    """
    results = []
    with (
        Progress(progress, len(arguments)) as bar,
        closing(_results(task, arguments, cells, n_jobs)) as arriving,
    ):
        for result in arriving:
            results.append(result)
            bar.advance(1)
    return results


def _results(
    task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], cells: int, n_jobs: int | None
) -> Generator[Any, None, None]:
    """Yield the results of `run_tasks` as they come."""
    import joblib

    n_workers = count_threads(n_jobs)
    if FIT_LOCK.is_held_here or CALL_LOCK.is_held_here:  # A user's function started these tasks.
        for each in arguments:
            yield task(*each, np.zeros(1, np.bool_))
        return

    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if type(backend) is joblib.parallel.ThreadingBackend:
        n_that_fit_in_memory = 2 + BYTES_FOR_TREES_AT_ONCE // (16 * max(cells, 1))
        n_workers = min(n_workers, n_that_fit_in_memory, len(arguments))
        if n_workers == 1 or cells < _MIN_CELLS_FOR_THREADED_TASKS:
            n_workers = 0
        # joblib's own threads are polled every 10 ms, which is as long as a small forest takes.
        with Workers(n_workers) as workers:
            yield from workers.map(lambda each: task(*each, workers.halt), arguments)
        return

    _, configured_jobs = joblib.parallel.get_active_backend()
    if n_jobs is None and configured_jobs is None:
        n_workers = -1  # all of the cluster, and not this machine's count of cores
    calls = (joblib.delayed(task)(*each, np.zeros(1, np.bool_)) for each in arguments)
    # Results that come one by one move the bar.
    return_as = "generator" if backend.supports_return_generator else "list"
    yield from joblib.Parallel(n_workers, return_as=return_as)(calls)
