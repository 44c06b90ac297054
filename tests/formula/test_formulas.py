import pickle

import numpy as np
import pandas as pd
import pytest

from rpartpy import load, rpart
from rpartpy.formula.design import build_design

DATA = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4],
        "x": [1, 2, 4, np.nan],
        "n": [3, -1, 0, 2],
        "a.b": [5, 6, 7, 8],
        "class": list("uvuv"),
        "größe": [1, 1, 2, 2],
        "two words": [True, False, True, False],
        "log": [1, 10, 100, 1000],
    }
)
NA = np.nan


def names(formula, data=DATA):
    return build_design(formula, data, {}).encoder.names


@pytest.mark.parametrize(
    ("right", "wanted"),
    [
        (".", ["x", "n", "a.b", "class", "größe", "two words", "log"]),
        (". - x - `two words` - (log + class)", ["n", "a.b", "größe"]),
        ("n + . - a.b - größe - log - Q('two words')", ["n", "x", "class"]),
        ("n + x + n + `x` + y - 1", ["n", "x"]),
        ("x - x + n + x", ["n", "x"]),
        ("log(x) + log( x ) + offset(n)\n + I(x^2)", ["log(x)", "I(x^2)"]),
    ],
)
def test_which_terms_are_left(right, wanted):
    assert names(f"y ~ {right}") == wanted


def test_a_dot_leaves_out_what_the_left_side_uses():
    assert names("cbind(log(y + 1), a.b) ~ .")[:3] == ["x", "n", "class"]


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("I(n + x^2)", [4, 3, 16, NA]),
        ("I(-n^2)", [-9, -1, 0, -4]),
        ("I(n^-1)", [1 / 3, -1, np.inf, 0.5]),
        ("I(x > 1)", [0, 1, 1, NA]),
        ("I(log(n) > 0)", [1, NA, 0, 1]),
        ("I((x > 1) & (n > -1))", [0, 0, 1, NA]),
        ("I((x > 1) + (n > -1))", [1, 1, 2, NA]),
        ("I(class == 'u')", [1, 0, 1, 0]),
        ("I(`two words` | (n == 2))", [1, 0, 1, 1]),
        ("is.na(x)", [0, 0, 0, 1]),
        ("log(log, 10)", [0, 1, 2, 3]),
        ("sqrt(abs(n)^2)", [3, 1, 0, 2]),
        ("exp(0 * a.b)", [1, 1, 1, 1]),
        ("center(x)", [-4 / 3, -1 / 3, 5 / 3, NA]),
        ("factor(n)", [3, 0, 1, 2]),
        ("C(x)", [0, 1, 2, NA]),
        ("as.factor(x > 1)", [0, 1, 1, NA]),
        ("ordered(class, levels=['v', 'u'])", [1, 0, 1, 0]),
        ("ordered(n, levels = c(3, 2, -1))", [0, 2, NA, 1]),
        ("I(x - x.mean())", [-4 / 3, -1 / 3, 5 / 3, NA]),
    ],
)
def test_what_a_term_computes(term, wanted):
    np.testing.assert_allclose(build_design(f"y ~ {term}", DATA, {}).x[0], wanted)


def test_the_callers_functions_and_constants():
    def filled(values, using):
        return values.fillna(using)

    def scale(values):
        return 10 * values

    cutoff = 3  # noqa: F841
    fit = rpart("y ~ filled(x, cutoff) + scale(n) + np.tanh(n)", DATA)
    np.testing.assert_allclose(fit.training.x, [[1, 2, 4, 3], [30, -10, 0, 20], np.tanh(DATA.n)])


@pytest.mark.parametrize(
    ("right", "fault", "message"),
    [
        ("x * n", "*", "interaction"),
        ("x:n", ":", "interaction"),
        ("(x + n)^2", "^", "interaction"),
        ("x %in% n", "%in%", "interaction"),
        ("I(x %*% n)", "%*%", "not supported"),
        ("I(x > 1 && n > 1)", "&&", "write &"),
        ("poly(x, 2)", "poly", "write the column alone"),
        ("C(x, Treatment(1))", "Treatment", "needs no contrasts"),
        ("splines::ns(x)", "::", "without its package"),
        (". - log(x)", "log(x)", "removes nothing.*write - x"),
        ("cut(x, 3, lowest = TRUE)", "cut(x, 3, lowest = TRUE)", "no argument lowest.*breaks"),
        ("cut(x)", "cut(x)", "needs its argument breaks"),
        ("sqrt(x, 2)", "sqrt(x, 2)", "too many"),
        ("I(x = 1 n)", "n", "cannot stand here"),
        ("I(x<-1)", "<-", "not supported"),
        ("I(x[1])", "[", "indexing"),
        ("log(x$n)", "$", "name the column alone"),
        ("x > 2", ">", r"I\(...\)"),
        ("x + typo", "typo", "'typo'"),
        (". - a.c", "a.c", "Did you mean 'a.b'"),
        ("log(typo)", "typo", "'typo'"),
        ("lg(x)", "lg", "no function 'lg'"),
        ("winsorize(x)", "winsorize", "Define one in Python"),
        ("log(x", "(", "never closed"),
        ("x +", "+", "must follow"),
    ],
)
def test_a_caret_marks_what_is_refused(right, fault, message):
    with pytest.raises(ValueError, match=message) as caught:
        rpart(f"y ~ {right}", DATA)
    *_, line, carets = str(caught.value).splitlines()
    assert line[carets.index("^") : len(carets)] == fault


