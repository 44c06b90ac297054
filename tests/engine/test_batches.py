"""No result depends on how the work is shared among threads and batches, or on what it skips."""

import numpy as np
import pandas as pd
import pytest

from rpartpy import anova, rpart
from rpartpy.engine import columns, grower, room, steps, workers
from rpartpy.engine.grower import Batch, grow
from rpartpy.engine.search import scoring
from rpartpy.ensemble.blocks import Trees, as_block
from rpartpy.fit import folds, threads

from ..methods.examples import SQUARES
from ..support import METHODS, RESPONSES, assert_same_tree, formula_for, mixed_data, wrapped

DATA = mixed_data(7, rows=1500)


@pytest.fixture
def tasks(monkeypatch):
    """Makes even a small fit share out its work, and lists how many tasks each job had."""
    counts, run, map_ = [], workers.Workers.run, workers.Workers.map

    def counting(method):
        def counted(self, task, items, *others):
            counts.append((method.__name__, len(items) * (self.threads > 1)))
            return method(self, task, items, *others)

        return counted

    monkeypatch.setattr(workers.Workers, "run", counting(run))
    monkeypatch.setattr(workers.Workers, "map", counting(map_))
    monkeypatch.setattr(threads, "_WORK_WORTH_THREADS", 0)
    monkeypatch.setattr(workers, "_CELLS_WORTH_A_THREAD", 100)
    return counts


@pytest.mark.parametrize("batch_bytes", [1, 1 << 19, 1 << 30])
@pytest.mark.parametrize("method", METHODS)
def test_several_tasks_change_no_digit(method, batch_bytes, request, monkeypatch):
    settings = {"method": method, "xval": DATA.fold, "cp": 0.002, "weights": "weight"}
    alone = rpart(formula_for(method), DATA, n_jobs=1, **settings)
    tasks = request.getfixturevalue("tasks")
    monkeypatch.setattr(folds, "_BYTES_PER_BATCH", batch_bytes)
    monkeypatch.setattr(folds, "_CELLS_WORTH_SHARING", 0)
    monkeypatch.setattr(folds, "_WORK_FOR_EACH_THREAD", 1)
    shared = rpart(formula_for(method), DATA, n_jobs=3, **settings)
    assert ("run", 3) in tasks and any(kind == "map" and count >= 3 for kind, count in tasks)
    for part in ("frame", "splits", "cptable"):
        assert getattr(shared, part).equals(getattr(alone, part))


@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
def test_returning_to_python_for_room_or_a_pause_changes_no_digit(method, monkeypatch):
    settings = {"method": method, "xval": DATA.fold, "cp": 0.001, "n_jobs": 1}
    wanted, enlargements = rpart(formula_for(method), DATA, **settings), []
    monkeypatch.setattr(room, "_FIRST_ROOM", 0)
    monkeypatch.setattr(room, "_FIRST_OPEN_NODES", 0)
    monkeypatch.setattr(grower, "_CELLS_IN_A_STINT", 5000)
    monkeypatch.setattr(grower, "enlarge", lambda *each: enlargements.append(room.enlarge(*each)))
    got = rpart(formula_for(method), DATA, **settings)
    assert len(enlargements) > 5
    for part in ("frame", "splits", "cptable"):
        assert getattr(got, part).equals(getattr(wanted, part))


@pytest.mark.parametrize("method", ["anova", "class"])
def test_a_level_adds_no_more_than_the_room_that_it_asked_for(method, monkeypatch):
    advance, used = grower.advance, []

    def checked(own, *others):
        growth, store = own.growth, own.growth.store
        step, needs = growth.step, growth.needs.tolist()
        advance(own, *others)
        if step == steps.CLOSE:
            splits = growth.found.splits[: growth.level.count]
            pooled = (splits["first_level"] + splits["level_count"]).max()
            counts = store.node_count, store.split_count, store.level_count, pooled
            used.append(np.subtract(counts, needs))

    monkeypatch.setattr(grower, "_CELLS_IN_A_STINT", 0)
    monkeypatch.setattr(grower, "advance", checked)
    factors = {
        f"copy{at}": pd.qcut(DATA.value + DATA.noise * at, 3 + at).cat.as_unordered()
        for at in range(1, 7)
    }
    data = DATA.assign(**factors)
    rpart(f"{RESPONSES[method]} ~ {' + '.join(factors)}", data, method=method, cp=0, xval=2)
    assert len(used) > 10 and np.max(used) <= 0


def test_room_can_be_made_before_a_labels_width_is_known(monkeypatch):
    monkeypatch.setattr(room, "_FIRST_ROOM", 0)
    data = DATA.head(400)
    fits = [
        rpart(formula_for("anova"), data, method=each, xval=400, maxdepth=2, n_jobs=1)
        for each in (SQUARES, anova)
    ]
    pd.testing.assert_frame_equal(fits[0].cptable, fits[1].cptable, rtol=1e-9)


