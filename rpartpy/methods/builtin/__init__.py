"""The built-in methods, a file each. Each is a `Method`, and the engine knows none by name."""

from ..protocol import register
from . import anova, classification, exp, ordinal, poisson

register(anova.anova, classification.classification, poisson.poisson, exp.exp)
register(ordinal.ordinal, ordinal.twoing, ordinal.generalized_gini)
