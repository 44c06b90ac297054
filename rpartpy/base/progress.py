"""A progress bar for long work, on a terminal or in a notebook."""

import sys
import threading
import time
from typing import Any

_PATIENCE = 2.0


class Progress:
    """`wanted` is True or False, or None to show only after two seconds, where someone can see."""

    def __init__(self, wanted: bool | None, total: int) -> None:
        if wanted is None:
            is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            delay = _PATIENCE if is_watched else float("inf")
        else:
            delay = 0 if wanted else float("inf")
        self._due, self._total, self._done = time.monotonic() + delay, total, 0
        self._lock = threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._due = float("inf")
            if self._bar is not None:
                self._bar.close()

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if time.monotonic() < self._due:
                return
            if self._bar is None:
                # Importing tqdm and making a bar take longer than a small fit.
                from tqdm.auto import tqdm

                layout = "{l_bar}{bar}| {elapsed}<{remaining}"
                options = {"leave": False, "bar_format": layout, "initial": self._done}
                self._bar = tqdm(desc="rpart", total=self._total, **options)
            self._bar.update(self._done - self._bar.n)
