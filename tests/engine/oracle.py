"""The slow and obvious way to grow a tree: depth first, trying every split in full."""

from itertools import combinations

import numpy as np
import pandas as pd

TIE = 1e-10


def squares(y, w):
    return w @ (y - np.average(y, weights=w)) ** 2


def poisson_deviance(y, w, prior=(0, 0)):
    time, events = y.T
    expected = time * (w @ events + prior[0]) / (w @ time + prior[1])
    ratio = np.divide(events, expected, out=np.ones(len(y)), where=events > 0)
    return 2 * w @ (events * np.log(ratio) - events + expected)


class Rules:
    """A method's gain, risk and mean, straight from their definitions."""

    def __init__(self, method, y, w):
        self.method, self.y, self.w = method, y, w
        if method == "poisson":
            self.prior = (1, (w @ y[:, 0]) / (w @ y[:, 1]))
        elif method != "anova":
            self.ranks = np.arange(y.max() + 1)
            self.distances = abs(self.ranks[:, None] - self.ranks)

    def shares(self, rows):
        return np.bincount(self.y[rows], self.w[rows], len(self.ranks)) / self.w[rows].sum()

    def impurity(self, rows):
        y, w = self.y[rows], self.w[rows]
        if self.method in ("anova", "poisson"):
            return squares(y, w) if self.method == "anova" else poisson_deviance(y, w)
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

    def risk(self, rows):
        if self.method in ("anova", "poisson"):
            y, w = self.y[rows], self.w[rows]
            return squares(y, w) if self.method == "anova" else poisson_deviance(y, w, self.prior)
        losses = self.distances > 0 if self.method == "class" else self.distances
        return self.w[rows].sum() * min(self.shares(rows) @ losses)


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


def best_split(predictors, rows, rules, minbucket):
    best, rows = (1e-9, None, None), rows[rules.w[rows] > 0]
    for name, column in predictors.items():
        for sides in partings(column, rows, rules):
            left, right = rows[sides[rows] == 0], rows[sides[rows] == 1]
            if min(len(left), len(right)) >= minbucket:
                gain = rules.gain(left, right)
                if gain * (1 - TIE) > best[0]:
                    best = gain, name, sides if rules.mean(left) < rules.mean(right) else 1 - sides
    return best


def surrogates(predictors, rows, w, primary):
    """The sides that each useful surrogate would choose, best first."""
    found, counted = [], rows[~np.isnan(primary[rows]) & (w[rows] > 0)]
    majority = max(w[counted] @ (primary[counted] == side) for side in (0, 1))
    for _, column in predictors.items():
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
        agreements = np.round([w[both] @ (sides[both] == primary[both]) for sides in options], 9)
        if options and max(agreements) > majority + 1e-8:
            found.append((max(agreements), options[np.argmax(agreements)]))
    return [sides for _, sides in sorted(found, key=lambda each: -each[0])]


def grow(predictors, rules, cp, minsplit, minbucket):
    """A frame of var, n, dev and complexity, by node number."""
    everyone, nodes = np.arange(len(predictors)), {}
    alpha = cp * rules.risk(everyone)

    def visit(number, rows, bound):
        """Returns the subtree's risk and its number of splits."""
        risk = rules.risk(rows)
        node = nodes[number] = {"var": "<leaf>", "n": len(rows), "dev": risk, "complexity": alpha}
        if len(rows) < minsplit or min(risk, bound) <= alpha:
            return risk, 0
        _, name, sides = best_split(predictors, rows, rules, minbucket)
        if name is None:
            return risk, 0
        heavier = float(np.argmax([rules.w[rows] @ (sides[rows] == side) for side in (0, 1)]))
        for other in [*surrogates(predictors.drop(columns=name), rows, rules.w, sides), heavier]:
            sides = np.where(np.isnan(sides), other, sides)
        left, right = 2 * number, 2 * number + 1
        below = {left: visit(left, rows[sides[rows] == 0], min(risk, bound) - alpha)}
        gain = max((risk - below[left][0]) / (below[left][1] + 1), risk - nodes[left]["dev"])
        below[right] = visit(right, rows[sides[rows] == 1], min(bound, gain) - alpha)
        for child in [*sorted((right, left), key=lambda child: nodes[child]["complexity"]), None]:
            subtree_risk, splits = np.add(*below.values())
            node["complexity"] = (risk - subtree_risk) / (splits + 1)
            if child is None or node["complexity"] <= nodes[child]["complexity"]:
                break
            below[child] = nodes[child]["dev"], 0
        if node["complexity"] <= alpha:
            return risk, 0
        node["var"] = name
        return subtree_risk, splits + 1

    visit(1, everyone, rules.risk(everyone))
    kept = {1: nodes[1]}
    for number, node in nodes.items():
        parent = kept.get(number // 2)
        if parent and parent["var"] != "<leaf>":
            kept[number] = node | {"complexity": min(node["complexity"], parent["complexity"])}
    frame = pd.DataFrame.from_dict(kept, "index")
    return frame.assign(complexity=frame.complexity / nodes[1]["dev"])
