"""The room that the default regression forest takes: python -m tests.benchmarks.forest_size

Memory is the peak of the whole process so far, so this runs alone. It needs Linux.
"""

import resource
import tempfile
from pathlib import Path

from rpartpy import forest, load

from .data import friedman
from .tables import print_table


def _peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def size():
    """Friedman's function on 100,000 x 10. The forest is still held when its file is loaded."""
    trees = forest(*friedman(100_000, predictors=10))
    row = {"Peak memory after growing": _peak()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forest.json")
        trees.save(path)
        row["After saving"] = _peak()
        load(path)
        row["After loading"] = _peak()
        row["File"] = f"{path.stat().st_size / 1e6:.0f} MB"
    yield row


if __name__ == "__main__":
    print_table(size)
