"""Leaving out of a saved model whatever would give away data that its trees do not describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..engine.tree import Tree
from ..methods.classes import by_class
from ..model.description import Description


def without_secrets(description: Description, trees: Sequence[Tree]) -> Description:
    """Return the description as it may be saved along with these trees.

    It loses the names of levels and classes that the trees have no need of, and any argument that
    may hold rows or name them.
    """
    split_counts = np.bincount(np.concatenate([tree.splits["var"] for tree in trees]))
    used_variables = set(np.flatnonzero(split_counts).tolist())
    description = replace(description, encoder=description.encoder.for_saving(used_variables))
    description = _without_secret_arguments(description)
    return _without_excluded_classes(description, trees)


def _without_secret_arguments(description: Description) -> Description:
    is_built_in = description.method is not None and description.method.is_built_in
    arguments = description.arguments
    secret = tuple(name for name in arguments if _is_secret(name, arguments[name], is_built_in))
    return replace(
        description,
        arguments={name: value for name, value in arguments.items() if name not in secret},
        forgotten=description.forgotten + secret,
    )


def _is_secret(name: str, value: Any, is_built_in_method: bool) -> bool:
    """Whether an argument of the fit must be left out."""
    if name == "parms":  # A user's may hold anything, rows included.
        return value is not None and not is_built_in_method
    if name == "subset":  # Its text may name the levels that it excludes, or rows by their ids.
        return True
    if name == "weights" and any(quote in str(value) for quote in "'\""):  # It names a level.
        return True
    return callable(value)


def _without_excluded_classes(description: Description, trees: Sequence[Tree]) -> Description:
    """Replace the name of each class that only excluded rows have, and that no node predicts."""
    classes = description.ylevels
    if classes is None or not description.excluded_classes:
        return description
    predicted = np.concatenate([tree.labels[:, 0] for tree in trees]) - 1
    names = classes.tolist()
    for count, place in enumerate(np.setdiff1d(description.excluded_classes, predicted), 1):
        names[int(place)] = f"<class {count} not in the fit>"

    arguments = dict(description.arguments)
    if isinstance(arguments.get("parms"), Mapping):
        # These may be labelled by class, and so are turned into plain arrays.
        parms = dict(arguments["parms"])
        for key, dimensions in (("prior", 1), ("loss", 2)):
            if parms.get(key) is not None:
                parms[key] = by_class(key, parms[key], classes, dimensions)
        arguments["parms"] = parms
    return replace(description, ylevels=pd.Index(names, tupleize_cols=False), arguments=arguments)
