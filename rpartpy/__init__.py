"""R's rpart for Python: fast, exact trees, with plug-in methods and ordinal responses."""

from types import ModuleType as _Module

from . import datasets as datasets
from .assessment.association import loss_matrix as loss_matrix, ordinal_gamma as ordinal_gamma
from .assessment.cross_prediction import cross_predict as cross_predict
from .assessment.diagnostics import residuals as residuals, xpred as xpred
from .assessment.importance import importance as importance
from .assessment.method_check import MethodReport as MethodReport, check_method as check_method
from .control import Control as Control, rpart_control as rpart_control
from .display.plots.charts import (
    meanvar as meanvar,
    plot_importance as plot_importance,
    plotcp as plotcp,
    rsq_rpart as rsq_rpart,
)
from .display.plots.pictures import plot as plot, post as post, text as text
from .display.sql.tree import to_sql as to_sql
from .display.text.leaf_rules import rules as rules
from .display.text.printouts import (
    labels as labels,
    path_rpart as path_rpart,
    print_rpart as print_rpart,
    printcp as printcp,
    summary as summary,
)
from .fitted import Bag as Bag, Rpart as Rpart, load as load, save as save
from .forests import bagging as bagging
from .methods.builtin.anova import anova as anova
from .methods.builtin.classification import classification as classification
from .methods.builtin.exp import exp as exp
from .methods.builtin.ordinal import (
    generalized_gini as generalized_gini,
    ordinal as ordinal,
    twoing as twoing,
)
from .methods.builtin.poisson import poisson as poisson
from .methods.protocol import Method as Method
from .model.prediction import predict as predict
from .model.pruning import prune as prune, snip_rpart as snip_rpart
from .trees import rpart as rpart

__all__ = ["datasets"]
__all__ += [
    name for name, value in globals().items() if name[0] != "_" and not isinstance(value, _Module)
]
