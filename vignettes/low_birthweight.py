"""Print and draw the four low-birthweight trees of Archer (2010), with their gamma."""

from pathlib import Path

from rpartpy import cross_predict, datasets, loss_matrix, ordinal, ordinal_gamma, rpart, twoing

lowbwt = datasets.load("lowbwt")
formula = "Category ~ age + lwt + race + smoke + ptl + ht + ui + ftv"
trees = {
    "twoing": {"method": twoing},
    "ordinal": {"method": ordinal},
    "linear_loss": {"parms": {"loss": loss_matrix("linear", lowbwt.Category)}},
    "quadratic_loss": {"parms": {"loss": loss_matrix("quad", lowbwt.Category)}},
}

folder = Path("lowbwt_trees")
folder.mkdir(exist_ok=True)
for name, settings in trees.items():
    fit = rpart(formula, lowbwt, **settings)
    fit.post(folder / f"{name}.png", title=name.replace("_", " ").capitalize())
    apparent = ordinal_gamma(lowbwt.Category, fit.predict(type="class"))
    held_out = ordinal_gamma(lowbwt.Category, cross_predict(formula, lowbwt, 5, **settings))
    print(f"=== {name}, drawn in {folder / name}.png\n{fit}\n")
    print(f"gamma: {apparent:.3f} on the training rows, {held_out:.3f} by five folds\n")
