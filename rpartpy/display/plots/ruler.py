"""Measuring and wrapping text, in points, before there is a figure to draw it on."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.textpath import text_to_path

Font = Literal["plain", "bold", "italic"]
FONTS: dict[Font, dict[str, Any]] = {
    "plain": {"weight": "normal", "style": "normal"},
    "bold": {"weight": "bold", "style": "normal"},
    "italic": {"weight": "normal", "style": "italic"},
}
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The settings that keep matplotlib from reading a user's dollar signs as mathematics."""

_LEAST_LINE = 1.22  # in ems
_HINTING = 1.05  # how much wider than its outlines text can be on a screen
_LONGEST_WORD = 17  # in ems; a longer one may be broken anywhere
# After a space that is not beside a sign, or within a name such as systolic_pressure.
_BREAK = re.compile(r"(?<=[^=<>≤≥≠] )(?![=≠])|(?<=[^\W\d]{3}[_./])(?=[^\W\d]{3})")


class Block(NamedTuple):
    """Lines of text, and the room that they take."""

    text: str = ""
    font: Font = "plain"
    width: float = 0
    height: float = 0


class _Metrics(dict[str, float]):
    """A font's line height, and the width of each character once it is met, in ems."""

    def __init__(self, font: FontProperties) -> None:
        self.font, self.ends = font, 0.0
        self.ends = self[""]
        figure = Figure(dpi=72)
        renderer = FigureCanvasAgg(figure).get_renderer()
        lines = figure.text(0, 0, "lp\nlp", font=font, size=100, **AS_TYPED)
        self.line = max(_LEAST_LINE, lines.get_window_extent(renderer).height / 200)

    def __missing__(self, letter: str) -> float:
        # Between bars, since the room beside a letter's ink counts too.
        width = text_to_path.get_text_width_height_descent(f"|{letter}|", self.font, False)[0]
        self[letter] = width - self.ends
        return self[letter]


_METRICS: dict[tuple[str, ...], _Metrics] = {}


def _metrics(font: Font) -> _Metrics:
    properties = FontProperties(size=1, **FONTS[font])
    key = (findfont(properties), *properties.get_family())
    if key not in _METRICS:
        _METRICS[key] = _Metrics(properties)
    return _METRICS[key]


class Ruler:
    """Measures the style's font at one size, `em`, at which a line is `line` high."""

    def __init__(self, em: float) -> None:
        self.em, self._fonts = em, {font: _metrics(font) for font in FONTS}
        self.line = em * max(each.line for each in self._fonts.values())

    def width(self, line: str, font: Font = "plain") -> float:
        return _HINTING * self.em * sum(map(self._fonts[font].__getitem__, line))

    def block(self, lines: Iterable[str], font: Font = "plain") -> Block:
        lines = [line for line in lines if line]
        width = max((self.width(line, font) for line in lines), default=0)
        return Block("\n".join(lines), font, width, self.line * len(lines))

    def join(self, blocks: Iterable[Block]) -> Block:
        """One beneath another."""
        return self.block(line for block in blocks for line in block.text.split("\n"))

    def wrap(
        self, phrases: Iterable[str], limit: float, font: Font = "plain", hang: str = ""
    ) -> Block:
        """Fill lines up to `limit`, breaking between phrases, or within one that is too long.

        Each line after the first begins with `hang`.
        """
        lines = [""]
        for piece in self._pieces(phrases, limit, font):
            if lines[-1] and self.width((lines[-1] + piece).rstrip(), font) > limit:
                lines.append(hang)
            lines[-1] += piece
        return self.block(map(str.rstrip, lines), font)

    def _pieces(self, phrases: Iterable[str], limit: float, font: Font) -> Iterator[str]:
        for phrase in phrases:
            is_short = self.width(phrase, font) <= limit
            for word in [f"{phrase} "] if is_short else _BREAK.split(f"{phrase} "):
                is_whole = self.width(word.rstrip(), font) <= max(limit, _LONGEST_WORD * self.em)
                yield from [word] if is_whole else word
