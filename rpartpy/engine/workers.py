"""The threads of one fit.

Compiled code cannot be interrupted. So a job whose single steps may be long runs in the background,
even on one thread, while the main thread waits, takes Ctrl-C, and raises a flag that the job polls.

No library's pool will do. joblib's polls for results, which would add 10 ms to every level of a
tree. `ThreadPoolExecutor` can deadlock if Ctrl-C comes while it takes a task, since its locks are
written in Python. The queues and the counter here are not, so nothing can interrupt them halfway.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from itertools import count
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_CELLS_PER_CALL = 1 << 25
_CELLS_WORTH_A_THREAD = 1 << 16
_LEAST_BUFFERED = 1 << 12

# The parts of a kernel that threads can share: the middle one is done once for each share.
BEFORE, SHARED, AFTER = 1, 2, 4
WHOLE = BEFORE | SHARED | AFTER


class Workers:
    """Runs tasks on `threads` threads, or in the caller's own thread if that is 0.

    If `caller_helps`, its thread is one of those, which saves starting and waking another.
    """

    def __init__(
        self, threads: int, halt: np.ndarray | None = None, caller_helps: bool = False
    ) -> None:
        self.threads, self.caller_helps = threads, caller_helps
        self.halt = np.zeros(1, np.bool_) if halt is None else halt
        self._started: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._buffers = threading.local()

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
        """Workers for a task that already has a thread; they halt when these do."""
        return Workers(0, self.halt)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results, in order."""
        for result in self._deal(task, items) if self.threads and items else map(task, items):
            self._check()
            yield result

    def _deal(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Each thread takes the next item when it is free. A caller that helps takes the first."""
        claims, outcomes = count(self.caller_helps), SimpleQueue[tuple[int, Any, Any]]()

        def work() -> None:
            while (at := next(claims)) < len(items):
                try:
                    self._check()
                    outcomes.put((at, task(items[at]), None))
                except BaseException as error:
                    return outcomes.put((at, None, error))

        self._employ(work, min(self.threads, len(items)) - self.caller_helps)
        done = {0: (task(items[0]), None)} if self.caller_helps else {}
        for wanted in range(len(items)):
            while wanted not in done:
                if self.caller_helps and outcomes.empty() and (at := next(claims)) < len(items):
                    done[at] = task(items[at]), None
                else:
                    at, result, error = outcomes.get()
                    done[at] = result, error
            result, error = done.pop(wanted)
            if error is not None:
                raise error
            yield result

    def _employ(self, job: Callable[[], None], threads: int) -> None:
        def serve(jobs: SimpleQueue[Any]) -> None:
            for job in iter(jobs.get, None):
                job()

        for at in range(threads):
            self._jobs.put(job)
            if at == len(self._started):
                thread = threading.Thread(
                    target=serve, args=[self._jobs], name="rpartpy", daemon=True
                )
                thread.start()
                self._started.append(thread)

    def run(self, task: Callable[[Item], Any], items: Sequence[Item]) -> None:
        for _ in self.map(task, items):
            pass

    def _check(self) -> None:
        """A kernel that sees the flag stops early, so its results must not be used."""
        if self.halt[0]:
            raise CancelledError

    def share(self, kernel: Callable[..., Any], rooms: Sequence[Any], shares: int) -> Any:
        """Call `kernel(room, parts, share, shares)` for all its parts. Returns its last result.

        Each share has a room of its own. A job of one share takes a single call, since each call
        makes the threads of other batches wait for Python's lock.
        """
        parts = WHOLE
        if shares > 1:
            kernel(rooms[0], BEFORE, 0, shares)
            self.run(lambda share: kernel(rooms[share], SHARED, share, shares), range(shares))
            parts = AFTER
        result = kernel(rooms[0], parts, 0, shares)
        self._check()
        return result

    def buffer(self, name: str, size: int, dtype: Any = np.float64) -> np.ndarray:
        """An empty array, which takes over the memory of this thread's last one of that name.

        Touching fresh memory costs as much as a level of growing.
        """
        if size < _LEAST_BUFFERED:
            return np.empty(size, dtype)
        kept = vars(self._buffers)
        if name not in kept or len(kept[name]) < size:
            kept[name] = np.empty(size + size // 4, dtype)
        return kept[name][:size]

    def shares(self, cells: int) -> int:
        """How many calls to make of a job: enough to use the threads, and to halt promptly."""
        if cells < _CELLS_WORTH_A_THREAD:
            return 1
        threads = max(1, min(self.threads, cells // _CELLS_WORTH_A_THREAD))
        return threads * (1 + cells // (threads * _CELLS_PER_CALL))

    def slices(self, count: int, cells_each: int) -> list[slice]:
        shares = min(count, self.shares(count * cells_each))
        return [slice(count * at // shares, count * (at + 1) // shares) for at in range(shares)]
