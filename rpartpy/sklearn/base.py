"""The estimators' base classes, which translate scikit-learn's X and y into a formula and a frame.

X and y become the columns of one frame, which is fitted with the formula `y ~ .`.
"""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ..base.checks import brief
from ..columns.frames import as_frame, keep_declared_order
from ..columns.levels import NO_LEVEL, Factorized, LevelIndex, as_factor
from ..columns.values import to_plain_dtype
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod, initialise
from ..methods.compiled import one_node
from ..methods.protocol import Method, as_method


class Estimator(BaseEstimator):
    """What all four estimators have in common. A subclass supplies `_grow` and `_model`."""

    method: Any
    parms: Any
    cost: Any
    random_state: Any
    n_jobs: int | None
    _identifiers: tuple[int, ...] = ()  # the positions of the columns of X that `.` left out

    def _grow(self, formula: str, data: pd.DataFrame, **arguments: Any) -> None:
        """Fit the tree or the forest, and store it. `arguments` are those that both take."""
        raise NotImplementedError

    @property
    def _model(self) -> Any:
        """The fitted tree or forest."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A search can tune one key of `parms`, as ``parms__key``."""
        parms = {}
        for name in list(parameters):
            if name.startswith("parms__"):
                parms[name.removeprefix("parms__")] = parameters.pop(name)
        super().set_params(**parameters)
        if parms:
            self.parms = {**(self.parms or {}), **parms}
        return self

    def _read_x(self, X: Any, reset: bool) -> pd.DataFrame:
        """Return X as a new frame, which shares its values but whose labels may be changed.

        With `reset`, record the number and names of its columns. Otherwise check them.
        """
        if isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas"):
            frame = as_frame(X, "X")
            validate_data(self, frame, reset=reset, skip_check_array=True)
            return frame.copy(deep=False)
        # numpy would turn every number in a list that also holds text into text.
        is_mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        array = check_array(X, dtype=object if is_mixed else None, ensure_all_finite=False)
        validate_data(self, array, reset=reset, skip_check_array=True)
        return pd.DataFrame(array, copy=False)

    def _fit(
        self,
        frame: pd.DataFrame,
        y_columns: list[Any],
        weights: Any,
        groups: Any,
        default_method: str,
    ) -> None:
        """Fit `y ~ .`, or `cbind(y0, y1) ~ .`. `frame` is from `_read_x`, and is relabelled."""
        check_consistent_length(frame, *y_columns)
        if hasattr(self, "feature_names_in_"):
            x_names = list(self.feature_names_in_)
        else:
            x_names = [f"x{position}" for position in range(frame.shape[1])]
        y_names = _name_response(len(y_columns), taken=x_names)
        response = y_names[0] if len(y_names) == 1 else f"cbind({', '.join(y_names)})"

        if isinstance(weights, Real):
            weights = np.full(len(frame), weights)

        # scikit-learn matches rows by position, so every index is dropped.
        frame.columns = x_names
        frame.index = pd.RangeIndex(len(frame))
        y_frame = pd.DataFrame(dict(zip(y_names, y_columns)))
        self._grow(
            f"{response} ~ .",
            pd.concat([frame, y_frame], axis=1),
            weights=None if weights is None else np.asarray(weights),
            groups=None if groups is None else np.asarray(groups),
            method=default_method if self.method is None else self.method,
            parms=self.parms,
            cost=self.cost,
            random_state=self.random_state,
            n_jobs=effective_n_jobs(self.n_jobs),
        )
        used = set(self._predictor_names)
        self._identifiers = tuple(at for at, name in enumerate(x_names) if name not in used)

    @property
    def _predictor_names(self) -> list[str]:
        return self._model.description.encoder.names

    def _used_columns(self) -> np.ndarray:
        """Return the positions in X of the model's predictors."""
        return np.delete(np.arange(self.n_features_in_), self._identifiers)

    def _predict(self, X: Any, type: str) -> np.ndarray:
        """Return the model's predictions. As in scikit-learn, columns are matched by position."""
        check_is_fitted(self)
        frame = self._read_x(X, reset=False)
        if self._identifiers:
            frame = frame.iloc[:, self._used_columns()]
        frame.columns = self._predictor_names
        return np.array(self._model.predict(frame, type, n_jobs=effective_n_jobs(self.n_jobs)))

    def apply(self, X: Any) -> np.ndarray:
        """Return the number of the node where each row ends; for a forest, in each tree."""
        return self._predict(X, "node")

    @property
    def feature_importances_(self) -> np.ndarray:
        """The model's importance of each column, scaled to sum to 1."""
        check_is_fitted(self)
        importance = self._model.importance().reindex(self._predictor_names, fill_value=0)
        scores = np.zeros(self.n_features_in_)
        scores[self._used_columns()] = np.maximum(importance, 0)
        total = scores.sum()
        return scores / total if total else scores


