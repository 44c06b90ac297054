"""R's rpart for Python: fast, exact trees, with plug-in methods and ordinal responses."""

from . import datasets
from .assessment.association import loss_matrix, ordinal_gamma
from .assessment.cross_prediction import cross_predict
from .assessment.diagnostics import residuals, xpred
from .assessment.importance import importance
from .assessment.method_check import MethodReport, check_method
from .control import Control, rpart_control
from .display.plots.charts import (
    meanvar,
    plot_importance,
    plot_survival,
    plotcp,
    rsq_rpart,
)
from .display.plots.pictures import plot, post, text
from .display.plots.stability import Stability, stability
from .display.sql.tree import to_sql
from .display.text.leaf_tables import leaves, rules
from .display.text.printouts import (
    labels,
    path_rpart,
    print_rpart,
    printcp,
    summary,
)
from .explanation.contributions import contributions
from .fitted import Bag, Rpart, load, save
from .forests import bagging, forest
from .methods.builtin.anova import anova
from .methods.builtin.classification import classification
from .methods.builtin.exp import exp
from .methods.builtin.ordinal import (
    generalized_gini,
    ordinal,
    twoing,
)
from .methods.builtin.poisson import poisson
from .methods.protocol import Method
from .model.prediction import predict
from .model.pruning import prune, snip_rpart
from .model.reestimation import reestimate
from .model.survival import survival_curves
from .trees import ctree, rpart

__all__ = [
    "Bag",
    "Control",
    "Method",
    "MethodReport",
    "Rpart",
    "Stability",
    "anova",
    "bagging",
    "check_method",
    "classification",
    "contributions",
    "cross_predict",
    "ctree",
    "datasets",
    "exp",
    "forest",
    "generalized_gini",
    "importance",
    "labels",
    "leaves",
    "load",
    "loss_matrix",
    "meanvar",
    "ordinal",
    "ordinal_gamma",
    "path_rpart",
    "plot",
    "plot_importance",
    "plot_survival",
    "plotcp",
    "poisson",
    "post",
    "predict",
    "print_rpart",
    "printcp",
    "prune",
    "reestimate",
    "residuals",
    "rpart",
    "rpart_control",
    "rsq_rpart",
    "rules",
    "save",
    "snip_rpart",
    "stability",
    "summary",
    "survival_curves",
    "text",
    "to_sql",
    "twoing",
    "xpred",
]
