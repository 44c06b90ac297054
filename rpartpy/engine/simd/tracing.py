"""Compiling a user's `goodness(left, right)` into a criterion for the scan.

The function is run on arrays of stand-ins that record each operation, so numpy itself unrolls its
sums and slices into straight-line code for eight cuts at once, as the built-in criteria are. One
that cannot be followed in that way, for its many branches say, scores a cut at a time.
Either way a result that is not a finite number becomes infinity, wins, and is reported.
"""

import inspect
import linecache
import math
import operator
import re
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import intrinsic

from .criterion import SIGNATURE, STRIDE, compile_scorer
from .lanes import lanes
from .vector import FLOATS, Vector

_MOST_PATHS, _MOST_STATISTICS = 32, 64
_SUMS = numba.float64[::1]


class UserCriterion:
    def __init__(self, goodness: Any) -> None:
        self.goodness = getattr(goodness, "py_func", goodness)
        if not inspect.isfunction(self.goodness):
            raise TypeError(f"goodness must be a plain Python function; got {goodness!r}")
        self._scorers: dict[tuple[int, bool], Any] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> Any:
        return UserCriterion, (self.goodness,)

    def compile(self, total: np.ndarray, is_weight: bool) -> int:
        """The address of a criterion over statistics like `total`."""
        shape = (len(total), is_weight)
        with self._lock:
            if shape not in self._scorers:
                compiled = _compile_or_explain(self.goodness)
                with np.errstate(all="ignore"):
                    # Compiled code cannot pass on an exception with its traceback; this call can.
                    self.goodness(total / 2, total / 2)
                self._scorers[shape] = _trace(self.goodness, *shape) or _loop(compiled, *shape)
            return self._scorers[shape].address


def _compile_or_explain(goodness: Any) -> Any:
    try:
        inspect.signature(goodness).bind("left", "right")
    except TypeError:
        raise TypeError(
            f"goodness must take (left, right); got {inspect.signature(goodness)}"
        ) from None
    compiled = numba.njit(goodness, error_model="numpy", boundscheck=True)

    def call(left: np.ndarray, right: np.ndarray) -> float:
        return compiled(left, right)

    try:
        return numba.njit(numba.float64(_SUMS, _SUMS))(call)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(_explain(goodness, str(error))) from None


def _explain(goodness: Any, report: str) -> str:
    """Boil numba's report down to its cause and the user's own line."""
    code, report = goodness.__code__, re.sub(r"\x1b\[[0-9;]*m", "", report)
    place = re.escape(code.co_filename.replace("\\", "/").rsplit("/", 1)[-1])
    number = re.search(rf'{place}(?:", line | \(|:)(\d+)', report)
    line = int(number[1]) if number else code.co_firstlineno
    causes = [text for text in report.splitlines() if text.strip() and "pipeline" not in text]
    cause = "it must return one number" if "No conversion from" in causes[0] else causes[0][:200]
    source = linecache.getline(code.co_filename, line, goodness.__globals__).strip()
    pointer = f'File "{code.co_filename}", line {line}\n    {source}'
    return f"numba cannot compile goodness: {cause}\n  {pointer}"


def _loop(goodness: Any, width: int, is_weight: bool) -> Any:
    least = 0.0 if is_weight else -math.inf

    @numba.njit
    def attempt(left: np.ndarray, right: np.ndarray) -> float:
        try:
            return goodness(left, right)
        except Exception:
            return math.nan

    @numba.cfunc(SIGNATURE)
    def score(
        sums: Any, total: Any, _width: int, _weight: float, _parms: Any, scores: Any, count: int
    ) -> None:
        left, right = np.empty(width), np.empty(width)
        for cut in range(count):
            for k in range(width):
                left[k] = sums[k * STRIDE + cut]
                right[k] = max(total[k] - left[k], least)
            result = attempt(left, right)
            scores[cut] = result if result < math.inf else math.inf

    return score


def _comparison(sign: str) -> Callable[..., Any]:
    def compare(self: "_StandIn", other: Any) -> Any:
        if getattr(other, "ndim", 0):
            return NotImplemented
        return self.builder.decide(self.compare(sign, other))

    return compare


class _StandIn(Vector):
    """Where Python must know a comparison's outcome, it gets that of the path being followed."""

    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))  # type: ignore[assignment]

    def __bool__(self) -> bool:
        return self != 0


class _Paths:
    """A builder that runs a function down each of its paths, and selects among their results."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self._builder, self._count = builder, 0
        self._outcomes: list[bool] = []
        self._masks: list[ir.Value] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._builder, name)

    def decide(self, mask: ir.Value) -> bool:
        self._masks.append(mask)
        if len(self._masks) > len(self._outcomes):
            self._outcomes.append(True)
            self._count += 1
            if self._count >= _MOST_PATHS:
                raise OverflowError("too many paths")
        return self._outcomes[len(self._masks) - 1]

    def explore(self, run: Callable[[], Vector], forced: list[bool]) -> Vector:
        self._outcomes, self._masks = list(forced), []
        outcomes, masks = self._outcomes, self._masks
        result = run()
        for at in reversed(range(len(forced), len(masks))):
            result = result.choose(masks[at], result, self.explore(run, [*outcomes[:at], False]))
        return result


def _trace(goodness: Any, width: int, is_weight: bool) -> Any:
    """A criterion of straight-line code, or None if the function cannot be followed."""

    def record(builder: ir.IRBuilder, sums: list[ir.Value], totals: list[ir.Value]) -> ir.Value:
        paths = _Paths(builder)
        left = [_StandIn(paths, value) for value in sums]
        right = [_StandIn(paths, total) - part for total, part in zip(totals, left)]
        right = [part.maximum(0) for part in right] if is_weight else right
        result = paths.explore(lambda: left[0].lift(goodness(np.array(left), np.array(right))), [])
        return result.choose(result.compare("<", math.inf), result, math.inf).value

    if width > _MOST_STATISTICS:
        return None
    trial = ir.Function(ir.Module(), ir.FunctionType(FLOATS, [FLOATS]), "trial")
    try:
        record(
            ir.IRBuilder(trial.append_basic_block()), [*trial.args] * width, [*trial.args] * width
        )
    except Exception:  # It has just run on real numbers, so only the stand-ins can be at fault.
        return None

    @intrinsic
    def traced(context: Any, left: Any, total: Any, weight: Any, parms: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            def items(kind: Any, array: Any) -> list[ir.Value]:
                get = context.get_function(operator.getitem, kind.dtype(kind, numba.intp))
                return [
                    get(builder, (array, context.get_constant(numba.intp, k))) for k in range(width)
                ]

            totals = [Vector.repeat(builder, item).value for item in items(total, values[1])]
            return record(builder, items(left, values[0]), totals)

        return lanes(left, total, weight, parms), emit

    return compile_scorer(traced)
