"""The built-in methods, a file each. They import only public names, as a user's method would."""

from ..protocol import register
from . import anova, classification, exp, ordinal, poisson

register(anova.anova, classification.classification, poisson.poisson, exp.exp)
register(ordinal.ordinal, ordinal.twoing, ordinal.generalized_gini)
