"""Trees and forests as scikit-learn estimators. This package alone needs scikit-learn.

They take frames with text, categoricals and missing values, or arrays.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from ..control import CONTROL_NAMES
from ..fitted import Bag, Rpart
from ..forests import forest
from ..trees import rpart
from .base import Classifier, Estimator, Regressor
from .fitted_models import as_estimator

__all__ = [
    "RpartClassifier",
    "RpartForestClassifier",
    "RpartForestRegressor",
    "RpartRegressor",
    "as_estimator",
]

# Pickles name the four classes as members of this module, and hold their attributes by name.
# Each is a dataclass, to get an `__init__` that only stores its arguments, as scikit-learn asks.

_TREE_DOC = """

    Parameters
    ----------
    method, parms, cost, random_state
        As for `rpartpy.rpart`. A search can tune one key of `parms`, as ``parms__key``.
    minsplit, minbucket, cp, maxcompete, maxsurrogate, usesurrogate, surrogatestyle, maxdepth
        As for `rpartpy.rpart_control`.
    xval : int or splitter, optional
        The folds: by default 10 if `prune` is given, and otherwise none.
    prune : {{"1se", "min"}}, optional
        Prune by cross-validation.
    n_jobs : int, optional
        Threads. As in scikit-learn, None is one unless `joblib.parallel_config` says otherwise,
        and -1 is all cores.{class_weight}

    Attributes
    ----------
    tree_ : Rpart
        The fitted tree, to print or plot.
    feature_importances_ : numpy.ndarray
        R's importance, scaled to sum to 1.
    """
_FOREST_DOC = """

    Parameters
    ----------
    method, ntree, mtry, shrinkage, correction, parms, cost, random_state
        As for `rpartpy.forest`. A search can tune one key of `parms`, as ``parms__key``.
    minsplit, minbucket, cp, maxsurrogate, maxdepth : optional
        As for `rpartpy.rpart_control`, with the defaults of `rpartpy.forest`.
    n_jobs : int, optional
        As for `RpartRegressor`.{class_weight}

    Attributes
    ----------
    forest_ : Bag
        The fitted forest, with its out-of-bag predictions and error.
    feature_importances_ : numpy.ndarray
        Permutation importance, with what is below 0 as 0, scaled to sum to 1.
    """
_CLASS_WEIGHT_DOC = """
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class."""


@dataclass(repr=False, eq=False)
class _Tree(Estimator):
    """The parameters and methods that the two tree estimators have in common."""

    method: Any = None
    _: KW_ONLY
    parms: Any = None
    minsplit: int | None = None
    minbucket: int | None = None
    cp: float = 0.01
    maxcompete: int = 4
    maxsurrogate: int = 5
    usesurrogate: int = 2
    surrogatestyle: int = 0
    maxdepth: int = 30
    xval: Any = None
    prune: Literal["1se", "min"] | None = None
    cost: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _grow(self, formula: str, data: pd.DataFrame, **arguments: Any) -> None:
        control = {name: getattr(self, name) for name in CONTROL_NAMES}
        if self.xval is None:
            control["xval"] = 10 if self.prune else 0
        tree = rpart(formula, data, control=control, **arguments)
        self.tree_ = tree if self.prune is None else tree.prune(self.prune)

    @property
    def _model(self) -> Rpart:
        return self.tree_

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        check_is_fitted(self)
        return int(self.tree_.tree.depths().max())

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        check_is_fitted(self)
        return int(np.count_nonzero(~self.tree_.tree.is_split))

    def decision_path(self, X: Any) -> csr_matrix:
        """Mark the nodes that each row passes, with a column for each row of `tree_.frame`."""
        end_numbers = self.apply(X)
        numbers = pd.Index(self.tree_.tree.nodes["number"])
        # Node k's parent is node k // 2, so shifting k gives each ancestor, and then zeros.
        ancestor_numbers = numbers.to_numpy()[:, None] >> np.arange(self.get_depth() + 1)
        nodes, steps_up = np.nonzero(ancestor_numbers)
        ancestors = numbers.get_indexer(ancestor_numbers[nodes, steps_up])
        ones = np.ones(len(nodes), np.intp)
        path_to_node = csr_matrix((ones, (nodes, ancestors)), shape=(len(numbers), len(numbers)))
        return path_to_node[numbers.get_indexer(end_numbers)]


@dataclass(repr=False, eq=False)
class RpartClassifier(Classifier, _Tree):
    __doc__ = (
        "A classification or ordinal tree. An ordered categorical `y` keeps its order."
        + _TREE_DOC.format(class_weight=_CLASS_WEIGHT_DOC)
    )

    _: KW_ONLY
    class_weight: Any = None


class RpartRegressor(Regressor, _Tree):
    __doc__ = (
        'A regression tree. For "poisson" and "exp", `y` may hold times and events.'
        + _TREE_DOC.format(class_weight="")
    )


@dataclass(repr=False, eq=False)
class _Forest(Estimator):
    """The parameters that the two forest estimators have in common."""

    method: Any = None
    _: KW_ONLY
    ntree: int | None = None
    mtry: Any = None
    shrinkage: float | Literal["auto"] = "auto"
    correction: bool = True
    parms: Any = None
    minsplit: int | None = None
    minbucket: int | None = None
    cp: float | None = None
    maxsurrogate: int | None = None
    maxdepth: int | None = None
    cost: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _grow(self, formula: str, data: pd.DataFrame, **arguments: Any) -> None:
        names = ("minsplit", "minbucket", "cp", "maxsurrogate", "maxdepth")
        control = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        self.forest_ = forest(
            formula,
            data,
            self.ntree,
            mtry=self.mtry,
            shrinkage=self.shrinkage,
            correction=self.correction,
            control=control,
            **arguments,
        )

    @property
    def _model(self) -> Bag:
        return self.forest_


@dataclass(repr=False, eq=False)
class RpartForestClassifier(Classifier, _Forest):
    __doc__ = (
        "A classification or ordinal forest. An ordered categorical `y` keeps its order."
        + _FOREST_DOC.format(class_weight=_CLASS_WEIGHT_DOC)
    )

    _: KW_ONLY
    class_weight: Any = None


class RpartForestRegressor(Regressor, _Forest):
    __doc__ = (
        'A regression forest. For "poisson" and "exp", `y` may hold times and events.'
        + _FOREST_DOC.format(class_weight="")
    )
