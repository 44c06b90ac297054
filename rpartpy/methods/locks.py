"""The two locks that keep a user's functions from running in two threads at once.

`FIT_LOCK` is held for the whole of a fit, or of a forest's task, that calls a user's Python. Such
work mostly stays in one thread. But a method from scores is searched in threads, so its functions
also take `CALL_LOCK`, for each call.

A user's function may start a fit of its own, while its thread holds either lock. That fit must not
wait for a thread that needs the lock, nor for `FIT_LOCK`, whose holder may be waiting for this
call. So it runs in the calling thread: see `fit.threads`.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class OwnedLock:
    """A re-entrant lock that can tell whether the calling thread holds it.

    >>> lock = OwnedLock()
    >>> with lock.hold():
    ...     lock.is_held_here
    True
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._owner: int | None = None

    @property
    def is_held_here(self) -> bool:
        return self._owner == threading.get_ident()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Wait for the lock, and hold it within a `with` block."""
        with self._lock:
            previous = self._owner
            try:
                self._owner = threading.get_ident()
                yield
            finally:
                self._owner = previous


FIT_LOCK = OwnedLock()
CALL_LOCK = OwnedLock()
