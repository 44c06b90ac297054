"""Independent fits, run in threads, or wherever joblib's `parallel_config` says."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ..base.progress import Progress
from ..engine.workers import Workers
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
    """Call `task(*each, halt)` for each, in order. `cells` is the size of one task's data.

    `halt` is a flag that is raised if the caller is interrupted, for compiled code to poll.
    """
    results = []
    with (
        Progress(progress, len(arguments)) as bar,
        closing(_results(task, arguments, cells, n_jobs)) as each,
    ):
        for result in each:
            results.append(result)
            bar.advance(1)
    return results


def _results(
    task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], cells: int, n_jobs: int | None
) -> Generator[Any, None, None]:
    import joblib

    jobs, (backend, _) = count_threads(n_jobs), joblib.parallel.get_active_backend(prefer="threads")
    if type(backend) is joblib.parallel.ThreadingBackend:
        most = 2 + BYTES_FOR_TREES_AT_ONCE // (16 * cells) if cells >= _CELLS_WORTH_THREADS else 1
        jobs = min(jobs, most, len(arguments))
        # joblib's own threads are polled every 10 ms, which is as long as a small forest takes.
        with Workers(jobs if jobs > 1 else 0) as workers:
            yield from workers.map(lambda each: task(*each, workers.halt), arguments)
        return
    if n_jobs is None and joblib.parallel.get_active_backend()[1] is None:
        jobs = -1  # all of the cluster, and not this machine's count of cores
    calls = (joblib.delayed(task)(*each, np.zeros(1, np.bool_)) for each in arguments)
    # Results that come one by one move the bar.
    return_as = "generator" if backend.supports_return_generator else "list"
    yield from joblib.Parallel(jobs, return_as=return_as)(calls)
