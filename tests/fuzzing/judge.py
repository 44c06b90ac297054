import traceback
import warnings
from contextlib import contextmanager

from ..support import ROOT


@contextmanager
def only_clear_errors():
    """Let pass a ValueError or TypeError that the package raised on purpose, and nothing else."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, TypeError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if not (last.filename.startswith(str(ROOT / "rpartpy")) and last.line.startswith("raise")):
            raise
