"""Compiling, with numba, a function that cannot be traced. It is called for one cut at a time."""

import linecache
import math
import re
import traceback
from collections.abc import Hashable, Mapping
from functools import cache, partial
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from ..simd.vector import LANES
from .function_copies import FunctionCopier, texts_in
from .standins import CannotTrace

_POINTER = numba.types.CPointer(numba.float64)
# Each compiled call, or numba's report of why there is none. Machine code is never freed, so
# nothing would be gained by forgetting it.
_COMPILED: dict[Hashable, Any] = {}


def compile_fallback(
    role: str,
    function: Any,
    parms: Any,
    *,
    takes_parms: bool,
    sums_shape: tuple[int, int],
    result_shape: tuple[int, ...],
    math_raises: bool,
    obstacle: BaseException | None,
) -> tuple[int, list[float]]:
    """Return the address of `call(sums, constants, out)`, and the constants that hold `parms`.

    `sums` is (lane, side, statistic), of which `sums_shape` gives the last two. `out` is
    (result, lane). `result_shape` is () for a function that returns a bare number. `math_raises` is
    as in `Trace`. `obstacle`, what stopped the tracing, helps to explain a refusal.
    """
    njit = partial(numba.njit, error_model="numpy", boundscheck=True)
    copier = FunctionCopier(replace=partial(_replacement_in_numba, math_raises), wrap=njit)
    compiled = copier.copy(function)
    if not hasattr(compiled, "py_func"):
        raise TypeError(f"{role} must be a plain function to be compiled; got {function!r}")

    used_parms = {}
    if isinstance(parms, Mapping):
        used_parms = {key: parms[key] for key in sorted(texts_in(function) & set(parms))}
    code = (*map(_fingerprint, copier.seen), sums_shape, result_shape, takes_parms)
    # As floats, 2 and 2.5 need the same code. But a count or an index must be a whole number.
    for keeps_integers in (False, True):
        record = _as_record(used_parms, keeps_integers)
        key = (code, record.dtype)
        with global_compiler_lock:
            if key not in _COMPILED:
                _COMPILED[key] = _compile_call(
                    compiled, takes_parms, sums_shape, result_shape, record.dtype
                )
        if not isinstance(_COMPILED[key], str):
            return _COMPILED[key].address, record.view(np.float64).tolist()
    raise TypeError(f"cannot compile {role}: {_explain(_COMPILED[key], obstacle, copier.codes())}")


def _replacement_in_numba(math_raises: bool, value: Any) -> Any:
    """Return what the compiled function sees in place of a value that it reads from outside."""
    if value is int:
        return np.int64  # numba takes only this as a dtype, and it converts as `int` does.
    if value is np.median:
        return _median
    if not math_raises:
        return value
    if any(value is each for each in (math.log, math.log2, math.log10, math.log1p, math.sqrt)):
        return _raising(value, ValueError)
    if value is math.exp:
        return _raising(value, OverflowError)
    return value


@numba.njit
def _median(values: np.ndarray) -> float:
    """Do as `np.median` does. numba's own ignores a NaN."""
    return math.nan if np.isnan(values).any() else np.median(values)


@cache
def _raising(function: Any, error: type[Exception]) -> Any:
    """Compile one of math's functions so that it raises where Python's does. numba's does not."""

    @numba.njit
    def checked(x: float) -> float:
        result = function(x)
        if not math.isfinite(result) and (math.isfinite(x) or (x < 0 and math.isnan(result))):
            raise error
        return result

    return checked