def _name_response(n_columns: int, taken: list[str]) -> list[str]:
    """Return a name for each column of y that is not the name of a column of X."""
    names = ["y"] if n_columns == 1 else [f"y{position}" for position in range(n_columns)]
    while not set(names).isdisjoint(taken):
        names = [f"{name}_" for name in names]
    return names


def _gives_probabilities(estimator: "Classifier") -> bool:
    """Whether `predict_proba` exists. Before fitting, only if the method declares so."""
    if hasattr(estimator, "classes_"):
        model = estimator._model
        tree = model.tree if hasattr(model, "tree") else model.trees[0]
        return model.description.shares(tree.labels) is not None
    return estimator.method is None or as_method(estimator.method).declares_probabilities


def _find_categorical(y: Any) -> pd.Categorical | None:
    """Return y as a Categorical if it declares its levels. It may be a frame of one column."""
    if hasattr(y, "columns"):
        y = as_frame(y, "y").iloc[:, 0]
    y = keep_declared_order(y)
    if isinstance(getattr(y, "dtype", None), pd.ArrowDtype):
        y = to_plain_dtype(pd.array(y), "y")
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(y)
    return None


def _read_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Check a classifier's y. Returns the sorted classes, and each row's position among them."""
    codes, distinct = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError("y must not hold missing values (NaN)")
    # scikit-learn's check sorts its input. A few rows of each class tell it as much as all of them.
    check_classification_targets(np.repeat(distinct, np.minimum(np.bincount(codes), 3)))
    if all(isinstance(each, str) for each in distinct):
        # As in a formula, spellings that differ only by stray spaces are one class.
        factor = as_factor(distinct, Factorized(codes, distinct.tolist()))
        codes = factor.codes
        distinct = factor.categories.to_numpy(labels.dtype)
    classes, positions = np.unique(distinct, return_inverse=True)
    return classes, positions[codes]


class Classifier(ClassifierMixin, Estimator):
    """Fitting and predicting classes, for a tree or a forest."""

    class_weight: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. The rows of each of `groups` share a fold, or are sampled together."""
        frame = self._read_x(X, reset=True)
        labels = column_or_1d(y, warn=True)
        response = _find_categorical(y)  # It keeps its own order, which the ordinal methods use.
        classes, codes = _read_classes(labels)
        if response is None:
            are_numbers = labels.dtype.kind in "biuf"
            response = pd.Categorical.from_codes(codes, classes, ordered=are_numbers)

        weights = sample_weight
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, classes[codes])
            if sample_weight is not None:
                weights = weights * np.asarray(sample_weight)
        self._fit(frame, [response], weights, groups, default_method="class")
        if self._model.description.ylevels is None:
            rule = "give classes, as one with probabilities=True or with ylevels does"
            raise ValueError(f"method must {rule}; got {self.method!r}")
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of least loss."""
        class_numbers = self._predict(X, "vector").astype(np.intp)  # from 1
        # An unused category may be longer than any of `classes_`, so no width is imposed on text.
        dtype = str if self.classes_.dtype.kind == "U" else self.classes_.dtype
        return np.array(self._model.description.ylevels, dtype)[class_numbers - 1]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probabilities, in the order of `classes_`."""
        probabilities = self._predict(X, "prob")
        # scikit-learn may have changed the classes' type, as from True to 1.0.
        ylevels = self._model.description.ylevels.tolist()
        columns = LevelIndex(ylevels).find(self.classes_.tolist())
        if NO_LEVEL in columns:
            raise ValueError(f"method must keep the classes of y; got ylevels {brief(ylevels)}")
        # Rounded, so that classes that tie have equal probabilities.
        return probabilities[:, columns].round(14)


