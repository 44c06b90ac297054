"""The arguments of `plot`, `text` and `post`, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from ...base.checks import brief, one_of, real_number, whole_number
from ..text.formatting import read_digits

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

Leaves: TypeAlias = Literal["box", "aligned", "panel"]
Orientation: TypeAlias = Literal["down", "right"]
Palette: TypeAlias = "str | Colormap | Sequence[Any] | Mapping[Any, Any] | None"

SMALLEST_FONT = 7  # in points, unless a smaller one is asked for
_WIDEST, _LARGEST_FONT = 400, 100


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
        whole_number("max_depth", 0 if self.max_depth is None else self.max_depth)
        whole_number("minlength", self.minlength)
        read_digits(self.digits)
        one_of("leaves", self.leaves, ("box", "aligned", "panel"))
        if self.orientation is not None:
            one_of("orientation", self.orientation, ("down", "right"))
        check_figure(self.width, self.fontsize, self.title)


class Rows(NamedTuple):
    """The `data` given to a verb, and the arguments of the fit that go with it."""

    data: Any = None
    arguments: Mapping[str, Any] = {}


def check_figure(width: float | None, fontsize: float | None, title: str | None) -> None:
    if width is not None and not 0 < real_number("width", width) <= _WIDEST:
        raise ValueError(f"width must be in inches, above 0 and at most {_WIDEST}; got {width}")
    if fontsize is not None and not 1 <= real_number("fontsize", fontsize) <= _LARGEST_FONT:
        raise ValueError(f"fontsize must be in points, from 1 to {_LARGEST_FONT}; got {fontsize}")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text; got {brief(title)}")