def _fingerprint(value: Any) -> Any:
    """Return a key that changes when an outside value does. numba builds those into the code."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), *map(_fingerprint, value)
    if isinstance(value, Hashable):
        return type(value), value
    return type(value)


def _as_record(parms: dict[str, Any], keeps_integers: bool) -> np.ndarray:
    """Pack parms into one record, whose fields compiled code reads by key.

    Each field fills a whole number of floats, so that the record can travel among the constants.
    """
    fields: dict[str, np.ndarray] = {" ": np.zeros(())}  # A record cannot be empty.
    for key, value in parms.items():
        try:
            array = np.asarray(value)
        except ValueError:  # Ragged lists are no array.
            continue
        if array.dtype.kind in "biu" and keeps_integers:
            fields[key] = array.astype(np.int64)
        elif array.dtype.kind in "biuf":
            fields[key] = array.astype(np.float64)
        elif isinstance(value, str):
            length = 32 * (1 + len(value) // 32)  # Texts of about one length share their code.
            fields[key] = array.astype(f"U{length}")
    dtype = np.dtype([(key, each.dtype, each.shape) for key, each in fields.items()], align=True)
    return np.array([tuple(fields.values())], dtype)


def _compile_call(
    function: Any,
    takes_parms: bool,
    sums_shape: tuple[int, int],
    result_shape: tuple[int, ...],
    parms_dtype: np.dtype,
) -> Any:
    """Compile a call of the function for each lane. If numba refuses, return its report."""
    # These are constants to numba, which compiles only the branches that they choose.
    n_sides, n_statistics = sums_shape
    has_two_sides = n_sides == 2
    returns_vector = bool(result_shape)
    n_results = math.prod(result_shape)

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def call_for_lane(sums: np.ndarray, parms: Any, out: Any, lane: int) -> None:
        try:
            if has_two_sides:
                left = sums[0]
                right = sums[1]
                result = function(left, right, parms) if takes_parms else function(left, right)
            else:
                result = function(sums[0], parms) if takes_parms else function(sums[0])
            if returns_vector:
                for k in range(n_results):
                    out[k * LANES + lane] = result[k] if len(result) == n_results else math.nan
            else:
                out[lane] = result
        except Exception:
            for k in range(n_results):
                out[k * LANES + lane] = math.nan

    def call(sums: Any, constants: Any, out: Any) -> None:
        sums_by_lane = numba.carray(sums, (LANES, n_sides, n_statistics))
        parms = numba.carray(constants, 1)[0]
        for lane in range(LANES):
            call_for_lane(sums_by_lane[lane], parms, out, lane)

    parms_pointer = numba.types.CPointer(numba.from_dtype(parms_dtype))
    try:
        return numba.cfunc(numba.void(_POINTER, parms_pointer, _POINTER))(call)
    except Exception as error:  # numba refuses code with errors of many kinds.
        return str(error) or type(error).__name__


# Patterns in numba's reports, and what each means to a user. The first that is found is taken.
_CAUSES = {
    r"Exception matching is limited": "only `except Exception` can be used here",
    r"Untyped global name '(\w+)'": "`{}` cannot be used here",
    r"Unknown attribute '(\w+)'": "`{}` cannot be used here",
    r"unsupported NumPy function '[\w.]*?(\w+)'": "`{}` cannot be used here",
    r"Can(?:no|')t unify": "a variable or a result has different types on different paths",
    r"No implementation of function Function\(<(?:built-in )?\w+ '?([\w.]+)": (
        "`{}` cannot be used here with these arguments"
    ),
}


def _explain(report: str, obstacle: BaseException | None, codes: list[CodeType]) -> str:
    """Say in the user's terms why a function cannot be compiled, and show the lines at fault.

    `report` is numba's. `codes` are those of the user's functions.
    """
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)  # colours
    place = _place_in_report(report, codes)
    source = _show_line(*place)
    cause = "this line uses something that compiled code lacks"
    for pattern, wording in _CAUSES.items():
        found = re.search(pattern, report)
        # A name that the user's line lacks comes from within numba.
        if found and all(name in source for name in found.groups()):
            cause = wording.format(*found.groups())
            break
    message = f"{cause}\n{source}"

    # Without the obstacle the function might have been traced, so either line can be changed.
    if obstacle is not None:
        files = {code.co_filename for code in codes}
        frames = traceback.extract_tb(obstacle.__traceback__)
        places = [(each.filename, each.lineno or 0) for each in frames if each.filename in files]
        if places and places[-1] != place:
            reason = "of this line"
            if isinstance(obstacle, CannotTrace) and obstacle.args:
                reason = obstacle.args[0]
            message += f"\nIt is limited to what scores one cut at a time, because {reason}:"
            message += f"\n{_show_line(*places[-1])}"
    return f"{message}\nMethod.from_scores and plain triples can run any Python."


def _place_in_report(report: str, codes: list[CodeType]) -> tuple[str, int]:
    """Find the first file and line of the user's that a report names, or else the function's."""
    # numba may shorten a path, so only the file's name is sought.
    paths = {re.split(r"[\\/]", code.co_filename)[-1]: code.co_filename for code in codes}
    any_name = "|".join(map(re.escape, paths))
    if found := re.search(rf'({any_name})(?:", line | \(|:)(\d+)', report):
        return paths[found[1]], int(found[2])
    return codes[0].co_filename, codes[0].co_firstlineno


def _show_line(file: str, line: int) -> str:
    return f'  File "{file}", line {line}\n    {linecache.getline(file, line).strip()}'.rstrip()
