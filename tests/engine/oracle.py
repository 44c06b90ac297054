"""The slow and obvious way to grow a tree: depth first, trying every split in full."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

TIE = 1e-10


def squares(y, w):
    return w @ (y - np.average(y, weights=w)) ** 2


def poisson_deviances(y, rate):
    time, events = y.T
    ratio = np.divide(events, time * rate, out=np.ones(len(y)), where=events > 0)
    return 2 * (events * np.log(ratio) - events + time * rate)


class Rules:
    """A method's gain, label and loss, straight from their definitions."""

    def __init__(self, method, y, w, training=slice(None)):
        self.method, self.y, self.w = method, y, w
        if method == "poisson":
            self.prior = (1, np.divide(*w[training] @ y[training]))
        elif method != "anova":
            self.ranks = np.arange(y.max() + 1)
            self.distances = abs(self.ranks[:, None] - self.ranks)
            self.costs = self.distances > 0 if method == "class" else self.distances

    def shares(self, rows):
        return np.bincount(self.y[rows], self.w[rows], len(self.ranks)) / self.w[rows].sum()

    def impurity(self, rows):
        y, w = self.y[rows], self.w[rows]
        if self.method in ("anova", "poisson"):
            return (
                squares(y, w)
                if self.method == "anova"
                else w @ poisson_deviances(y, self.mean(rows))
            )
        p = self.shares(rows)
        by_method = {
            "class": p @ (1 - p),
            "ordinal": p.cumsum() @ (1 - p.cumsum()),
            "generalized_gini": p @ self.distances @ p,
        }
        return w.sum() * by_method[self.method]

    def gain(self, left, right):
        if self.method != "twoing":
            return self.impurity(np.r_[left, right]) - self.impurity(left) - self.impurity(right)
        a, b = self.w[left].sum(), self.w[right].sum()
        return 2 * a * b / (a + b) * max((self.shares(left) - self.shares(right)).cumsum() ** 2)

    def mean(self, rows):
        y, w = self.y[rows], self.w[rows]
        return (w @ y[:, 1]) / (w @ y[:, 0]) if y.ndim == 2 else np.average(y, weights=w)

    def label(self, rows):
        if self.method == "poisson":
            time, events = self.w[rows] @ self.y[rows]
            return (events + self.prior[0]) / (time + self.prior[1])
        return (
            self.mean(rows) if self.method == "anova" else np.argmin(self.shares(rows) @ self.costs)
        )

    def losses(self, rows, label):
        y = self.y[rows]
        if self.method == "poisson":
            return poisson_deviances(y, label)
        return (y - label) ** 2 if self.method == "anova" else self.costs[y, label]

    def risk(self, rows):
        return self.w[rows] @ self.losses(rows, self.label(rows))


class Split(NamedTuple):
    var: str
    count: int
    improve: float
    adj: float
    sides: np.ndarray  # of every row of the data: 0 left, 1 right, and NaN where it cannot say


@dataclass
class Node:
    rows: np.ndarray
    risk: float
    complexity: float
    primaries: list = field(default_factory=list)  # the split itself, and then its competitors
    surrogates: list = field(default_factory=list)
    sides: np.ndarray = None  # of every row of the data, by all of those; None at a leaf


def cuts_of(column, rows):
    """Each way to cut a number or an ordered factor: 0 low, 1 high, and NaN where it is missing."""
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    x = (column.cat.codes.where(column.notna()) if is_factor else column).to_numpy(float)
    values = np.unique(x[rows][~np.isnan(x[rows])])
    for cut in (values[1:] + values[:-1]) / 2:
        yield np.where(np.isnan(x), np.nan, x > cut if is_factor else x >= cut)


def sides_of_levels(column, lefts, present):
    return np.where(column.isin(present), ~column.isin(lefts), np.nan)


def partings(column, rows, rules):
    if not is_unordered(column):
        return cuts_of(column, rows)
    present = list(column.iloc[rows].dropna().unique())
    if rules.method in ("anova", "poisson"):
        present.sort(key=lambda level: rules.mean(rows[column.iloc[rows] == level]))
        subsets = [present[:size] for size in range(1, len(present))]
    else:
        subsets = [
            each for size in range(1, len(present)) for each in combinations(present[1:], size)
        ]
    return (sides_of_levels(column, subset, present) for subset in subsets)


def is_unordered(column):
    return isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered


def primaries(predictors, rows, rules, minbucket):
    """Each predictor's best split, best first."""
    found, unit = [], rules.risk(rows) if rules.method == "anova" else 1
    rows = rows[rules.w[rows] > 0]
    for name, column in predictors.items():
        best = Split(name, 0, 1e-9, 0, None)
        for sides in partings(column, rows, rules):
            left, right = rows[sides[rows] == 0], rows[sides[rows] == 1]
            if min(len(left), len(right)) >= minbucket:
                improve = rules.gain(left, right) / unit
                if improve * (1 - TIE) > best.improve:
                    sides = sides if rules.mean(left) < rules.mean(right) else 1 - sides
                    best = Split(name, len(left) + len(right), improve, 0, sides)
        found += [best] * (best.count > 0)
    return best_first(found)


def best_first(splits):
    """Among equals, the earlier predictor stays first."""
    return sorted(splits, key=lambda split: -float(f"{split.improve:.9e}"))


