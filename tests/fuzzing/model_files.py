"""Model files, damaged at random. Run it with NUMBA_BOUNDSCHECK=1 to see any stray read."""

import copy
import io
import json
import random
import tempfile
from functools import cache
from pathlib import Path

from rpartpy import Rpart, load

from ..storage.models import models_of_every_kind
from ..support import ROOT, mixed_data
from .formulas import expression
from .judge import only_clear_errors

DATA = mixed_data(0)
ODD_VALUES = [
    *(
        None,
        True,
        False,
        -1,
        0,
        1,
        2,
        3,
        7,
        0.5,
        255,
        2**31 - 1,
        2**31,
        2**63,
        10**400,
        1e308,
        -1e308,
    ),
    *(
        "",
        "nan",
        "inf",
        "-inf",
        "factor",
        "ordered",
        "date",
        "duration",
        "boolean",
        "number",
        "smooth",
    ),
    *("u1", "u2", "u4", "f8"),
    *("Style", "ClassStyle", "RateStyle", "bag", "tree", "class", "UTC", "../x", [], [[]], [1], {}),
    *(
        {"type": kind, "value": ["1"]}
        for kind in ("float", "timestamp", "decimal", "tuple", "frame")
    ),
]


@cache
def originals():
    """Files of format 1, and one of each kind of model in the present format."""
    old = [
        path.read_text() for path in sorted((ROOT / "tests" / "storage" / "frozen").glob("*.json"))
    ]
    new = []
    with tempfile.TemporaryDirectory() as folder:
        for model in models_of_every_kind().values():
            model.save(Path(folder, "model.json"))
            new.append(Path(folder, "model.json").read_text())
    return [text for text in old if text.startswith('{"format"')] + new


def damage(state, draw):
    holder = state
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = draw.choice([*keys, *["trees", "formula"] * 4] if holder is state else keys)
        value = holder.get(key) if holder is state else holder[key]
        if not (isinstance(value, dict | list) and value and draw.random() < 0.93):
            break
        holder = value
    kind = draw.random()
    if key == "bytes" and isinstance(value, str) and len(value) > 4 and kind < 0.9:
        at = draw.randrange(len(value) - 2)  # One digit of a packed column, short of its padding.
        holder[key] = value[:at] + draw.choice("AAABCEQgw/") + value[at + 1 :]
    elif key == "text" and kind < 0.7:
        holder[key] = expression(draw, 3)
    elif kind < 0.1 and value is not None:
        del holder[key]
    elif kind < 0.2 and isinstance(holder, list):
        holder.insert(draw.randrange(len(holder)), copy.deepcopy(value))
    elif kind < 0.55 and isinstance(value, int | float):
        holder[key] = draw.choice([value + 1, value - 1, -value, 2 * value])
    else:
        holder[key] = copy.deepcopy(draw.choice(ODD_VALUES))


def make_file(seed):
    draw = random.Random(seed)
    state = json.loads(draw.choice(originals()))
    for _ in range(draw.choice([1, 1, 1, 2, 4])):
        damage(state, draw)
    content = bytearray(json.dumps(state).encode())
    if draw.random() < 0.1:
        content[draw.randrange(len(content))] = draw.randrange(256)
    return content


def uses(model, seed):
    yield from (lambda: str(model), lambda: model.predict(DATA), model.importance)
    yield lambda: model.predict(DATA, "matrix")
    yield lambda: model.predict(DATA, "survival", times=[0.1, 1])
    yield lambda: model.predict(DATA, "median")
    if not isinstance(model, Rpart):
        yield lambda: model[0].rules()
    else:
        yield from (model.leaves, model.survival_curves, lambda: model.leaves(DATA))
        yield from (model.rules, model.to_sql, lambda: (model.frame, model.splits, model.cptable))
        yield lambda: model.summary(file=io.StringIO(), reasons=True)
        yield lambda: model.printcp(file=io.StringIO())
        yield lambda: model.prune("1se").predict(DATA)
        yield lambda: model.snip_rpart(2).predict(DATA)
        yield lambda: model.importance("breiman", data=DATA)
        yield lambda: model.residuals(data=DATA)
        if seed % 50 == 0:
            yield model._repr_png_


def try_case(seed):
    """Returns whether the file was accepted."""
    model = None
    with tempfile.TemporaryDirectory() as folder, only_clear_errors():
        Path(folder, "model.json").write_bytes(make_file(seed))
        model = load(Path(folder, "model.json"))
    for use in () if model is None else uses(model, seed):
        with only_clear_errors():
            use()
    return model is not None
