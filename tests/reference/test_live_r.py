"""A thousand random fits beside a live R: `pytest -m r`. RSCRIPT names another R than the path's.

R settles exact ties by rounding noise, and has the faults listed in the manual. The cases are drawn
around most of those, with weights of no special value; `parts_to_skip` names the rest by rule.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

from ..support import PREDICTORS, formula_for, mixed_data
from .comparison import PARTS, assert_agrees

pytestmark = pytest.mark.r
SEEDS = range(1000)


def draw_case(seed):
    random = np.random.default_rng([seed, 1])
    method = ["anova", "class", "poisson", "exp"][seed % 4]
    data = mixed_data(seed, int(random.integers(60, 400)), random.choice([0, 0.05, 0.2]))
    data = data[data[PREDICTORS].notna().any(axis=1)].reset_index(drop=True)
    parms = {}
    if method == "class":
        if random.random() < 0.4:
            data["grade"] = pd.Categorical(np.where(data.value > 0.3, "up", "down"))
        classes = len(data.grade.cat.categories)
        parms["split"] = str(random.choice(["gini", "information"]))
        if random.random() < 0.3:
            parms["prior"] = (
                random.multinomial(64 - 4 * classes, [1 / classes] * classes) + 4
            ) / 64
        if random.random() < 0.3:
            costs = random.uniform(0.5, 3, (classes, classes))
            parms["loss"] = (costs + costs.T) * (1 - np.eye(classes))  # R's xerror transposes it.
    elif method != "anova":
        parms = {
            "shrink": random.uniform(0.3, 2),
            "method": str(random.choice(["deviance", "sqrt"])),
        }
    control = {
        "minsplit": int(random.integers(10, 40)),
        "minbucket": int(random.integers(4, 12)),
        "cp": random.uniform(0.002, 0.03),
        "maxdepth": int(random.choice([2, 4, 30])),
        "maxcompete": int(random.choice([0, 4, 8])),  # R loses runners-up from a list of two.
        "maxsurrogate": int(random.choice([0, 1, 1, 5, 5, 5, 5, 5])),
        "usesurrogate": int(random.choice([0, 1, 2, 2, 2, 2, 2, 2])),
        "surrogatestyle": int(random.integers(2)),
    }
    if not control["maxsurrogate"]:
        control["usesurrogate"] = 0  # Without surrogates, R forgets to follow the majority.
    if parms.get("split") == "information":
        data["weight"] = np.round(data.weight * 4096) / 4096
    cost = (
        random.uniform(0.7, 1.5, len(PREDICTORS))
        if random.random() < 0.3
        else np.ones(len(PREDICTORS))
    )
    return {
        "method": method,
        "formula": formula_for(method),
        "parms": parms,
        "control": control,
        "cost": cost,
    }, data


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    cases = []
    for seed in SEEDS:
        case, data = draw_case(seed)
        factors = data.select_dtypes("category")
        columns = (
            data.assign(fold=data.fold + 1).astype(object).where(data.notna(), None).to_dict("list")
        )
        levels = {name: list(column.cat.categories) for name, column in factors.items()}
        cases.append(
            case | {"columns": columns, "levels": levels, "ordered": "size", "weighted": True}
        )
    asked, answered = (
        tmp_path_factory.mktemp("r") / name for name in ("cases.json", "answers.json")
    )
    asked.write_text(json.dumps(cases, default=np.ndarray.tolist))
    script = Path(__file__).with_name("fit_cases.R")
    subprocess.run([os.environ.get("RSCRIPT", "Rscript"), script, asked, answered], check=True)
    return json.loads(answered.read_text())


def parts_to_skip(fit, data):
    if fit.control.usesurrogate < 2:
        # R's xerror ignores usesurrogate, for missing values and for levels absent from a node.
        return {"xval"}
    # Where no surrogate can place a row, R predicts by the count of rows, but fits by their weight.
    frame, splits = fit.frame, fit.splits[fit.splits.kind == "primary"]
    leans = np.sign(frame.n[2 * splits.node].to_numpy() - frame.n[2 * splits.node + 1].to_numpy())
    fallbacks = fit.tree.nodes["fallback"][fit.tree.is_split]
    return {"predict"} if (leans != 1 - 2 * fallbacks).any() else set()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_fit_equals_rs(answers, seed):
    case, data = draw_case(seed)
    fit = rpart(data=data, weights="weight", xval=data.fold, **case)
    skipped = parts_to_skip(fit, data)
    for part, wanted in answers[seed].items():
        if part not in skipped:
            assert_agrees(PARTS[part](fit, data), wanted, part)
