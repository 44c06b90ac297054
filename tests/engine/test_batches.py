"""No result depends on how the work is shared among threads and batches, or on what it skips."""

import numpy as np
import pandas as pd
import pytest

from rpartpy import anova, rpart
from rpartpy.engine import columns, grower, state, workers
from rpartpy.engine.frontier import LevelRanks
from rpartpy.engine.grower import Batch, grow
from rpartpy.engine.search import splitter
from rpartpy.engine.tree import number_nodes
from rpartpy.ensemble.blocks import Trees, as_block
from rpartpy.fit import batches, threads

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
    monkeypatch.setattr(threads, "_MIN_WORK_FOR_THREADS", 0)
    monkeypatch.setattr(workers, "_MIN_CELLS_PER_TASK", 100)
    return counts


@pytest.mark.parametrize("batch_bytes", [1, 1 << 19, 1 << 30])
@pytest.mark.parametrize("method", METHODS)
def test_several_tasks_change_no_digit(method, batch_bytes, request, monkeypatch):
    settings = {"method": method, "xval": DATA.fold, "cp": 0.002, "weights": "weight"}
    alone = rpart(formula_for(method), DATA, n_jobs=1, **settings)
    tasks = request.getfixturevalue("tasks")
    monkeypatch.setattr(batches, "_BYTES_PER_BATCH", batch_bytes)
    monkeypatch.setattr(batches, "_MIN_CELLS_TO_GO_FIRST", 0)
    monkeypatch.setattr(batches, "_MIN_CELLS_TO_SHARE_A_TREE", 0)
    monkeypatch.setattr(batches, "_MIN_WORK_PER_THREAD", 1)
    shared = rpart(formula_for(method), DATA, n_jobs=3, **settings)
    assert ("run", 3) in tasks and any(kind == "map" and count >= 3 for kind, count in tasks)
    for part in ("frame", "splits", "cptable"):
        assert getattr(shared, part).equals(getattr(alone, part))


@pytest.mark.parametrize("batch_bytes", [1, 1 << 19, 1 << 30])
@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
def test_sizes_of_arrays_and_batches_change_no_digit(method, batch_bytes, monkeypatch):
    settings = {"method": method, "xval": DATA.fold, "cp": 0.001, "n_jobs": 1}
    wanted = rpart(formula_for(method), DATA, **settings)
    lengthened = state._lengthened
    lengths = []
    monkeypatch.setattr(state, "_INITIAL_NODES", 0)
    monkeypatch.setattr(state, "_INITIAL_CANDIDATES", 0)
    monkeypatch.setattr(batches, "_BYTES_PER_BATCH", batch_bytes)
    monkeypatch.setattr(state, "_lengthened", lambda *each: lengths.append(1) or lengthened(*each))
    got = rpart(formula_for(method), DATA, **settings)
    assert len(lengths) > 5
    for part in ("frame", "splits", "cptable"):
        assert getattr(got, part).equals(getattr(wanted, part))


@pytest.mark.parametrize("method", ["anova", "class"])
def test_a_depth_adds_no_more_than_was_reserved(method, monkeypatch):
    """Each array is cut down to what is in use, and `reserve` then doubles what it asks for."""
    reserve = grower.reserve
    divide = grower.divide
    excesses = []

    def reserve_afresh(growth):
        store = growth.store
        for name in ("nodes", "notes", "is_split"):
            setattr(store, name, getattr(store, name)[: store.n_nodes])
        store.splits = store.splits[: store.n_splits]
        store.levels = store.levels[: store.n_levels]
        growth.frontier.candidate_levels = np.empty(0, np.int32)
        reserve(growth)

    def divide_and_check(growth):
        divide(growth)
        store = growth.store
        frontier = growth.frontier
        splits = frontier.candidates[: frontier.n_nodes]
        excesses.append(store.n_nodes - len(store.nodes) / 2)
        excesses.append(store.n_splits - len(store.splits) / 2)
        excesses.append(store.n_levels - len(store.levels) / 2)
        n_searched = (splits["first_level"] + splits["level_count"]).max()
        excesses.append(n_searched - len(frontier.candidate_levels) / 4)

    monkeypatch.setattr(batches, "_BYTES_PER_BATCH", 1)
    monkeypatch.setattr(grower, "reserve", reserve_afresh)
    monkeypatch.setattr(grower, "divide", divide_and_check)
    factors = {
        f"copy{at}": pd.qcut(DATA.value + DATA.noise * at, 3 + at).cat.as_unordered()
        for at in range(1, 7)
    }
    data = DATA.assign(**factors)
    rpart(f"{RESPONSES[method]} ~ {' + '.join(factors)}", data, method=method, cp=0, xval=2)
    assert len(excesses) > 40 and max(excesses) <= 0