@pytest.mark.parametrize(
    "formula", ["y", "~ x", "y ~", "y ~ x ~ n", "y ~ 1", "y ~ x - x", "y ~ I(2)", "y ~ cbind(x, n)"]
)
def test_a_formula_needs_a_response_and_predictors(formula):
    with pytest.raises(ValueError, match="formula"):
        rpart(formula, DATA)


def test_a_vector_outside_the_data_is_refused():
    outside = np.arange(4)  # noqa: F841
    with pytest.raises(ValueError, match="must be a column of data"):
        rpart("y ~ I(x + outside)", DATA)


def test_names_and_values_are_never_code():
    name = "__import__('sys').exit()"
    data = pd.DataFrame({"y": range(40), name: [name, "1/0"] * 20, "a`b": range(40), 7: range(40)})
    assert names("y ~ .", data) == [name, "a`b", "7"]
    assert names(f"y ~ factor(`{name}`) + log(`a\\`b`) + `7`", data)[2] == "7"


def test_twenty_thousand_terms():
    data = pd.DataFrame(np.random.default_rng(0).random((25, 20_001))).add_prefix("v")
    spelt = rpart("v0 ~ " + " + ".join(data.columns[1:]), data, xval=0)
    assert str(spelt) == str(rpart("v0 ~ .", data, xval=0))


def test_limits_on_one_term():
    assert len(names("y ~ I(" + " + ".join(["x"] * 498) + ")")) == 1
    with pytest.raises(ValueError, match="at most 1000"):
        names("y ~ I(" + " + ".join(["x"] * 600) + ")")
    with pytest.raises(ValueError, match="at most 30 deep"):
        names("y ~ " + "abs(" * 31 + "x" + ")" * 31)


def test_offsets(stagec):
    by_offset = rpart("pgstat ~ age + g2 + offset(log(pgtime))", stagec, method="poisson")
    assert str(by_offset) == str(rpart("cbind(pgtime, pgstat) ~ age + g2", stagec))
    assert str(rpart("age ~ g2 + offset(grade)", stagec)) == str(rpart("age - grade ~ g2", stagec))
    with pytest.raises(ValueError, match="no offset"):
        rpart("ploidy ~ g2 + offset(age)", stagec)


@pytest.mark.parametrize("status", ["pgstat + 1", "pgstat == 1"])
def test_surv_takes_rs_codings(stagec, status):
    assert str(rpart(f"Surv(pgtime, {status}) ~ g2", stagec)) == str(
        rpart("Surv(pgtime, pgstat) ~ g2", stagec)
    )


def test_a_centre_is_that_of_the_training_rows(iris):
    fit = rpart("Species ~ I(center(Petal.Length)^2)", iris)
    pd.testing.assert_frame_equal(fit.predict(iris.tail(3)), fit.predict().tail(3))


def test_a_date_is_not_rounded():
    dated = {"y": [1.0, 2.0], "day": pd.to_datetime(["2024-01-01", "2024-06-01"])}
    with pytest.raises((TypeError, ValueError), match="expected numbers; got datetime"):
        rpart("y ~ round(day)", dated)


def test_a_faulty_call_is_not_hidden_by_missing_values():
    frame = {"y": [1.0, 2.0, 4.0], "x": [1.0, 2.0, 3.0]}
    with pytest.raises(TypeError, match="cannot be computed"):
        rpart("y ~ x + I(factor(x, 'u') > scale(x, y))", frame)


def test_a_term_of_an_empty_column_survives_a_pickle():
    frame = {"y": [1.0, 2.0, 4.0], "x": [1.0, 2.0, 3.0], "empty": np.nan}
    fit = rpart("y ~ x + I((empty > 'a') * center(x))", frame)
    assert pickle.loads(pickle.dumps(fit)).predict(frame).equals(fit.predict(frame))


@pytest.mark.parametrize("term", ["c(x, cbind(x, y))", "I(np)"])
def test_what_is_no_column_is_refused(term):
    with pytest.raises(ValueError, match="give a value for each of the 3 rows"):
        rpart(f"y ~ {term}", {"y": [1.0, 2.0, 4.0], "x": [1.0, 2.0, 3.0]})


