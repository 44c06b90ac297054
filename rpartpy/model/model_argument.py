"""The first argument of every verb: a model, or one of our estimators, which stands for its own."""

from typing import Any, TypeVar

from ..base.checks import brief
from .description import Description
from .single_tree import Fit

Model = TypeVar("Model")


def read_tree(fit: Model, verb: str, for_a_bag: str = "") -> Model:
    """Return the tree that `verb` was given, or raise a TypeError that says what to pass.

    `for_a_bag` is a sentence on what does the verb's job for a bag, if anything does.

    >>> read_tree("y ~ x", "plot")
    Traceback (most recent call last):
    TypeError: plot needs a tree, as rpart returns; got 'y ~ x'
    """
    if isinstance(fit, Fit):
        return fit
    model = _find_model(fit, f"{verb} needs a tree, as rpart returns")
    if not isinstance(model, Fit):
        one_tree = "bag[0]" if model is fit else "estimator.forest_[0]"
        refusal = f"{verb} needs a single tree; got a {type(fit).__name__}."
        raise TypeError(f"{refusal} Pass one tree, such as {one_tree}. {for_a_bag}".rstrip())
    return model  # type: ignore[return-value]


def read_model(fit: Model, verb: str) -> Model:
    """Return the tree or the bag that `verb` was given, or raise as `read_tree` does."""
    return _find_model(fit, f"{verb} needs a tree or a bag, as rpart, bagging and forest return")


def _find_model(given: Any, need: str) -> Any:
    # Bags and estimators are in higher layers, and so are known here by their attributes.
    if _is_model(given):
        return given
    for attribute in ("tree_", "forest_"):
        if _is_model(getattr(given, attribute, None)):
            return getattr(given, attribute)
    if hasattr(given, "get_params"):
        raise TypeError(
            f"{need}; got a {type(given).__name__} that holds none. An estimator from "
            "rpartpy.sklearn has one once it is fitted. Of a search pass search.best_estimator_, "
            "and of a pipeline pass pipeline[-1]."
        )
    raise TypeError(f"{need}; got {brief(given)}")


def _is_model(value: Any) -> bool:
    return isinstance(getattr(value, "description", None), Description)
