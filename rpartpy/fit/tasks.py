"""Independent fits, run through joblib: in threads, or wherever `parallel_config` says."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..base.progress import Progress
from .threads import BYTES_FOR_TREES_AT_ONCE, count_threads

# A smaller fit is mostly Python, which holds the interpreter's lock.
_CELLS_WORTH_THREADS = 1 << 15


def run_tasks(
    task: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    cells: int,
    n_jobs: int | None,
    progress: bool | None,
) -> list[Any]:
    """Call `task(*each, halt)` for each, in order. `cells` is the size of one task's data."""
    import joblib

    jobs, halt, results = count_threads(n_jobs), np.zeros(1, np.bool_), []
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if getattr(backend, "supports_sharedmem", False):  # Only backends of threads declare it.
        most = 2 + BYTES_FOR_TREES_AT_ONCE // (16 * cells) if cells >= _CELLS_WORTH_THREADS else 1
        jobs = min(jobs, most)
    elif n_jobs is None and joblib.parallel.get_active_backend()[1] is None:
        jobs = -1  # all of the cluster, and not this machine's count of cores
    calls = (joblib.delayed(task)(*each, halt) for each in arguments)
    # Results that come one by one move the bar.
    return_as = "generator" if backend.supports_return_generator else "list"
    with Progress(progress, len(arguments)) as bar:
        try:
            for result in joblib.Parallel(jobs, prefer="threads", return_as=return_as)(calls):
                results.append(result)
                bar.advance(1)
        finally:
            halt[0] = True
    return results
