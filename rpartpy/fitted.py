"""The fitted tree, with every verb attached as a method."""

from . import diagnostics, prediction, pruning, variable_importance
from .display import printouts
from .model import Fit


class Rpart(Fit):
    """A fitted tree."""

    predict = prediction.predict
    prune, snip_rpart = pruning.prune, pruning.snip_rpart
    residuals, xpred = diagnostics.residuals, diagnostics.xpred
    importance = variable_importance.importance
    print, summary, printcp = printouts.print_rpart, printouts.summary, printouts.printcp
    labels, path_rpart = printouts.labels, printouts.path_rpart

    def __repr__(self) -> str:
        return printouts.tree_text(self)
