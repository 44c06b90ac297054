"""What the estimators share: scikit-learn's conventions for X and y, on the way to a formula."""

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

from ..columns.frames import as_frame
from ..columns.values import as_factor
from ..methods.protocol import as_method


class Estimator(BaseEstimator):
    """A subclass grows its model in `_grow`, and hands it back as `_model`."""

    method: Any
    parms: Any
    n_jobs: int | None
    _identifiers: tuple[int, ...] = ()  # the places of the columns that the model left out

    def _grow(self, formula: str, data: pd.DataFrame, **arguments: Any) -> None:
        raise NotImplementedError

    @property
    def _model(self) -> Any:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def set_params(self, **parameters: Any) -> Self:
        """As in scikit-learn. A search can tune one key of `parms`, as ``parms__key``."""
        keys = {name: parameters.pop(name) for name in [*parameters] if name.startswith("parms__")}
        super().set_params(**parameters)
        if keys:
            changes = {name.removeprefix("parms__"): value for name, value in keys.items()}
            self.parms = {**(self.parms or {}), **changes}
        return self

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """X as a new frame, which shares its values."""
        if isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas"):
            frame = as_frame(X, "X")
            validate_data(self, frame, reset=reset, skip_check_array=True)
            return frame.copy(deep=False)
        # numpy would turn every number in a list that also holds text into text.
        is_mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        array = check_array(X, dtype=object if is_mixed else None, ensure_all_finite=False)
        return pd.DataFrame(
            validate_data(self, array, reset=reset, skip_check_array=True), copy=False
        )

    def _fit(
        self, frame: pd.DataFrame, response: list[Any], weights: Any, groups: Any, method: str
    ) -> None:
        """`response` lists its columns, and `method` is the default."""
        check_consistent_length(frame, *response)
        columns = list(
            getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        )
        names = ["y"] if len(response) == 1 else [f"y{at}" for at in range(len(response))]
        while not set(names).isdisjoint(columns):
            names = [f"{name}_" for name in names]
        frame.columns, frame.index = columns, pd.RangeIndex(len(frame))
        self._grow(
            f"{names[0]} ~ ." if len(names) == 1 else f"cbind({', '.join(names)}) ~ .",
            pd.concat([frame, pd.DataFrame(dict(zip(names, response)))], axis=1),
            weights=None if weights is None else np.asarray(weights),
            groups=None if groups is None else np.asarray(groups),
            method=method if self.method is None else self.method,
            parms=self.parms,
            n_jobs=effective_n_jobs(self.n_jobs),
        )
        used = set(self._model.description.encoder.names)
        self._identifiers = tuple(at for at, name in enumerate(columns) if name not in used)

    def _predict(self, X: Any, type: str) -> np.ndarray:
        """Columns go by position, as scikit-learn expects."""
        check_is_fitted(self)
        frame, model = self._frame(X, reset=False), self._model
        frame = frame.iloc[:, self._used_columns()] if self._identifiers else frame
        frame.columns = model.description.encoder.names
        return np.array(model.predict(frame, type, n_jobs=effective_n_jobs(self.n_jobs)))

    def _used_columns(self) -> np.ndarray:
        return np.delete(np.arange(self.n_features_in_), self._identifiers)

    def apply(self, X: Any) -> np.ndarray:
        """The number of the node where each row ends; for a forest, in each tree."""
        return self._predict(X, "node")

    @property
    def feature_importances_(self) -> np.ndarray:
        """The model's importance of each column, scaled to sum to 1."""
        check_is_fitted(self)
        names, scores = self._model.description.encoder.names, np.zeros(self.n_features_in_)
        scores[self._used_columns()] = self._model.importance().reindex(names, fill_value=0)
        scores = np.maximum(scores, 0)
        return scores / (scores.sum() or 1)


def _gives_probabilities(estimator: "Classifier") -> bool:
    """Before fitting, only a method whose `eval` says so is known to."""
    if hasattr(estimator, "classes_"):
        model = estimator._model
        tree = model.tree if hasattr(model, "tree") else model.trees[0]
        return model.description.shares(tree.labels) is not None
    if estimator.method is None:
        return True
    return (
        getattr(getattr(as_method(estimator.method).eval, "style", None), "panel", "") == "shares"
    )


class Classifier(ClassifierMixin, Estimator):
    class_weight: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. The rows of each of `groups` share a fold, or a bootstrap draw."""
        frame, flat = self._frame(X, reset=True), column_or_1d(y, warn=True)
        codes, distinct = pd.factorize(flat)
        if codes.min(initial=0) < 0:
            raise ValueError("y must not hold missing values (NaN)")
        # scikit-learn sorts what it checks. A few of each class tell it as much as all the rows.
        check_classification_targets(np.repeat(distinct, np.minimum(np.bincount(codes), 3)))
        if all(isinstance(each, str) for each in distinct):
            # As in a formula, spellings that differ only by stray spaces are one class.
            flat = np.asarray(as_factor(flat.astype(object)), flat.dtype)
            codes, distinct = pd.factorize(flat)
        classes, ranks = np.unique(distinct, return_inverse=True)
        if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            response = pd.Categorical(y)
        else:
            response = pd.Categorical.from_codes(ranks[codes], classes, flat.dtype.kind in "biuf")
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, flat)
            sample_weight = by_class * (1 if sample_weight is None else np.asarray(sample_weight))
        self._fit(frame, [response], sample_weight, groups, "class")
        if self._model.description.ylevels is None:
            rule = "give classes, as one with probabilities=True or with ylevels does"
            raise ValueError(f"method must {rule}; got {self.method!r}")
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of least loss."""
        numbers = self._predict(X, "vector").astype(np.intp)
        dtype = self.classes_.dtype if self.classes_.dtype.kind != "U" else str
        return np.array(self._model.description.ylevels, dtype)[numbers - 1]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities, in the order of `classes_`."""
        shares, ylevels = self._predict(X, "prob"), self._model.description.ylevels
        # Rounded, so that classes that tie have equal probabilities.
        return shares[:, ylevels.get_indexer(self.classes_)].round(14)


class Regressor(RegressorMixin, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the model. The rows of each of `groups` share a fold, or a bootstrap draw."""
        frame = self._frame(X, reset=True)
        if y is None or self.method is None or np.shape(y)[1:] in ((), (1,)):
            y = column_or_1d(y, warn=True)[:, None]
        response = list(check_array(y, dtype=np.float64, input_name="y").T)
        self._fit(frame, response, sample_weight, groups, "anova")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's mean, rate or other value; a column for each, if the method names several."""
        check_is_fitted(self)
        description = self._model.description
        values = self._predict(X, "matrix" if description.point_type == "matrix" else "vector")
        if description.ylevels is None:
            return values
        return description.ylevels.to_numpy(np.float64)[values.astype(np.intp) - 1]
