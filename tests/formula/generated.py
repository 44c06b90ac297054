"""Expressions drawn at random from the whole language, and data with gaps to compute them on.

Each is well typed, and is valid R. Brackets are left out wherever R's precedence allows, so that
the reader's precedence is tried too.
"""

import random
from typing import NamedTuple

import numpy as np
import pandas as pd

ROWS = 24
LEVELS = {"g": ["red", "blue", "green", "unused"], "o": ["low", "mid", "high"], "s": list("abc")}


def make_data():
    """Ties, zeros and halves are common, since that is where two languages differ."""
    rng = np.random.default_rng(12)
    data = pd.DataFrame(
        {
            "x": rng.normal(0, 3, ROWS).round(2),
            "z": rng.integers(-6, 14, ROWS) / 4,
            "k": rng.integers(0, 5, ROWS).astype(float),
            "a.b": rng.integers(1, 2000, ROWS).astype(float),
            "b": pd.array(rng.random(ROWS) < 0.5, "boolean"),
            "s": rng.choice(LEVELS["s"], ROWS),
            "g": pd.Categorical(rng.choice(LEVELS["g"][:3], ROWS), LEVELS["g"]),
            "o": pd.Categorical(rng.choice(LEVELS["o"], ROWS), LEVELS["o"], ordered=True),
        }
    )
    return data.mask(rng.random(data.shape) < 0.12).assign(w=rng.gamma(2, 5, ROWS).round(1))


class Code(NamedTuple):
    text: str
    precedence: int = 99


# As R's help page on syntax lists them.
PRECEDENCE = {"|": 1, "&": 2, "!": 3, "+": 5, "-": 5, "*": 6, "/": 6, "%%": 7, "%/%": 7}
PRECEDENCE |= dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 4) | {"%in%": 7, "^": 10}
NEGATION = 9
MATHEMATICS = [
    "abs",
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "floor",
    "ceiling",
    "trunc",
    "sign",
    "sin",
    "cos",
    "tan",
]
STATISTICS = ["mean", "median", "sd", "var", "min", "max", "sum", "IQR"]