def surrogates(predictors, rows, w, primary):
    """Each predictor's best imitation of the primary's sides, best first."""
    found, counted = [], rows[~np.isnan(primary[rows]) & (w[rows] > 0)]
    total = w[counted].sum()
    majority = max(w[counted] @ (primary[counted] == side) for side in (0, 1))
    for name, column in predictors.items():
        both, options = counted[column.iloc[counted].notna()], []
        if is_unordered(column):
            leads = (
                pd.Series(w[both] * (1 - 2 * primary[both])).groupby(np.asarray(column)[both]).sum()
            )
            sides = sides_of_levels(column, leads.index[leads > 0], leads.index)
            if 2 <= (sides[both] == primary[both]).sum() <= len(both) - 2:
                options = [sides]
        else:
            cuts = [
                sides for sides in cuts_of(column, rows) if 2 <= sides[both].sum() <= len(both) - 2
            ]
            options = [each for sides in cuts for each in (sides, 1 - sides)]
        agreements = np.array([w[both] @ (sides[both] == primary[both]) for sides in options])
        if options and (most := max(agreements)) > majority + 1e-8:
            sides = options[np.argmax(agreements > most * (1 - TIE))]
            found.append(
                Split(name, 0, most / total, (most - majority) / (total - majority), sides)
            )
    return best_first(found)


def split_node(node, predictors, rules, minbucket):
    """Give a node its splits, if it has any, and send every row of the data by them."""
    node.primaries = primaries(predictors, node.rows, rules, minbucket)
    if not node.primaries:
        return
    rows, (name, *_, sides) = node.rows, node.primaries[0]
    heavier = float(np.argmax([rules.w[rows] @ (sides[rows] == side) for side in (0, 1)]))
    for split in surrogates(predictors.drop(columns=name), rows, rules.w, sides):
        is_routed = np.isnan(sides) & ~np.isnan(split.sides)
        node.surrogates.append(split._replace(count=is_routed[rows].sum()))
        sides = np.where(is_routed, split.sides, sides)
    node.sides = np.where(np.isnan(sides), heavier, sides)


def grow(predictors, rules, training, alpha, minsplit, minbucket):
    """The nodes of a tree by number, in preorder."""
    nodes = {}

    def visit(number, rows, bound):
        """Returns the subtree's risk and its number of splits."""
        risk = rules.risk(rows)
        node = nodes[number] = Node(rows, risk, alpha)
        if len(rows) >= minsplit and min(risk, bound) > alpha:
            split_node(node, predictors, rules, minbucket)
        if node.sides is None:
            return risk, 0
        left, right = 2 * number, 2 * number + 1
        below = {left: visit(left, rows[node.sides[rows] == 0], min(risk, bound) - alpha)}
        gain = max((risk - below[left][0]) / (below[left][1] + 1), risk - nodes[left].risk)
        below[right] = visit(right, rows[node.sides[rows] == 1], min(bound, gain) - alpha)
        for child in [*sorted((right, left), key=lambda child: nodes[child].complexity), None]:
            subtree_risk, splits = np.add(*below.values())
            node.complexity = (risk - subtree_risk) / (splits + 1)
            if child is None or node.complexity <= nodes[child].complexity:
                break
            below[child] = nodes[child].risk, 0
        if node.complexity <= alpha:
            nodes[number] = Node(rows, risk, node.complexity)
            return risk, 0
        return subtree_risk, splits + 1

    visit(1, training, rules.risk(training))
    kept = {1: nodes[1]}
    for number, node in nodes.items():
        parent = kept.get(number // 2)
        if parent and parent.sides is not None:
            kept[number], node.complexity = node, min(node.complexity, parent.complexity)
    return kept


def end_of(nodes, row, threshold):
    """The node where a row ends, in the tree pruned at a threshold."""
    number = 1
    while nodes[number].sides is not None and nodes[number].complexity > threshold:
        number = 2 * number + int(nodes[number].sides[row])
    return nodes[number]


def cp_table(predictors, rules, nodes, folds, cp, **control):
    """The table of a tree's subtrees, with their errors in a cross-validation."""
    everyone, root, w = nodes[1].rows, nodes[1].risk, rules.w
    inner = [node.complexity for node in nodes.values() if node.sides is not None]
    thresholds = np.array([*sorted(set(inner), reverse=True), cp * root])
    leaves = [{id(n): n for n in (end_of(nodes, r, at) for r in everyone)} for at in thresholds]
    points = np.r_[10 * thresholds[0], np.sqrt(thresholds[1:] * thresholds[:-1])]
    losses = np.zeros((len(points), len(everyone)))
    for fold in set(folds):
        training, share = everyone[folds != fold], w[folds != fold].sum() / w.sum()
        own_rules = Rules(rules.method, rules.y, w, training)
        tree = grow(predictors, own_rules, training, cp * root * share, **control)
        for row in everyone[folds == fold]:
            labels = [own_rules.label(end_of(tree, row, at * share).rows) for at in points]
            losses[:, row] = [own_rules.losses([row], label)[0] for label in labels]
    return pd.DataFrame(
        {
            "CP": thresholds / root,
            "nsplit": [len(each) - 1 for each in leaves],
            "rel error": [sum(node.risk for node in each.values()) / root for each in leaves],
            "xerror": losses @ w / root,
            "xstd": np.sqrt(losses**2 @ w - (losses @ w) ** 2 / w.sum()) / root,
        }
    )
