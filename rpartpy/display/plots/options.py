"""The arguments of the functions that draw, checked, and the names that `names=` gives."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import pandas as pd

from ...base.checks import brief, one_of, real_number, whole_number
from ...formula.terms import Source, bare_name_of, columns_of, name_of
from ...model.description import Description
from ..text.formatting import read_digits, shorten

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

Leaves: TypeAlias = Literal["box", "aligned", "panel"]
Orientation: TypeAlias = Literal["down", "right"]
Palette: TypeAlias = "str | Colormap | Sequence[Any] | Mapping[Any, Any] | None"

LONGEST_TEXT = 80  # in characters: of a name, or of a line that a method writes
_MAX_WIDTH = 400  # in inches
_MAX_FONT_SIZE = 100
_SURV_CALL = re.compile(r"Surv\((.*)\)", re.S)
_COMMA_BETWEEN_ARGUMENTS = re.compile(r",(?![^()]*\))")

_ONLY_FOR_TEXT = ("all", "splits", "pretty")
# What to do in place of the arguments of R's plot.rpart, text.rpart and rpart.plot.
_R_ARGUMENTS = {
    ("type",): "For type=4, pass fancy=True. For type=0, call text(fit, all=False) after plot.",
    ("extra",): "Probabilities and shares of rows are shown already. For counts, pass use_n=True.",
    ("nn",): "Pass node_numbers=True.",
    ("main", "sub", "caption"): "Pass title=.",
    ("cex", "tweak", "split_cex", "cex_main"): "Pass fontsize=, in points, or width=, in inches.",
    ("fallen_leaves",): 'Pass leaves="aligned".',
    ("box_palette", "box_col", "palettes", "col"): 'Pass palette=, such as "Blues" or "grey".',
    ("faclen",): "Pass minlength=.",
    ("varlen", "split_fun"): "Pass names=, a dict of what to call each column.",
    ("node_fun", "FUN"): 'Have the method\'s init return a "text" function.',
    ("snip",): "Pass max_depth=, or draw snip_rpart(fit, nodes).",
    ("roundint",): "Leave it out: whole numbers are always compared with whole numbers.",
    ("yesno",): "Leave it out: branches say yes and no already.",
    ("branch_type", "branch_lwd"): "Leave it out: a branch's width shows its share of the rows.",
    ("under", "xpd", "nspace", "minbranch"): "Leave it out: text is always given its space.",
}
_INSTEAD_OF = {name: advice for names, advice in _R_ARGUMENTS.items() for name in names}


@dataclass(frozen=True)
class Options:
    """Everything that decides a picture of a tree. `plot` and `text` say what each means."""

    uniform: bool = True
    branch: float = 1
    compress: bool = True
    margin: float = 0
    max_depth: int | None = None
    digits: int = 4
    minlength: int = 0
    splits: bool = True
    use_n: bool = False
    all: bool = True
    fancy: bool = False
    names: Mapping[str, str] | None = None
    node_numbers: bool = False
    leaves: Leaves = "box"
    palette: Palette = None
    width: float | None = None
    fontsize: float | None = None
    title: str | None = None
    orientation: Orientation | None = None

    def __post_init__(self) -> None:
        if real_number("branch", self.branch, 0) > 1:
            raise ValueError(f"branch must be from 0 to 1; got {self.branch}")
        real_number("margin", self.margin, 0)
        if self.max_depth is not None:
            whole_number("max_depth", self.max_depth)
        whole_number("minlength", self.minlength)
        read_digits(self.digits)
        one_of("leaves", self.leaves, ("box", "aligned", "panel"))
        if self.orientation is not None:
            one_of("orientation", self.orientation, ("down", "right"))
        check_figure_options(self.width, self.fontsize, self.title)


def check_figure_options(width: float | None, fontsize: float | None, title: str | None) -> None:
    if width is not None and not 0 < real_number("width", width) <= _MAX_WIDTH:
        raise ValueError(f"width must be in inches, above 0 and at most {_MAX_WIDTH}; got {width}")
    if fontsize is not None and not 1 <= real_number("fontsize", fontsize) <= _MAX_FONT_SIZE:
        raise ValueError(f"fontsize must be in points, from 1 to {_MAX_FONT_SIZE}; got {fontsize}")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text; got {brief(title)}")


def refuse_unknown_arguments(
    verb: str, arguments: Mapping[str, Any], known: Collection[str] = ()
) -> None:
    """Raise a TypeError that names each argument not in `known`, and what to do in its place.

    >>> refuse_unknown_arguments("plot", {"nn": True})
    Traceback (most recent call last):
    TypeError: plot has no argument 'nn'; got nn=True. Pass node_numbers=True.
    """
    lines = []
    for name, value in arguments.items():
        if name in known:
            continue
        line = f"{verb} has no argument {name!r}; got {name}={brief(value)}"
        if advice := _advise_on_argument(name):
            line += f". {advice}"
        lines.append(line)
    if lines and verb == "text":
        lines.append("text only relabels a picture. Its other options go to plot.")
    if lines:
        raise TypeError("\n".join(lines))


def _advise_on_argument(name: str) -> str | None:
    name = name.replace(".", "_")
    if name in _ONLY_FOR_TEXT:
        return f"Call text(fit, {name}=...) after plot."
    if name in {each.name for each in fields(Options)}:
        return f"Pass {name}=."
    return _INSTEAD_OF.get(name)


class PanelData(NamedTuple):
    """The `data` given to `plot` for its panels, and the fit's arguments that go with it."""

    data: Any = None
    arguments: Mapping[str, Any] = {}  # such as `weights` and `subset`