def test_a_small_fit_of_a_compiled_method_is_one_call(monkeypatch):
    calls, advance = [], grower.advance
    monkeypatch.setattr(grower, "advance", lambda *each: calls.append(advance(*each)))
    assert len(rpart(formula_for("exp"), DATA.head(300)).frame) > 7
    assert len(calls) == 1


def grow_watched(monkeypatch, change):
    """Has each batch changed before it grows, and lists how many nodes each grew."""
    sizes = []

    def watched(problem, batch, *others):
        grown = grow(problem, change(batch), *others)
        sizes.append(len(grown.tree.nodes))
        return grown

    monkeypatch.setattr(folds, "grow", watched)
    return sizes


@pytest.mark.parametrize("is_noise", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_giving_up_on_a_folds_hopeless_nodes_changes_no_error(method, is_noise, monkeypatch):
    data = (
        DATA.assign(
            **DATA[["value", "grade", "time", "count"]]
            .sample(frac=1, random_state=0)
            .reset_index(drop=True)
        )
        if is_noise
        else DATA
    )
    # Strong shrinkage gives children more risk than their parent.
    parms = {"shrink": 0.1} if method == "poisson" else None
    settings = {"method": method, "xval": data.fold, "parms": parms, "n_jobs": 1}
    fewer = grow_watched(monkeypatch, lambda batch: batch)
    got = rpart(formula_for(method), data, **settings).cptable
    more = grow_watched(monkeypatch, lambda batch: batch._replace(least_cp=np.empty(0)))
    assert got.equals(rpart(formula_for(method), data, **settings).cptable)
    assert sum(fewer) < sum(more)


AWKWARD = {
    "plain": ({}, None),
    "outliers": ({"value": DATA.value + 1e12 * (DATA.steps > 3)}, None),
    "far from 0": ({"value": DATA.value + 1e7 * (DATA.colour == "a")}, None),
    "uneven weights": ({}, np.where(DATA.steps > 2, 1e4, 0.3) * (DATA.fold > 0)),
}


@pytest.mark.parametrize("usesurrogate", [0, 2])
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
def test_subtracting_histograms_changes_no_split(method, case, usesurrogate, monkeypatch):
    changes, weights = AWKWARD[case]
    data = DATA.assign(**changes)
    settings = {"method": method, "weights": weights, "usesurrogate": usesurrogate, "cp": 0}
    monkeypatch.setattr(scoring, "_MOST_KEPT_PER_TREE", len(data))
    monkeypatch.setattr(scoring, "_LEAST_KEPT_ROWS", 1)
    subtracted = rpart(formula_for(method), data, xval=0, **settings)
    monkeypatch.setattr(scoring, "_LEAST_KEPT_ROWS", 2 * len(data))
    assert_same_tree(subtracted, rpart(formula_for(method), data, xval=0, **settings))


def forest_splits(monkeypatch, method, together):
    """The splits of six trees whose nodes draw two predictors, grown so many at a time."""
    problems = []
    monkeypatch.setattr(folds, "grow", lambda *each: problems.append(each[0]) or grow(*each))
    rpart(formula_for("anova"), DATA.head(300), method=method, xval=0, cp=0.001, maxcompete=9)
    copies, found = np.random.default_rng(0).poisson(1, (6, problems[0].columns.x.shape[1])), []
    for seeds in np.arange(6).reshape(-1, together):
        ones = np.ones(together, bool)
        batch = Batch(
            copies[seeds].astype(np.uint8), np.nan * ones, ones, [None] * together, 2, seeds
        )
        grown = grow(problems[0], batch, workers.Workers(0), lambda rows: None)
        trees = Trees([as_block(grown.tree.subtree(grown.is_split, count=together))])
        assert all((tree.nodes["ncompete"] + tree.nodes["nsurrogate"]).max() <= 2 for tree in trees)
        found += [pd.DataFrame(tree.splits)[["var", "cut", "improve", "count"]] for tree in trees]
    return pd.concat(found)


def test_drawn_predictors_depend_only_on_the_seed_and_the_node(monkeypatch):
    wanted = forest_splits(monkeypatch, anova, 6)
    assert set(wanted["var"]) == set(range(5))
    assert forest_splits(monkeypatch, anova, 1).equals(wanted)
    pd.testing.assert_frame_equal(forest_splits(monkeypatch, wrapped(anova), 2), wanted, rtol=1e-9)
    monkeypatch.setattr(columns, "_ROWS_PER_BIN", 1)  # as for wide data, which is all binned
    pd.testing.assert_frame_equal(forest_splits(monkeypatch, anova, 3), wanted, rtol=1e-9)