class Generator:
    """Each method but `constant` gives code that has a value for each row."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        choice = self.random.choice(choices)
        choice = choice() if callable(choice) else choice
        return choice if isinstance(choice, Code) else Code(choice)

    def word(self, *words):
        return self.random.choice(words)

    def call(self, name, *arguments):
        texts = [getattr(each, "text", each) for each in arguments if each]
        return Code(f"{name}({', '.join(texts)})")

    def bracketed(self, code, least):
        is_bare = code.precedence >= least and self.random.random() < 0.95
        return code.text if is_bare else f"({code.text})"

    def binary(self, left, sign, right):
        own = PRECEDENCE[sign]
        # ^ groups to the right, comparisons not at all, and the rest to the left.
        left = self.bracketed(left, own + (own in (4, 10)))
        is_signed = sign == "^" and right.precedence == NEGATION
        right = self.bracketed(right, NEGATION if is_signed else own + (sign != "^"))
        return Code(f"{left} {sign} {right}", own)

    def constant(self, depth):
        if depth > 0 and self.random.random() < 0.25:
            values, skip = self.number(depth - 1), "na.rm = TRUE"
            return self.pick(
                lambda: self.call(self.word(*STATISTICS), values, skip),
                lambda: self.call(self.word(*STATISTICS), self.word("w", "w", "w", "k")),
                lambda: self.call("quantile", values, self.word("0.25", "probs = .9"), skip),
            )
        if self.random.random() < 0.06:
            return self.pick("NA", "Inf", "TRUE", "FALSE", "pi", "0")
        return self.pick("1", "2", "3", "10", "0.5", ".1", "2L", "1e2", Code("-1", NEGATION))

    def operands(self, depth):
        other = self.number(depth) if self.random.random() < 0.45 else self.constant(depth)
        return self.random.sample([self.number(depth), other], 2)

    def number(self, depth):
        if depth <= 0:
            return self.pick("x", "z", "k", "w", "a.b", "`a.b`")
        depth -= 1

        def arithmetic():
            left, right = self.operands(depth)
            return self.binary(left, self.word("+", "-", "*", "/", "^", "%%", "%/%"), right)

        def number():
            return self.number(depth)

        return self.pick(
            *[arithmetic] * 8,
            number,
            lambda: Code("-" + self.bracketed(number(), NEGATION), NEGATION),
            lambda: self.binary(self.logical(depth), self.word("+", "*"), number()),
            *[lambda: self.call(self.word(*MATHEMATICS), number())] * 4,
            lambda: self.call("log", number(), self.word("2", "10", "base = 3")),
            lambda: self.call("round", number(), self.word("", "1", "digits = 2", "-1")),
            lambda: self.call(
                self.word("pmin", "pmax"), *self.operands(depth), self.word("", "na.rm = TRUE")
            ),
            lambda: self.call("ifelse", self.logical(depth), *self.operands(depth)),
            lambda: self.call(self.word("as.numeric", "as.integer"), self.factor(depth)),
            lambda: self.call("as.double", self.logical(depth)),
            lambda: self.call("as.numeric", self.call("as.integer", number())),
            lambda: self.call("as.numeric", self.call("as.character", self.word("k", "z"))),
            lambda: self.call("as.numeric", self.call("scale", self.word("x", "z", "w"))),
        )

    def logical(self, depth):
        if depth <= 0:
            return self.pick("b", "is.na(x)", Code("k > 1", 4), Code("s == 'a'", 4))
        depth -= 1

        def comparison():
            left, right = self.operands(depth)
            return self.binary(left, self.word("==", "!=", "<", "<=", ">", ">="), right)

        def connective():
            other = self.pick(*[lambda: self.logical(depth)] * 6, "k", "NA", "TRUE")
            left, right = self.random.sample([self.logical(depth), other], 2)
            return self.binary(left, self.word("&", "|"), right)

        def of_levels():
            name = self.word(*LEVELS)
            first, second = (repr(each) for each in self.random.sample(LEVELS[name], 2))
            signs = ["==", "!="] if name == "g" else ["==", "!=", "<", ">="]
            return self.pick(
                lambda: self.binary(Code(name), self.word(*signs), Code(first)),
                lambda: self.binary(Code(name), "%in%", self.call("c", first, second)),
                lambda: self.binary(self.text(depth), "==", Code(first)),
                lambda: self.binary(Code(name), "%in%", self.call("c", first, "NA")),
            )

        table = self.pick("1:3", "c(0, 2.5, 4)", "-1:2", "seq(0, 3, by = 0.5)", "c(1L, 3:4)")
        return self.pick(
            *[comparison, connective] * 3,
            *[of_levels] * 2,
            lambda: Code("!" + self.bracketed(self.logical(depth), 3), 3),
            lambda: self.binary(self.number(depth), "%in%", table),
            lambda: self.call("is.na", self.pick(self.number(depth), self.factor(depth))),
            lambda: self.call("xor", self.logical(depth), self.logical(depth)),
            lambda: self.call("ifelse", self.logical(depth), self.logical(depth), "FALSE"),
        )

    def text(self, depth):
        if depth <= 0:
            return Code("s")
        depth -= 1
        return self.pick(
            lambda: self.call("ifelse", self.logical(depth), "'low'", '"b"'),
            lambda: self.call("ifelse", self.logical(depth), self.text(depth), "no = NA"),
            lambda: self.call("as.character", self.factor(depth)),
            lambda: self.call("as.character", self.pick(self.logical(depth), "k", "z", "x")),
        )

    def factor(self, depth):
        if depth <= 0:
            return self.pick("g", "o", "factor(k)", "factor(s)")
        depth -= 1

        def cut():
            breaks = self.word(
                "c(-Inf, 0, 2, Inf)",
                "breaks = c(0, 1, 2, 1000)",
                "0:3",
                "c(10, -1, 0.25, 3)",
                "quantile(w, c(0, .3, .6, 1))",
                "seq(-3, 3, length.out = 4)",
                "3",
                "3",
            )
            options = [
                self.word("labels = c('a', 'b', 'c')", "labels = c('x', 'y', 'x')", "dig.lab = 5"),
                "right = FALSE",
                "include.lowest = TRUE",
                "ordered_result = T",
            ]
            chosen = self.random.sample(options, self.random.randrange(4))
            return self.call("cut", self.number(depth), breaks, *chosen)

        def discrete():
            return self.pick(self.logical(depth), self.text(depth), self.factor(depth), "k", "z")

        return self.pick(
            *[cut] * 4,
            lambda: self.call(self.word("factor", "as.factor"), discrete()),
            lambda: self.call(self.word("ordered", "as.ordered"), self.pick("k", "g", "o", "b")),
            lambda: self.call("factor", "k", "levels = 3:0", self.word("", "ordered = TRUE")),
            lambda: self.call("factor", "s", self.word("labels = 'L'", "lab = c('p', 'q', 'p')")),
            lambda: self.call("ordered", "s", "c('c', 'a')", self.word("", "labels = 1:2")),
            lambda: self.call("factor", self.logical(depth), "c(TRUE, FALSE)", "c('y', 'n')"),
            lambda: self.call("relevel", self.word("g", "factor(g)"), self.word("'blue'", "ref=3")),
            lambda: self.call("droplevels", self.factor(depth)),
            lambda: self.call("addNA", self.pick("g", "o", "k", "s"), self.word("", "ifany = T")),
            lambda: self.call(
                "interaction",
                self.pick("g", "k", "b", "s", self.logical(depth)),
                self.pick("o", "k", "b", "s"),
                self.word("", "", "b", "drop = TRUE", "sep = '_'"),
            ),
        )


def draw_expression(seed):
    generator = Generator(seed)
    kind = generator.word(*["number"] * 4, *["logical"] * 3, "factor", "factor", "text")
    return getattr(generator, kind)(generator.word(1, 2, 2, 3, 3)).text
