"""Small models that between them use every part of the file format."""

import numpy as np

from rpartpy import Method, ctree, forest, rpart

from ..support import METHODS, formula_for, mixed_data


def models_of_every_kind():
    data, small = mixed_data(0), {"maxdepth": 2, "maxcompete": 1, "maxsurrogate": 2}
    models = {name: rpart(formula_for(name), data, method=name, **small) for name in METHODS[:3]}
    models["exp"] = rpart(formula_for("exp"), data, weights="weight", groups="fold", **small)
    models["reestimated"] = rpart(formula_for("poisson"), data, **small).reestimate(mixed_data(1))
    terms = 'cut(smooth, 3) + I(steps > median(steps, na.rm = TRUE)) + I(colour %in% c("a", "b"))'
    models["terms"] = rpart(f"value ~ {terms}", data, subset="colour != 'e'", **small)
    two = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, (y**2).sum(1)]),
        lambda s, parms: s[1:3] / s[0],
        lambda s, parms: s[3] - (s[1:3] ** 2).sum() / s[0],
        names=["value", "time"],
    )
    models["named"] = rpart("cbind(value, time) ~ smooth + colour", data, method=two, **small)
    shares = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.eye(4)[y.codes],
        lambda s, parms: s / s.sum(),
        lambda s, parms: s.sum() - (s**2).sum() / s.sum(),
        probabilities=True,
    )
    models["probabilities"] = rpart(formula_for("class"), data, method=shares, **small)
    for name in ("ordinal", "exp"):
        models[f"{name}_forest"] = forest(formula_for(name), data, 3, method=name, maxdepth=2)
    models["corrected_forest"] = forest(formula_for("anova"), data, 8, maxdepth=3)
    models["ctree"] = ctree(formula_for("ordinal"), data, method="ordinal", maxdepth=2)
    gaussian = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, y**2]),
        lambda s, parms: s[1] / s[0],
        lambda s, parms: s[0] * np.log(s[2] / s[0] - (s[1] / s[0]) ** 2),
        likelihood=True,
    )
    models["likelihood"] = rpart(
        formula_for("anova"), data, method=gaussian, usesurrogate=0, **small
    )
    return models
