"""The part of R's summary that describes each node."""

from collections.abc import Iterator

import numpy as np

from ...base import rformat
from ...engine.tree import LEFT, NONE
from ...model.fit import REASONS, Fit
from ...model.node_texts import node_texts
from .words import Phrases, moment_text

_WIDEST_ALIGNED_SPLIT = 24


def node_lines(fit: Fit, cp: float, digits: int, reasons: bool) -> Iterator[str]:
    nodes, splits = fit.tree.nodes, fit.tree.splits
    shown = np.flatnonzero((nodes["parent"] == NONE) | (nodes["complexity"][nodes["parent"]] > cp))
    shown = shown[np.argsort(nodes["number"][shown])]
    names, cuts = Phrases(fit, digits).name, _cut_texts(fit, digits)
    sizes, counts = nodes["n"].tolist(), splits["count"].tolist()
    improves = rformat.signif(splits["improve"].tolist(), digits)
    agrees, adjs = (np.round(splits[name], 3).tolist() for name in ("improve", "adj"))

    def listing(first: int, count: int) -> Iterator[tuple[int, str]]:
        texts = cuts[first : first + count]
        texts = rformat.justify(texts) if max(map(len, texts)) <= _WIDEST_ALIGNED_SPLIT else texts
        labels = rformat.justify([names(at) for at in range(first, first + count)])
        return enumerate((f"      {label} {text}" for label, text in zip(labels, texts)), first)

    fields = ["number", "n", "complexity", "left", "right", "reason"]
    fields += ["first_split", "ncompete", "first_surrogate", "nsurrogate"]
    texts = node_texts(fit, "summary", digits, rows=shown)
    for node, text in zip(zip(*(nodes[name][shown].tolist() for name in fields)), texts):
        number, n, complexity, left, right, reason, first, ncompete, surrogate, nsurrogate = node
        heading = f"\nNode number {number}: {n} observations"
        if left == NONE or complexity < cp:
            yield from (heading, f"{text} ")
            if reasons and left == NONE:
                yield f"  not split: {REASONS[reason]}"
            continue
        yield f"{heading},    complexity param={rformat.rounded_column([complexity], digits)[0]}"
        yield f"{text} "
        sons = f"left son={2 * number} ({sizes[left]} obs) "
        sons += f"right son={2 * number + 1} ({sizes[right]} obs)"
        rest = n - sizes[left] - sizes[right]
        yield f"  {sons}" + {0: "", 1: ", 1 observation remains"}.get(
            rest, f", {rest} observations remain"
        )
        yield "  Primary splits:"
        gains = rformat.column(improves[first : first + 1 + ncompete], max(digits, 7))
        for (at, start), gain in zip(listing(first, 1 + ncompete), gains):
            yield f"{start} improve={gain}, ({n - counts[at]} missing)"
        if nsurrogate:
            yield "  Surrogate splits:"
            columns = (
                rformat.column(values[surrogate : surrogate + nsurrogate])
                for values in (agrees, adjs)
            )
            for (at, start), agree, adj in zip(listing(surrogate, nsurrogate), *columns):
                yield f"{start} agree={agree}, adj={adj}, ({counts[at]} split)"


def _cut_texts(fit: Fit, digits: int) -> list[str]:
    splits, variables = fit.tree.splits, fit.description.encoder.variables
    texts, cuts = {}, {}
    for at, (var, cut) in enumerate(
        zip(splits["var"].tolist(), rformat.signif(splits["cut"].tolist(), digits))
    ):
        variable = variables[var]
        if variable.has_levels:
            marks = np.full(len(variable.levels), "-")
            for mark, codes in zip("LR", fit.level_sides(at)):
                marks[list(codes)] = mark
            texts[at] = f"splits as  {''.join(marks.tolist())},"
        elif variable.kind in ("date", "duration"):
            cuts[at] = moment_text(variable, splits["cut"][at])
        else:
            cuts[at] = rformat.number(cut, max(digits, 7))
    low_sides = splits["low_side"].tolist()
    for at, padded in zip(cuts, rformat.justify(list(cuts.values()))):
        texts[at] = f"< {padded} to the {'left, ' if low_sides[at] == LEFT else 'right,'}"
    return [texts[at] for at in range(len(splits))]