def test_many_folds_fit_arrays_that_start_empty(monkeypatch):
    monkeypatch.setattr(state, "_INITIAL_NODES", 0)
    data = DATA.head(400)
    fits = [
        rpart(formula_for("anova"), data, method=each, xval=400, maxdepth=2, n_jobs=1)
        for each in (SQUARES, anova)
    ]
    pd.testing.assert_frame_equal(fits[0].cptable, fits[1].cptable, rtol=1e-9)


def grow_watched(monkeypatch, change):
    """Has each batch changed before it grows, and lists how many nodes each grew."""
    sizes = []

    def watched(problem, batch, *others):
        grown = grow(problem, change(batch), *others)
        sizes.append(len(grown.tree.nodes))
        return grown

    monkeypatch.setattr(batches, "grow", watched)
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
    more = grow_watched(monkeypatch, lambda batch: batch._replace(lowest_cp=np.empty(0)))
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
    monkeypatch.setattr(splitter, "_MAX_STORED_PER_TREE", len(data))
    monkeypatch.setattr(splitter, "_MIN_ROWS_TO_STORE", 1)
    subtracted = rpart(formula_for(method), data, xval=0, **settings)
    monkeypatch.setattr(splitter, "_MIN_ROWS_TO_STORE", 2 * len(data))
    assert_same_tree(subtracted, rpart(formula_for(method), data, xval=0, **settings))


def forest_splits(monkeypatch, method, together):
    """The splits of six trees whose nodes draw two predictors, grown so many at a time."""
    problems = []
    monkeypatch.setattr(batches, "grow", lambda *each: problems.append(each[0]) or grow(*each))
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
    monkeypatch.setattr(columns, "_MIN_ROWS_PER_BIN", 1)  # as for wide data, which is all binned
    pd.testing.assert_frame_equal(forest_splits(monkeypatch, anova, 3), wanted, rtol=1e-9)


def grow_one(monkeypatch, formula, data, settings, **options):
    """The tree of all the rows, grown with a forest's options for its batch."""
    problems = []
    monkeypatch.setattr(batches, "grow", lambda *each: problems.append(each[0]) or grow(*each))
    rpart(formula, data, xval=0, **settings)
    copies = np.ones((1, len(data)), np.uint8)
    batch = Batch(copies, np.full(1, np.nan), np.ones(1, bool), [None], **options)
    grown = grow(problems[0], batch, workers.Workers(0), lambda rows: None)
    return grown.tree.subtree(grown.is_split)


def test_a_tree_without_maxdepth_goes_deeper_and_is_numbered_in_preorder(monkeypatch):
    group = np.arange(200) % 100
    data = pd.get_dummies(group, prefix="is").assign(y=1.5**group)
    settings = {"cp": -1, "minbucket": 2, "minsplit": 4}
    tree = grow_one(monkeypatch, "y ~ .", data, settings, has_maxdepth=False)
    assert tree.depths().max() == 99
    number_nodes(tree.nodes)
    assert tree.nodes["number"].tolist() == list(range(1, 200))
    limited = grow_one(monkeypatch, "y ~ .", data, settings)
    numbers = limited.nodes["number"].copy()
    number_nodes(limited.nodes)
    assert limited.depths().max() == 30
    assert np.array_equal(limited.nodes["number"], numbers)


def test_small_nodes_get_only_the_surrogates_that_they_need(monkeypatch):
    data = mixed_data(1, 600, missing=0)
    tree = grow_one(monkeypatch, formula_for("anova"), data, {"cp": 0}, min_rows_for_surrogates=100)
    is_small = tree.nodes["n"] < 100
    assert tree.nodes["nsurrogate"][~is_small].any() and tree.is_split[is_small].any()
    assert not tree.nodes["nsurrogate"][is_small].any()


@pytest.mark.parametrize(("rows_per_level", "left"), [(9, [0, 1, 3]), (10, [0, 1])])
def test_a_factor_of_few_rows_per_level_is_cut_in_its_trees_order(
    rows_per_level, left, monkeypatch
):
    codes = np.arange(4).repeat(rows_per_level)
    data = pd.DataFrame({"f": pd.Categorical(codes), "y": np.array([0.0, 1, 12, 8])[codes]})
    ranks = LevelRanks(np.array([[0, 2, 3, 1]], np.int32), np.array([0]))
    tree = grow_one(monkeypatch, "y ~ f", data, {"maxdepth": 1}, level_ranks=ranks)
    assert tree.sides(0)[0].tolist() == left
