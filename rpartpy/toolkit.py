"""The low-level names that the built-in methods are written on, and that yours may use too.

This module is provisional: it follows the engine closely, and so may change in any release.
Most methods need only `Method.from_sums`, `Method.from_scores` or a plain triple, which will not.
"""

from ._jit.compilation import helper, inlined, kernel, unrolled
from ._jit.criterion import Criterion
from ._jit.simd.lanes import Lanes, maximum
from ._jit.structs import Floats, FloatTable, Struct
from .base.checks import brief, one_of, real_number, require_all
from .engine.evaluation import CompiledEvaluator
from .engine.frontier import Evaluator
from .engine.search.scoring import Scoring
from .engine.search.statistics import column_sums, moments, weights_for_kernels
from .methods.classes import (
    by_class,
    class_method,
    class_scoring,
    number_classes,
    read_loss,
    require_order,
)
from .methods.gains import ROUNDING, balance, sum_of, surprise
from .methods.parms import parm, read_parms, refuse_offset
from .methods.parts import CompiledError, CompiledEval, CompiledRefit, CompiledSplit, thread_safe
from .methods.protocol import Method
from .methods.rates import exposures_and_events, poisson_deviance, poisson_deviances
from .methods.style import Style, first_column
from .methods.styles import AnovaStyle, ClassStyle, OrdinalStyle, RateStyle, SurvivalStyle

__all__ = [
    "ROUNDING",
    "AnovaStyle",
    "ClassStyle",
    "CompiledError",
    "CompiledEval",
    "CompiledEvaluator",
    "CompiledRefit",
    "CompiledSplit",
    "Criterion",
    "Evaluator",
    "FloatTable",
    "Floats",
    "Lanes",
    "Method",
    "OrdinalStyle",
    "RateStyle",
    "Scoring",
    "Struct",
    "Style",
    "SurvivalStyle",
    "balance",
    "brief",
    "by_class",
    "class_method",
    "class_scoring",
    "column_sums",
    "exposures_and_events",
    "first_column",
    "helper",
    "inlined",
    "kernel",
    "maximum",
    "moments",
    "number_classes",
    "one_of",
    "parm",
    "poisson_deviance",
    "poisson_deviances",
    "read_loss",
    "read_parms",
    "real_number",
    "refuse_offset",
    "require_all",
    "require_order",
    "sum_of",
    "surprise",
    "thread_safe",
    "unrolled",
    "weights_for_kernels",
]
