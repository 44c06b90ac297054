"""`as_estimator`: a model that is already fitted, in the form that scikit-learn's tools inspect."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from ..columns.frames import as_frame
from ..fitted import Bag, Rpart
from ..formula.terms import columns_of
from ..model.model_argument import read_model


def as_estimator(model: Rpart | Bag) -> "FittedClassifier | FittedRegressor":
    """Wrap a fitted tree or forest, for scikit-learn's partial dependence, scores and displays.

    Its `X` is the model's own data: columns are found by name, any others are ignored, and the
    formula's terms are computed from them. An array's columns are those of `feature_names_in_`.

    Parameters
    ----------
    model : Rpart or Bag

    Returns
    -------
    estimator
        A fitted classifier if the model gives classes, and otherwise a fitted regressor. It cannot
        be fitted again. To calibrate it, wrap it in scikit-learn's `FrozenEstimator`.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> iris = datasets.load("iris")
    >>> as_estimator(rpart("Species ~ .", iris)).score(iris, iris["Species"])
    0.96
    """
    model = read_model(model, "as_estimator")
    if model.description.ylevels is None:
        return FittedRegressor(model)
    return FittedClassifier(model)


class _FittedModel(BaseEstimator):
    def __init__(self, model: Rpart | Bag) -> None:
        self.model = model

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __repr__(self) -> str:
        return f"as_estimator(<{type(self.model).__name__}: {self.model.description.encoder.text}>)"

    def fit(self, X: Any, y: Any = None, **arguments: Any) -> NoReturn:
        """Refuse. Doing nothing would let cross-validation score a model on rows that it saw."""
        raise TypeError(
            "as_estimator wraps a model that is already fitted. To refit, use an estimator such as "
            "RpartForestRegressor. To calibrate, wrap this in sklearn.frozen.FrozenEstimator."
        )

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the formula's predictors read."""
        predictors = self.model.description.encoder.formula.predictors
        names = dict.fromkeys(name for source in predictors for name in columns_of(source))
        return np.array(list(names), object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def _predict(self, X: Any, type: Any) -> np.ndarray:
        if isinstance(X, np.ndarray | list):
            array = np.asarray(X, object if isinstance(X, list) else None)
            if array.shape[1:] != (self.n_features_in_,):
                raise ValueError(
                    "X must be a frame, or have a column for each of feature_names_in_, which are "
                    f"{self.n_features_in_}; got the shape {array.shape}"
                )
            X = pd.DataFrame(array, columns=self.feature_names_in_).infer_objects()
        return np.array(self.model.predict(as_frame(X, "X"), type))


class FittedRegressor(RegressorMixin, _FittedModel):
    """What `as_estimator` returns for a model of numbers."""

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's mean, rate or other value, or a column for each named value."""
        return self._predict(X, self.model.description.point_type)


def _gives_probabilities(estimator: "FittedClassifier") -> bool:
    model = estimator.model
    labels = model.trees.some_labels if isinstance(model, Bag) else model.tree.labels
    return model.description.shares(labels) is not None


class FittedClassifier(ClassifierMixin, _FittedModel):
    """What `as_estimator` returns for a model of classes."""

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted, as scikit-learn's scores assume whatever the factor's own order."""
        return np.sort(self._levels)

    @property
    def _levels(self) -> np.ndarray:
        return np.asarray(self.model.description.ylevels)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of least loss."""
        class_numbers = self._predict(X, "vector").astype(np.intp)  # from 1
        return self._levels[class_numbers - 1]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probabilities, in the order of `classes_`."""
        # A mean of probabilities may pass 1 by a rounding error, which scikit-learn would refuse.
        return self._predict(X, "prob")[:, np.argsort(self._levels)].clip(0, 1)
