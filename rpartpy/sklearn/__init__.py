"""Trees and forests as scikit-learn estimators. This package alone needs scikit-learn.

They take frames with text, categoricals and missing values, or arrays.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from ..control import NAMES
from ..fitted import Bag, Rpart
from ..forests import forest
from ..trees import rpart
from .base import Classifier, Estimator, Regressor

__all__ = ["RpartClassifier", "RpartForestClassifier", "RpartForestRegressor", "RpartRegressor"]

_TREE = """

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
        and -1 is all cores.{}

    Attributes
    ----------
    tree_ : Rpart
        The fitted tree, to print or plot.
    feature_importances_ : numpy.ndarray
        R's importance, scaled to sum to 1.
    """
_FOREST = """

    Parameters
    ----------
    method, ntree, mtry, shrinkage, parms, cost, random_state
        As for `rpartpy.forest`. A search can tune one key of `parms`, as ``parms__key``.
    minsplit, minbucket, cp, maxsurrogate, maxdepth : optional
        As for `rpartpy.rpart_control`, with the defaults of `rpartpy.forest`.
    n_jobs : int, optional
        As for `RpartRegressor`.{}

    Attributes
    ----------
    forest_ : Bag
        The fitted forest, with its out-of-bag predictions and error.
    feature_importances_ : numpy.ndarray
        Permutation importance, with what is below 0 as 0, scaled to sum to 1.
    """
_CLASS_WEIGHT = """
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class."""


@dataclass(repr=False, eq=False)
class _Tree(Estimator):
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
        control = {name: getattr(self, name) for name in NAMES}
        control["xval"] = 10 * bool(self.prune) if self.xval is None else self.xval
        arguments |= {"control": control, "cost": self.cost, "random_state": self.random_state}
        tree = rpart(formula, data, **arguments)
        self.tree_ = tree if self.prune is None else tree.prune(self.prune)

    @property
    def _model(self) -> Rpart:
        return self.tree_

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        check_is_fitted(self)
        return int(self.tree_.tree.depths().max())

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return int(np.count_nonzero(~self.tree_.tree.is_split))

    def decision_path(self, X: Any) -> csr_matrix:
        """Which nodes each row passes through, with a column for each row of `tree_.frame`."""
        ends, numbers = pd.Index(self.apply(X)), pd.Index(self.tree_.tree.nodes["number"])
        # A node's ancestors have the numbers that are left as its own loses bits.
        ancestors = numbers.to_numpy()[:, None] >> np.arange(self.get_depth() + 1)
        nodes, steps = np.nonzero(ancestors)
        places = nodes, numbers.get_indexer(ancestors[nodes, steps])
        paths = csr_matrix((np.ones(len(nodes), np.intp), places), (len(numbers), len(numbers)))
        return paths[numbers.get_indexer(ends)]


@dataclass(repr=False, eq=False)
class RpartClassifier(Classifier, _Tree):
    __doc__ = (
        "A classification or ordinal tree. An ordered categorical `y` keeps its order."
        + _TREE.format(_CLASS_WEIGHT)
    )

    _: KW_ONLY
    class_weight: Any = None


class RpartRegressor(Regressor, _Tree):
    __doc__ = (
        'A regression tree. For "poisson" and "exp", `y` may hold times and events.'
        + _TREE.format("")
    )


@dataclass(repr=False, eq=False)
class _Forest(Estimator):
    method: Any = None
    _: KW_ONLY
    ntree: int = 200
    mtry: Any = None
    shrinkage: float | Literal["auto"] = "auto"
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
        control = {name: getattr(self, name, None) for name in NAMES}
        arguments["control"] = {name: each for name, each in control.items() if each is not None}
        arguments |= {
            name: getattr(self, name) for name in ("mtry", "shrinkage", "cost", "random_state")
        }
        self.forest_ = forest(formula, data, self.ntree, **arguments)

    @property
    def _model(self) -> Bag:
        return self.forest_


@dataclass(repr=False, eq=False)
class RpartForestClassifier(Classifier, _Forest):
    __doc__ = (
        "A classification or ordinal forest. An ordered categorical `y` keeps its order."
        + _FOREST.format(_CLASS_WEIGHT)
    )

    _: KW_ONLY
    class_weight: Any = None


class RpartForestRegressor(Regressor, _Forest):
    __doc__ = (
        'A regression forest. For "poisson" and "exp", `y` may hold times and events.'
        + _FOREST.format("")
    )