def test_the_algebra_is_that_of_ordered_sets():
    columns, random = list("abcdef"), np.random.default_rng(0)
    data = pd.DataFrame(dict.fromkeys(["y", *columns], (1.0, 2.0)))

    def draw(depth):
        """A sum as text, and the terms that it leaves."""
        text, left = "", []
        for _ in range(random.integers(1, 6)):
            name = random.choice([*columns, ".", "(" if depth else "a"])
            part, terms = draw(depth - 1) if name == "(" else (name, [name])
            part, terms = f"({part})" if name == "(" else part, columns if name == "." else terms
            if random.random() < 0.65:
                text, left = f"{text} + {part}", list(dict.fromkeys(left + terms))
            else:
                text, left = f"{text} - {part}", [each for each in left if each not in terms]
        return text, left

    for text, left in (draw(3) for _ in range(300)):
        if left:
            assert names(f"y ~ {text}", data) == left, text


def test_long_removals_and_many_computed_terms():
    data = pd.DataFrame(np.ones((2, 20_001))).add_prefix("v")
    odd, even = list(data.columns[1::2]), list(data.columns[2::2])
    assert names(f"v0 ~ . - {' - '.join(odd)}", data) == even
    assert names(f"v0 ~ . - ({' + '.join(odd)})", data) == even
    assert len(names("v0 ~ " + " + ".join(f"log({name})" for name in odd[:2000]), data)) == 2000
    assert names("v0 ~ " + " + ".join(f"{a} - {b}" for a, b in zip(odd, even)), data) == odd
    assert names("v0 ~ " + " + ".join(f"({a} - {b})" for a, b in zip(odd, even)), data) == odd


def test_terms_keep_their_order_through_many_changes_of_sign():
    data = pd.DataFrame(np.ones((2, 301))).add_prefix("v")
    rng, text, left = np.random.default_rng(0), "v0 ~ v1", ["v1"]
    for name, sign in zip(rng.choice(data.columns[1:], 2000), rng.choice(["+", "-"], 2000)):
        text += f" {sign} {name}"
        if sign == "+" and name not in left:
            left.append(name)
        elif sign == "-" and name in left:
            left.remove(name)
    assert names(text, data) == left


def test_a_formula_may_have_comments():
    data = pd.DataFrame(np.ones((2, 4)), columns=["y", "a", "b", "#"])
    assert names("y ~ a +  # not b (yet\n `#`", data) == ["a", "#"]


def test_a_long_sum_survives_a_file_and_a_pickle(tmp_path):
    data = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40.0)})
    fit = rpart("y ~ I(" + " + ".join(["x"] * 498) + ")", data)
    fit.save(tmp_path / "model.json")
    encoder = pickle.loads(pickle.dumps(fit.description.encoder))
    assert encoder.names == fit.description.encoder.names
    for restored in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert restored.predict(data).equals(fit.predict())


def test_a_formula_is_read_afresh_when_the_caller_defines_its_names():
    before = build_design("y ~ sqrt(x)", DATA, {}).x[0, 2]
    assert (before, build_design("y ~ sqrt(x)", DATA, {"sqrt": lambda x: -x}).x[0, 2]) == (2, -4)


PEOPLE = pd.DataFrame(
    {
        "y": np.arange(60.0),
        "x": np.arange(60) % 7,
        "Name": [f"Person {chr(65 + at % 26)}{at}" for at in range(60)],
        "ticket no": [f"T-{at % 31}X" for at in range(60)],
        "town": [f"Town {at % 30}X" for at in range(60)],
    }
)


def test_a_dot_leaves_out_identifiers():
    with pytest.warns(UserWarning, match=r"'Name', 'ticket no'.*write '\. \+ Name'") as caught:
        encoder = build_design("y ~ .", PEOPLE, {}).encoder
    assert len(caught) == 1 and caught[0].filename == __file__
    assert encoder.names == ["x", "town"]


@pytest.mark.filterwarnings("error")
def test_an_identifier_that_is_named_or_declared_is_no_news():
    assert names("y ~ . + Name - `ticket no`", PEOPLE) == ["x", "Name", "town"]
    declared = PEOPLE.astype({"Name": "category", "ticket no": "category"})
    assert len(names("y ~ .", declared)) == len(names("y ~ .", PEOPLE.head(20))) == 4


def test_misread_numbers_are_not_taken_for_identifiers():
    with pytest.raises(ValueError, match="holds numbers"):
        names("y ~ .", PEOPLE.assign(price=[f"{at},5" for at in range(60)]))
    with pytest.raises(ValueError, match=r"at least one predictor.*'Name'"):
        names("y ~ .", PEOPLE[["y", "Name"]])


def test_a_dot_leaves_out_reserved_columns_unless_they_are_named():
    encoder = build_design("y ~ . + n", DATA[["y", "x", "n", "log"]], {}, ["x", "n"]).encoder
    assert encoder.names == ["log", "n"]


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e-20)])
def test_reading_other_rows_is_found_at_any_scale(shift, scale):
    def centred(x):
        return shift + (x - x.mean()) * scale

    def moved(x):
        return shift + x * scale

    data = pd.DataFrame({"x": np.arange(60.0), "y": np.arange(60) // 30})
    assert rpart("y ~ moved(x)", data).predict(data.tail(3)).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="centred"):
        rpart("y ~ centred(x)", data).predict(data.tail(3))
