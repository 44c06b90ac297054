"""A progress bar for long work, on a terminal or in a notebook."""

import math
import sys
import threading
import time
from typing import Any

_SECONDS_BEFORE_SHOWING = 2.0


class Progress:
    """A context manager that shows how much of `total` is done. Any thread may advance it.

    `wanted` is the user's `progress=`. True shows the bar at once, and False never. None shows it
    after two seconds, and only on a terminal or in a notebook.
    """

    def __init__(self, wanted: bool | None, total: int) -> None:
        if wanted is None and _is_interactive():
            delay = _SECONDS_BEFORE_SHOWING
        elif wanted:
            delay = 0
        else:
            delay = math.inf
        self._show_from = time.monotonic() + delay
        self._total = total
        self._done = 0
        self._lock = threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._show_from = math.inf  # A thread that is still running must not open a new bar.
            if self._bar is not None:
                self._bar.close()

    def advance(self, amount: int) -> None:
        """Count `amount` more as done, and redraw the bar if it is due to show."""
        with self._lock:
            self._done += amount
            if time.monotonic() < self._show_from:
                return
            if self._bar is None:
                self._bar = self._open_bar()
            self._bar.update(self._done - self._bar.n)

    def _open_bar(self) -> Any:
        # Importing tqdm and making a bar take longer than a small fit.
        from tqdm.auto import tqdm

        return tqdm(
            desc="rpart",
            total=self._total,
            initial=self._done,
            leave=False,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        )


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
