"""R's files, damaged at random: each must be refused clearly, or give a tree that can be used."""

import gzip
import io
import random
import struct
import tempfile
from functools import cache
from pathlib import Path

from rpartpy import load

from ..storage.from_r.comparison import FILES, read_answers
from .judge import only_clear_errors

NAMES = ["anova", "exp", "terms", "dates", "snipped", "unused_class", "text", "in_function"]
ROWS = read_answers(FILES)[0]["new"]
INTEGERS = [0, 1, 2, 3, 4, 13, 14, 16, 19, 254, -1, 1000, 2**31 - 1, -(2**31)]
FLOATS = [0, 0.5, 1, -1, 2, 3, 7, 1e9, 1e300, -1e300, float("inf"), float("nan")]


@cache
def original(name):
    return gzip.decompress((FILES / f"{name}.rds").read_bytes())


def damage(content, draw):
    """Change the content in place. Most changes hit a number, and so leave it parsable."""
    at = draw.randrange(len(content))
    kind = draw.random()
    if kind < 0.4:
        at = content.find(b"\0\0\0", at)
        content[at : at + 4] = struct.pack(">i", draw.choice(INTEGERS))
    elif kind < 0.8:
        at = content.find(draw.choice([b"\x3f", b"\x40", b"\xbf\xf0"]), at)
        content[at : at + 8] = struct.pack(">d", draw.choice(FLOATS))
    elif kind < 0.95:
        content[at] = draw.randrange(256)
    else:
        del content[at : at + draw.choice([1, 4, 1000])]


def uses(fit):
    yield from (lambda: fit.predict(ROWS), lambda: fit.predict(ROWS, "matrix"))
    yield from (lambda: str(fit), fit.rules, fit.to_sql, lambda: fit.summary(file=io.StringIO()))
    yield lambda: fit.prune("1se").predict(ROWS)
    yield lambda: fit.snip_rpart(2).predict(ROWS)
    yield lambda: fit.reestimate(ROWS)


def try_case(seed):
    """Returns whether the file was accepted."""
    draw = random.Random(seed)
    content = bytearray(original(draw.choice(NAMES)))
    for _ in range(draw.choice([1, 1, 2, 4])):
        damage(content, draw)
    fit = None
    with tempfile.TemporaryDirectory() as folder, only_clear_errors():
        Path(folder, "fit.rds").write_bytes(content)
        fit = load(Path(folder, "fit.rds"))
    for use in () if fit is None else uses(fit):
        with only_clear_errors():
            use()
    return fit is not None