class DisplayNames:
    """What a picture calls the predictors and the response.

    `names` maps columns or terms to texts. It may be a whole code book: entries that the model
    lacks are ignored.

    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Mileage ~ log(Weight)", datasets.load("car.test.frame"))
    >>> DisplayNames(fit.description, {"Weight": "Weight, lb"}).predictor(0)
    'log(Weight, lb)'
    """

    def __init__(self, description: Description, names: Any) -> None:
        if not isinstance(names, Mapping | pd.Series | None):
            raise TypeError(f"names must be a dict from columns to texts; got {brief(names)}")
        self._formula = description.encoder.formula
        self._names = {} if names is None else {str(key): text for key, text in names.items()}
        for column, text in self._names.items():
            if not isinstance(text, str):
                raise TypeError(f"names[{column!r}] must be text; got {brief(text)}")
        if self._names:
            self._require_a_known_key()

    def _require_a_known_key(self) -> None:
        terms = (self._formula.response, *self._formula.predictors)
        known = [name for term in terms for name in (name_of(term), *columns_of(term))]
        if self._names.keys().isdisjoint(known):
            raise ValueError(
                f"names must have a key among the model's {brief(list(dict.fromkeys(known)))}; "
                f"got {brief(list(self._names))}"
            )

    def predictor(self, var: int) -> str:
        return self._of_term(self._formula.predictors[var])

    @property
    def response(self) -> str:
        return self._of_term(self._formula.response)

    @property
    def is_response_named(self) -> bool:
        """Whether `response` is a name, rather than a call such as Surv(time, status)."""
        term = self._formula.response
        return name_of(term) in self._names or bare_name_of(term) in columns_of(term)

    @property
    def time(self) -> str:
        """The title of a survival curve's axis, from the last time in Surv(..., time, status)."""
        call = _SURV_CALL.fullmatch(name_of(self._formula.response))
        arguments = _COMMA_BETWEEN_ARGUMENTS.split(call[1]) if call else []
        has_keywords = any("=" in each.replace("==", "") for each in arguments[:-1])
        if len(arguments) < 2 or has_keywords:
            return "Time"
        time = arguments[-2].strip()
        title = self._rename_columns(time, columns_of(self._formula.response))
        if title == time:
            title = "Time" if time == "time" else f"Time ({time})"
        return shorten(title, LONGEST_TEXT)

    def _of_term(self, term: Source) -> str:
        text = self._names.get(name_of(term))
        if text is None:
            text = self._rename_columns(bare_name_of(term), columns_of(term))
        return shorten(text, LONGEST_TEXT)

    def _rename_columns(self, text: str, columns: list[str]) -> str:
        """Replace each of these columns in a term's text by its name, if it was given one."""
        if text in self._names:
            return self._names[text]
        named = [column for column in columns if column in self._names]
        if not named:
            return text
        longest_first = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
        # A whole name, perhaps in backticks, that is not an attribute, a string or a function.
        pattern = rf"(?<![\w.'\"])`?({longest_first})`?(?![\w(])"
        return re.sub(pattern, lambda found: self._names[found[1]], text)
