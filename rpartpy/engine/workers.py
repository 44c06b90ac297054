"""The threads of one fit.

Compiled code cannot be interrupted. So a job whose single steps may be long runs in the background,
even on one thread, while the main thread waits, takes Ctrl-C, and raises a flag that the job polls.

No library's pool will do. joblib's polls for results, which would add 10 ms at every depth of a
tree. `ThreadPoolExecutor` can deadlock if Ctrl-C comes while it takes a task, since its locks are
written in Python. The queues and the counter here are not, so nothing can interrupt them halfway.

Work is measured in cells: a cell is one row of one predictor.
"""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_CELLS_PER_TASK = 1 << 16  # Less work is not worth waking a thread for.
_MAX_CELLS_PER_TASK = 1 << 25  # More would keep Ctrl-C waiting.


class Workers:
    """Runs tasks on `threads` threads, or in the caller's own thread if that is 0.

    If `caller_helps`, the caller's thread is one of them, which saves starting and waking another.
    Leaving a `with` block stops the threads.

    `halt` is an array of one boolean. Kernels that see it set return early. Leaving the `with`
    block sets it, so that no thread works on at a job that was abandoned.

    >>> with Workers(2) as workers:
    ...     list(workers.map(abs, [-1, 2, -3]))
    [1, 2, 3]
    """

    def __init__(
        self, threads: int, halt: np.ndarray | None = None, caller_helps: bool = False
    ) -> None:
        self.threads = threads
        self.caller_helps = caller_helps
        self.halt = np.zeros(1, np.bool_) if halt is None else halt
        self._started: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()  # None ends a thread.

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.threads:
            self.halt[0] = True
        for _ in range(self.threads):
            self._jobs.put(None)
        for thread in self._started:
            thread.join()

    def inline(self) -> "Workers":
        """Workers without threads, for a task that already has one. They halt when these do."""
        return Workers(0, self.halt)

    def count_tasks(self, cells: int) -> int:
        """How many tasks to make of a job: enough to use the threads, and to halt promptly."""
        if cells < _MIN_CELLS_PER_TASK:
            return 1
        threads = max(1, min(self.threads, cells // _MIN_CELLS_PER_TASK))
        return threads * (1 + cells // (threads * _MAX_CELLS_PER_TASK))

    def slices(self, count: int, cells_each: int) -> list[slice]:
        """Divide `count` items evenly into tasks."""
        n_tasks = min(count, self.count_tasks(count * cells_each))
        return [slice(count * i // n_tasks, count * (i + 1) // n_tasks) for i in range(n_tasks)]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Apply a function to each item. The results come in the items' order."""
        if self.threads and items:
            results = self._map_in_threads(function, items)
        else:
            results = map(function, items)
        for result in results:
            self._raise_if_halted()
            yield result

    def run(self, function: Callable[[Item], Any], items: Sequence[Item]) -> None:
        """Apply a function to each item, and wait until all are done."""
        for _ in self.map(function, items):
            pass

    def run_kernel(
        self, kernel: Callable[..., Any], workspaces: Sequence[Any], n_tasks: int
    ) -> None:
        """Call `kernel(workspaces[task], task, n_tasks)` for each task.

        A single task runs in the caller's thread.
        """
        if n_tasks == 1:
            kernel(workspaces[0], 0, 1)
            self._raise_if_halted()
        else:
            self.run(lambda task: kernel(workspaces[task], task, n_tasks), range(n_tasks))

    def _raise_if_halted(self) -> None:
        """A kernel that has seen `halt` stopped early, so its results must not be used."""
        if self.halt[0]:
            raise CancelledError

    def _map_in_threads(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Each thread takes the next item when it is free. A caller that helps takes the first."""
        n_callers = 1 if self.caller_helps else 0
        unclaimed = itertools.count(n_callers)
        outcomes: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

        def work() -> None:
            while (index := next(unclaimed)) < len(items):
                try:
                    self._raise_if_halted()
                    outcomes.put((index, function(items[index]), None))
                except BaseException as error:
                    outcomes.put((index, None, error))
                    return

        self._start(work, min(self.threads, len(items)) - n_callers)
        done: dict[int, tuple[Any, BaseException | None]] = {}
        if self.caller_helps:
            done[0] = (function(items[0]), None)
        for wanted in range(len(items)):
            while wanted not in done:
                is_idle = self.caller_helps and outcomes.empty()
                if is_idle and (index := next(unclaimed)) < len(items):
                    done[index] = (function(items[index]), None)
                else:
                    index, result, error = outcomes.get()
                    done[index] = (result, error)
            result, error = done.pop(wanted)
            if error is not None:
                raise error
            yield result

    def _start(self, job: Callable[[], None], n_threads: int) -> None:
        """Have so many threads run a job, starting those that do not exist yet."""
        for index in range(n_threads):
            self._jobs.put(job)
            if index == len(self._started):
                thread = threading.Thread(
                    target=_serve, args=[self._jobs], name="rpartpy", daemon=True
                )
                thread.start()
                self._started.append(thread)


def _serve(jobs: SimpleQueue[Any]) -> None:
    """Run jobs from the queue, until it gives None."""
    for job in iter(jobs.get, None):
        job()
