"""The threads of one fit.

Compiled code cannot be interrupted. So a long job runs in the background even on one thread,
while the main thread waits, takes Ctrl-C, and raises a flag that the job polls.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_CELLS_PER_CALL = 1 << 25
_CELLS_WORTH_A_THREAD = 1 << 16


class Workers:
    """Runs tasks on `threads` threads, or in the caller's own thread if that is 0."""

    def __init__(self, threads: int, halt: np.ndarray | None = None) -> None:
        self.threads = threads
        self.halt = np.zeros(1, np.bool_) if halt is None else halt
        # joblib polls for results, which would add 10 ms to every level of a tree.
        self._pool = ThreadPoolExecutor(threads) if threads else None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self.halt[0] = True
            self._pool.shutdown(cancel_futures=True)

    def inline(self) -> "Workers":
        """Workers for a task that already has a thread; they halt when these do."""
        return Workers(0, self.halt)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        for result in (self._pool.map if self._pool else map)(task, items):
            if self.halt[0]:
                raise CancelledError
            yield result

    def run(self, task: Callable[[Item], Any], items: Sequence[Item]) -> None:
        for _ in self._pool.map(task, items) if self._pool else map(task, items):
            if self.halt[0]:
                raise CancelledError

    def share(self, task: Callable[..., Any], shares: int, *arguments: Any) -> None:
        """Call `task(*arguments, share, shares)` for each share of a job that `shares` sized."""
        if shares == 1:
            task(*arguments, 0, 1)
        else:
            self.run(lambda share: task(*arguments, share, shares), range(shares))

    def shares(self, cells: int) -> int:
        """How many calls to make of a job: enough to use the threads, and to halt promptly."""
        if cells < _CELLS_WORTH_A_THREAD:
            return 1
        threads = max(1, min(self.threads, cells // _CELLS_WORTH_A_THREAD))
        return threads * (1 + cells // (threads * _CELLS_PER_CALL))

    def slices(self, count: int, cells_each: int) -> list[slice]:
        shares = min(count, self.shares(count * cells_each))
        return [slice(count * at // shares, count * (at + 1) // shares) for at in range(shares)]
