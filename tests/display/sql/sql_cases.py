"""Seeded tables with every kind of column, and seeded terms over the functions that SQL has."""

import numpy as np
import pandas as pd

IN_FULL = {"cp": 0, "minsplit": 2, "minbucket": 1, "xval": 0}
SPECIALS = [
    0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -3.0,
    0.1,
    0.15,
    2.5,
    8.0,
    1000.0,
    -800.0,
    1e200,
    1e-200,
]
TOWNS = ["Aston", "aston", "New York", "Caf\u00e9", "Vi\u1ec7t", "O'Neil", "a\\b", "3", "St. Ives"]
MISTYPED = [
    *(" Aston", "aston\t", "New  York", "New\xa0York ", "\u3000Cafe\u0301", "Vi\u00ea\u0323t"),
    *("Vie\u0323\u0302t", "3.0", "03", "ASTON", "Cafe", "NewYork", "a\\\\b", "", "St.\r\nIves"),
]
SIZES = ["small", "medium", "large", "x large"]
START = pd.Timestamp("2024-03-30 22:00")


def table(seed, rows=150, has_infinity=True, is_tidy=True):
    random = np.random.default_rng(seed)

    def pick(values):
        return np.array(values, object)[random.integers(len(values), size=rows)]

    def times(unit, most):
        return START + pd.to_timedelta(random.integers(most, size=rows), unit)

    specials = SPECIALS + [np.inf, -np.inf] * has_infinity
    towns = TOWNS + MISTYPED * (not is_tidy)
    columns = {
        "a": pick(specials).astype(float),
        "b": pick(specials).astype(float),
        "x": random.normal(size=rows).round(2) + 0.0,
        "single": pick([0.1, 0.2, 0.3, 0.5, 16777217]).astype(np.float32),
        "count": pd.array(random.integers(-3, 9, rows), "Int64"),
        "long": pd.array(2**60 + random.integers(4, size=rows), "Int64"),
        "longer": pd.array(2**60 + random.integers(4, size=rows), "Int64"),
        "flag": pd.array(random.random(rows) < 0.5, "boolean"),
        "town": pick(towns),
        "numeral": pick(
            ["1", " 2.50", "-3e2", ".5", "+4.", "-Inf", "NaN", "3x", "1_0", "", "0x10"]
        ),
        "other": pick(towns),
        "kind": pd.Categorical(pick(towns)),
        "grade": pd.Categorical(pick([1, 2, 5, 10]).astype(int)),
        "truth": pd.Categorical(random.random(rows) < 0.5),
        "size": pd.Categorical(pick(SIZES), SIZES, ordered=True),
        "day": times("D", 12).normalize(),
        "hour": times("h", 12),
        "micro": times("us", 12),
        "zoned": times("min", 400).tz_localize("UTC").tz_convert("Europe/Paris"),
        "wait": times("ms", 10**9) - START,
    }
    frame = pd.DataFrame(columns).astype({"hour": "datetime64[s]"})
    return frame.mask(random.random(frame.shape) < 0.12).assign(y=random.normal(size=rows))


def tables(database, seed):
    """Tidy training rows, and new rows that hold those too, with mistyped text among the rest."""
    training = table(seed, 120, database.has_infinity)
    others = table(seed + 1, 120, database.has_infinity, is_tidy=False)
    new = pd.concat([training.astype({"kind": object}), others], ignore_index=True)
    return training, new.astype({"kind": "category"})


def predictors(database):
    """A column of each kind that the database's dialect can split on."""
    left_out = ["y", "long", "longer", "numeral"]
    if not database.has_intervals:
        left_out.append("wait")
    if database.dialect is None:
        left_out.append("zoned")
    return table(0).columns.drop(left_out)


