"""Trees as scikit-learn estimators. This module alone needs scikit-learn."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .control import NAMES
from .formula.frames import as_frame
from .trees import rpart

_PARAMETERS = """

    They take frames with text, categoricals and missing values, or arrays.

    Parameters
    ----------
    method, parms, cost, random_state, n_jobs
        As for `rpartpy.rpart`.
    minsplit, minbucket, cp, maxcompete, maxsurrogate, usesurrogate, surrogatestyle, maxdepth
        As for `rpartpy.rpart_control`.
    prune : {"1se", "min"}, optional
        Prune by cross-validation.
    xval : int, optional
        The number of folds: by default 10 if `prune` is given, and otherwise none.

    Attributes
    ----------
    tree_ : Rpart
        The fitted tree, to print or plot.
    feature_importances_ : numpy.ndarray
        R's importance, scaled to sum to 1.
    """


class _Estimator(BaseEstimator):
    def __init__(
        self,
        method: Any = None,
        *,
        parms: Any = None,
        minsplit: int | None = None,
        minbucket: int | None = None,
        cp: float = 0.01,
        maxcompete: int = 4,
        maxsurrogate: int = 5,
        usesurrogate: int = 2,
        surrogatestyle: int = 0,
        maxdepth: int = 30,
        xval: int | None = None,
        prune: Any = None,
        cost: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.parms, self.cost = method, parms, cost
        self.minsplit, self.minbucket, self.cp, self.maxdepth = minsplit, minbucket, cp, maxdepth
        self.maxcompete, self.maxsurrogate = maxcompete, maxsurrogate
        self.usesurrogate, self.surrogatestyle = usesurrogate, surrogatestyle
        self.xval, self.prune, self.random_state, self.n_jobs = xval, prune, random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Columns go by position, as scikit-learn expects, under their names in the fit."""
        if isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas"):
            frame = as_frame(X, "X")
            validate_data(self, frame, reset=reset, skip_check_array=True)
        else:
            # numpy would turn every number in a list that also holds text into text.
            is_mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
            array = check_array(X, dtype=object if is_mixed else None, ensure_all_finite=False)
            frame = pd.DataFrame(
                validate_data(self, array, reset=reset, skip_check_array=True), copy=False
            )
        names = getattr(self, "feature_names_in_", None)
        frame = frame.copy(deep=False)
        frame.columns = [f"x{at}" for at in range(frame.shape[1])] if names is None else names
        return frame

    def _grow(
        self, frame: pd.DataFrame, columns: list[Any], sample_weight: Any, method: Any
    ) -> None:
        names = ["y"] if len(columns) == 1 else [f"y{at}" for at in range(len(columns))]
        while frame.columns.isin(names).any():
            names = [f"{name}_" for name in names]
        check_consistent_length(frame, *columns)
        response = pd.DataFrame(dict(zip(names, columns)))
        control = {name: getattr(self, name) for name in NAMES}
        control["xval"] = 10 * bool(self.prune) if self.xval is None else self.xval
        tree = rpart(
            f"{names[0]} ~ ." if len(names) == 1 else f"cbind({', '.join(names)}) ~ .",
            pd.concat([frame.reset_index(drop=True), response], axis=1),
            weights=None if sample_weight is None else np.asarray(sample_weight),
            method=method if self.method is None else self.method,
            parms=self.parms,
            control=control,
            cost=self.cost,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self.tree_ = tree if self.prune is None else tree.prune(self.prune)

    def _predict(self, X: Any, type: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.tree_.predict(self._frame(X, reset=False), type, n_jobs=self.n_jobs))

    def apply(self, X: Any) -> np.ndarray:
        """The number of the node where each row ends."""
        return self._predict(X, "node")

    @property
    def feature_importances_(self) -> np.ndarray:
        """R's importance of each column, scaled to sum to 1."""
        check_is_fitted(self)
        scores = self.tree_.variable_importance.reindex(
            self.tree_.description.encoder.names, fill_value=0
        )
        return scores.to_numpy() / (scores.sum() or 1)


class RpartClassifier(ClassifierMixin, _Estimator):
    __doc__ = (
        "A classification or ordinal tree. An ordered categorical `y` keeps its order."
        + _PARAMETERS
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree."""
        frame, flat = self._frame(X, reset=True), column_or_1d(y, warn=True)
        codes, distinct = pd.factorize(flat)
        if codes.min(initial=0) < 0:
            raise ValueError("y must not hold missing values (NaN)")
        # scikit-learn sorts what it checks. A few of each class tell it as much as all the rows.
        check_classification_targets(np.repeat(distinct, np.minimum(np.bincount(codes), 3)))
        self.classes_, ranks = np.unique(distinct, return_inverse=True)
        if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            response = pd.Categorical(y)
        else:
            response = pd.Categorical.from_codes(
                ranks[codes], self.classes_, flat.dtype.kind in "biuf"
            )
        self._grow(frame, [response], sample_weight, "class")
        if self.tree_.ylevels is None:
            raise ValueError(f"method must be one whose init returns ylevels; got {self.method!r}")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of least loss."""
        numbers = self._predict(X, "vector").astype(np.intp)
        return np.array(
            self.tree_.ylevels, self.classes_.dtype if self.classes_.dtype.kind != "U" else str
        )[numbers - 1]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities, in the order of `classes_`."""
        shares, ylevels = self._predict(X, "prob"), pd.Index(self.tree_.ylevels)
        # Rounded, so that classes that tie have equal probabilities.
        return shares[:, ylevels.get_indexer(self.classes_)].round(14)


class RpartRegressor(RegressorMixin, _Estimator):
    __doc__ = (
        'A regression tree. For "poisson" and "exp", `y` may hold times and events.' + _PARAMETERS
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree."""
        frame = self._frame(X, reset=True)
        if y is None or self.method is None or np.shape(y)[1:] in ((), (1,)):
            y = column_or_1d(y, warn=True)[:, None]
        self._grow(
            frame, list(check_array(y, dtype=np.float64, input_name="y").T), sample_weight, "anova"
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The first value of each row's label: for anova, the mean."""
        values = self._predict(X, "vector")
        ylevels = self.tree_.ylevels
        return (
            values if ylevels is None else ylevels.to_numpy(np.float64)[values.astype(np.intp) - 1]
        )