class Regressor(RegressorMixin, Estimator):
    """Fitting and predicting numbers, for a tree or a forest."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. The rows of each of `groups` share a fold, or are sampled together."""
        frame = self._read_x(X, reset=True)
        # Only a method that the user chose, such as "poisson", may take several columns.
        if y is None or self.method is None or np.shape(y)[1:] in ((), (1,)):
            y = column_or_1d(y, warn=True)[:, None]
        y_columns = list(check_array(y, dtype=np.float64, input_name="y").T)
        self._fit(frame, y_columns, sample_weight, groups, default_method="anova")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's mean, rate or other value, or a column for each named value."""
        check_is_fitted(self)
        description = self._model.description
        values = self._predict(X, "matrix" if description.point_type == "matrix" else "vector")
        if description.ylevels is None:
            return values
        # An ordinal method gives class numbers, from 1, and its classes are the values of y.
        return description.ylevels.to_numpy(np.float64)[values.astype(np.intp) - 1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or its like under the method's `error` where a label is no estimate of y.

        That is 1 less the model's loss, over the loss of one node fitted to these rows. For a
        likelihood it is the difference between the two, for a unit of weight.
        """
        method = as_method("anova" if self.method is None else self.method)
        response = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        if response.shape[1:] == (1,):
            response = response[:, 0]
        if method.is_built_in and response.ndim == 1:
            return super().score(X, y, sample_weight)

        labels = self._predict(X, "matrix")
        labels = labels.reshape(len(labels), -1)
        weights = np.ones(len(labels)) if sample_weight is None else np.array(sample_weight, float)
        check_consistent_length(labels, response, weights)
        with user_code_lock(method):
            bound = _bind_to_rows(method, response, self.parms, weights)
            is_class_or_rate = bound.style.has_own_residuals and response.ndim == 1
            if not (is_class_or_rate or bound.estimates_response(labels)):
                return _score_by_error(bound, labels)
        return super().score(X, y, sample_weight)


def _bind_to_rows(method: Method, y: np.ndarray, parms: Any, weights: np.ndarray) -> BoundMethod:
    """Run a method's `init` on rows that are to be scored."""

    def find_classes() -> pd.Index | None:
        return pd.Index(np.unique(y)) if y.ndim == 1 else None

    return initialise(method, y, None, parms, weights, np.arange(len(y)), find_classes)


def _score_by_error(bound: BoundMethod, labels: np.ndarray) -> float:
    """Return the share of one node's loss that is removed by giving each row its own label."""
    if bound.method.error is None:
        raise ValueError(
            "score needs a method with an error, where its labels are no estimates of y; got none. "
            "Give the method an error, or score the predictions yourself."
        )
    rows = np.flatnonzero(bound.weights)
    weights = bound.weights[rows]
    evaluate = bound.evaluator(is_strict=False)
    root_label, _ = evaluate(*one_node(len(labels)), [bound.parms])
    root_loss = weights @ bound.losses(rows, np.zeros_like(rows), root_label, bound.parms)
    loss = weights @ bound.losses(rows, rows, labels, bound.parms)
    if bound.method.likelihood:
        return float((root_loss - loss) / weights.sum())
    if root_loss == 0:
        return 1.0 if loss == 0 else 0.0  # as in scikit-learn's R²
    return float(1 - loss / root_loss)