_GRAMMAR = {
    "number": (
        ["a", "b", "a", "b", "x", "single", "count"],
        [
            *(f"({{number}} {sign} {{operand}})" for sign in ("+", "-", "*", "/", "%%", "%/%")),
            *(f"({{constant}} {sign} {{number}})" for sign in ("-", "/", "%%")),
            *(f"{name}({{number}})" for name in ("abs", "sqrt", "floor", "ceiling", "trunc")),
            *(f"{name}({{number}})" for name in ("sign", "round", "as.integer", "I")),
            "(-{number})",
            "({number}^2)",
            "round({number}, 1)",
            "round({number}, -1)",
            "pmin({number}, {operand})",
            "pmax({number}, {operand}, {number}, na.rm = TRUE)",
            "ifelse({truth}, {operand}, {number})",
            "({truth} + {truth})",
            "({number} - mean(x, na.rm = TRUE))",
            "({number} * scale(x))",
            "as.numeric({factor})",
            "cut({number}, c(-1, 0, 0.5, 8), labels = FALSE)",
            "as.numeric({date})",
            "as.numeric(numeral)",
            "as.numeric(as.character(grade))",
            'as.numeric(hour - day, units = "hours")',
        ],
    ),
    "truth": (
        ["flag", "(x > 0)", "(single > 0.1)", "(town == 'Aston')", "(size >= 'medium')"],
        [
            *(f"({{number}} {sign} {{operand}})" for sign in ("<", "<=", ">", ">=", "==", "!=")),
            *(f"({{date}} {sign} '2024-03-31')" for sign in ("<", "<=", ">", ">=", "==", "!=")),
            "({truth} & {truth})",
            "({truth} | {truth})",
            "({number} & {truth})",
            "xor({truth}, {truth})",
            "(!{truth})",
            "is.na({number})",
            "is.na({factor})",
            "is.na({truth})",
            "({number} %in% c(0, 0.5, 2, Inf))",
            "({number} %in% c(1, NA))",
            "({text} %in% c('New York', 'Caf\u00e9', 'low', NA))",
            "({text} != 'a\\\\b')",
            "('Vi\u1ec7t' == {text})",
            "(town < 'St')",
            "(grade == 5)",
            f"(long == {2**60 + 1})",
            "(hour > day)",
            "(long < longer)",
        ],
    ),
    "date": (["day", "hour"], ["pmax(day, hour)", "ifelse({truth}, day, hour)", "as.Date(hour)"]),
    "text": (
        ["town", "other"],
        [
            "as.character({factor})",
            "as.character({truth})",
            "as.character({number})",
            "ifelse({truth}, 'low', 'high')",
            "ifelse({truth}, {text}, 'Aston')",
            "ifelse({truth}, NA, {text})",
        ],
    ),
    "factor": (
        ["kind", "size", "grade", "truth", "factor(count)", "factor(long)", "factor(day)"],
        [
            "factor({text})",
            "factor({truth})",
            "factor({number})",
            "factor({text}, levels = c('Aston', 'low', '3'), labels = c('p', 'q', 'p'))",
            "ordered({number}, levels = c(2, 0, 1))",
            "relevel(kind, 'Aston')",
            "addNA({factor})",
            "interaction(kind, size)",
            "interaction(flag, count, size, sep = '-')",
            "interaction({truth}, cut(x, 3))",
            "cut({number}, c(-Inf, -1, 0.1, 2, Inf))",
            "cut({number}, c(-1, 0, 1, 8), include.lowest = TRUE)",
            "cut({number}, c(-1, 0, 1, 8), right = FALSE, include.lowest = TRUE)",
            "cut({number}, c(0, 1, 2, 8), right = FALSE, ordered_result = TRUE)",
        ],
    ),
    "constant": (["2", "0.3", "-1", "0", "1e150", "Inf"], []),
}


def term(random, depth, kind=None):
    """It uses only operations that IEEE 754 rounds exactly, so no last digit can excuse a fault."""
    kind = kind or random.choice(["number", "number", "truth", "factor"])
    kind = random.choice(["number", "constant"]) if kind == "operand" else kind
    leaves, forms = _GRAMMAR[kind]
    first, *rest = str(random.choice(forms if depth and forms else leaves)).split("{")
    for part in rest:
        wanted, text = part.split("}")
        first += term(random, random.integers(depth), wanted) + text
    return first
