"""Compiling, with numba, a function that cannot be traced. It is called for one cut at a time."""

import linecache
import math
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from ..vector import LANES
from .outside import Rebuilder, texts_in

_POINTER = numba.types.CPointer(numba.float64)
# Machine code is never freed, so nothing would be gained by forgetting it.
_COMPILED: dict[Hashable, Any] = {}


def compile_scalar(
    role: str, function: Any, shape: tuple[int, int], results: int, parms: Any, takes_parms: bool
) -> tuple[int, list[float]]:
    """The address of `call(sums, constants, out)`, and the constants that stand for `parms`.

    `sums` holds, for each lane, `shape[0]` arguments of `shape[1]` statistics. `out` gets a row
    of lanes for each of the `results`, which is 0 if the function returns a bare number.
    """
    rebuilder = Rebuilder(wrap=partial(numba.njit, error_model="numpy", boundscheck=True))
    compiled = rebuilder.rebuild(function)
    if not hasattr(compiled, "py_func"):
        raise TypeError(f"{role} must be a plain function, for numba to compile; got {function!r}")
    keys = sorted(texts_in(function) & {*parms}) if isinstance(parms, Mapping) else []
    code = (*map(_fingerprint, rebuilder.seen), shape, results, takes_parms)
    # As floats, 2 and 2.5 need the same code. But a count or an index must be a whole number.
    for keeps_integers in (False, True):
        record = _as_record({key: parms[key] for key in keys}, keeps_integers)
        with global_compiler_lock:
            if (code, record.dtype) not in _COMPILED:
                _COMPILED[code, record.dtype] = _compile(
                    compiled, shape, results, record.dtype, takes_parms
                )
        outcome = _COMPILED[code, record.dtype]
        if not isinstance(outcome, str):
            return outcome.address, record.view(np.float64).tolist()
    codes = [each for each in rebuilder.seen if isinstance(each, CodeType)]
    raise TypeError(f"numba cannot compile {role}: {_explain(outcome, codes)}")


def _fingerprint(value: Any) -> Any:
    """Something that changes when an outside value does. numba builds those into the code."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), *map(_fingerprint, value)
    return (type(value), value) if isinstance(value, Hashable) else type(value)


def _as_record(parms: dict[str, Any], keeps_integers: bool) -> np.ndarray:
    """Parms as one record, whose fields compiled code reads by key. Each fills whole floats."""
    fields: dict[str, np.ndarray] = {" ": np.zeros(())}  # A record cannot be empty.
    for key, value in parms.items():
        with suppress(ValueError):  # Ragged lists are no array.
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                is_whole = keeps_integers and array.dtype.kind != "f"
                fields[key] = array.astype(np.int64 if is_whole else np.float64)
            elif isinstance(value, str):
                fields[key] = array.astype(f"U{32 * (1 + len(value) // 32)}")
    kind = np.dtype([(key, each.dtype, each.shape) for key, each in fields.items()], align=True)
    return np.array([tuple(fields.values())], kind)


def _compile(
    function: Any, shape: tuple[int, int], results: int, record: np.dtype, takes_parms: bool
) -> Any:
    """The compiled call, or else numba's report of why there is none."""
    (sides, width), has_two_sides = shape, shape[0] == 2

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def attempt(sums: np.ndarray, parms: Any, out: Any, lane: int) -> None:
        try:
            if has_two_sides:
                left, right = sums[0], sums[1]
                result = function(left, right, parms) if takes_parms else function(left, right)
            else:
                result = function(sums[0], parms) if takes_parms else function(sums[0])
            if results:
                for at in range(results):
                    out[at * LANES + lane] = result[at] if len(result) == results else math.nan
            else:
                out[lane] = result
        except Exception:
            for at in range(max(results, 1)):
                out[at * LANES + lane] = math.nan

    def call(sums: Any, constants: Any, out: Any) -> None:
        lanes, parms = numba.carray(sums, (LANES, sides, width)), numba.carray(constants, 1)[0]
        for lane in range(LANES):
            attempt(lanes[lane], parms, out, lane)

    pointer = numba.types.CPointer(numba.from_dtype(record))
    try:
        return numba.cfunc(numba.void(_POINTER, pointer, _POINTER))(call)
    except Exception as error:  # numba refuses code with errors of many kinds.
        return str(error) or type(error).__name__


def _explain(report: str, codes: list[CodeType]) -> str:
    """Boil numba's report down to its cause and the user's own line."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    causes = [text for text in report.splitlines() if text.strip() and "pipeline" not in text]
    cause, file, line = causes[0].strip(), codes[0].co_filename, codes[0].co_firstlineno
    if cause.startswith("No implementation") and len(causes) > 1:
        name = re.search(r"<(?:built-in )?\w+ '?([\w.]+)", cause)
        cause = f"it has no {name[1] if name else 'such function'} for these arguments"
    files = {re.split(r"[\\/]", code.co_filename)[-1]: code.co_filename for code in codes}
    place = re.search(rf'({"|".join(map(re.escape, files))})(?:", line | \(|:)(\d+)', report)
    if place:
        file, line = files[place[1]], int(place[2])
    source = linecache.getline(file, line).strip()
    return f'{cause[:200]}\n  File "{file}", line {line}\n    {source}'
