"""Measuring and wrapping text, in points, before there is a figure to draw it on."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.textpath import text_to_path

Face = Literal["plain", "bold", "italic"]
FACES: dict[Face, dict[str, Any]] = {
    "plain": {"weight": "normal", "style": "normal"},
    "bold": {"weight": "bold", "style": "normal"},
    "italic": {"weight": "normal", "style": "italic"},
}
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The settings that keep matplotlib from reading a user's dollar signs as mathematics."""

_LEAST_LINE_HEIGHT = 1.22  # in ems
_LONGEST_WORD = 17  # in ems; a longer one may be broken anywhere
_HINTING = 1.05  # how much wider than its outlines text can be on a screen
# After a space that is not beside a sign, or within a name such as systolic_pressure.
_LINE_BREAK = re.compile(r"(?<=[^=<>≤≥≠] )(?![=≠])|(?<=[^\W\d]{3}[_./])(?=[^\W\d]{3})")


class TextBlock(NamedTuple):
    """Lines of text, joined by newlines, and their size."""

    text: str = ""
    face: Face = "plain"
    width: float = 0
    height: float = 0


class Font:
    """The font of matplotlib's style in force, at a size of `em` points.

    >>> font = Font(9)
    >>> font.wrap(["Petal.Length", "< 2.45"], max_width=70).text.splitlines()
    ['Petal.Length', '< 2.45']
    """

    def __init__(self, em: float) -> None:
        self.em = em
        self._metrics = {face: _metrics_of(face) for face in FACES}
        self.line_height = em * max(each.line_height for each in self._metrics.values())

    def width(self, line: str, face: Face = "plain") -> float:
        return _HINTING * self.em * sum(map(self._metrics[face].width, line))

    def measure(self, lines: Iterable[str], face: Face = "plain") -> TextBlock:
        """Make a block of these lines as they are, leaving out the empty ones."""
        lines = [line for line in lines if line]
        width = max((self.width(line, face) for line in lines), default=0)
        return TextBlock("\n".join(lines), face, width, self.line_height * len(lines))

    def join(self, blocks: Iterable[TextBlock]) -> TextBlock:
        """Make one plain block of several, each beneath the last."""
        return self.measure(line for block in blocks for line in block.text.split("\n"))

    def wrap(
        self, phrases: Iterable[str], max_width: float, face: Face = "plain", indent: str = ""
    ) -> TextBlock:
        """Fill lines up to `max_width`, breaking between phrases, or within one that is too long.

        Each line after the first begins with `indent`. A word may overrun a narrow `max_width`.
        """
        lines = [""]
        for piece in self._unbreakable_pieces(phrases, max_width, face):
            longer = (lines[-1] + piece).rstrip()
            if lines[-1] and self.width(longer, face) > max_width:
                lines.append(indent)
            lines[-1] += piece
        return self.measure(map(str.rstrip, lines), face)

    def _unbreakable_pieces(
        self, phrases: Iterable[str], max_width: float, face: Face
    ) -> Iterator[str]:
        """Yield each phrase that fits on a line, or else its words, or else their letters."""
        longest_word = max(max_width, _LONGEST_WORD * self.em)
        for phrase in phrases:
            if self.width(phrase, face) <= max_width:
                yield f"{phrase} "
                continue
            for word in _LINE_BREAK.split(f"{phrase} "):
                if self.width(word.rstrip(), face) <= longest_word:
                    yield word
                else:
                    yield from word


class _Metrics:
    """The line height and the characters' widths of one face of a font, in ems.

    Adding up remembered widths is far quicker than having matplotlib measure each text, and a
    tree's texts are measured many times in the search for a size that fits.
    """

    def __init__(self, properties: FontProperties) -> None:
        self._properties = properties
        self._widths: dict[str, float] = {}
        figure = Figure(dpi=72)
        renderer = FigureCanvasAgg(figure).get_renderer()
        two_lines = figure.text(0, 0, "lp\nlp", font=properties, size=100, **LITERAL_TEXT)
        self.line_height = max(
            _LEAST_LINE_HEIGHT, two_lines.get_window_extent(renderer).height / (2 * 100)
        )

    def width(self, letter: str) -> float:
        if letter not in self._widths:
            # Between bars, since the space beside a letter's ink counts too.
            self._widths[letter] = self._ink_width(f"|{letter}|") - self._ink_width("||")
        return self._widths[letter]

    def _ink_width(self, text: str) -> float:
        return text_to_path.get_text_width_height_descent(text, self._properties, ismath=False)[0]


_METRICS_BY_FONT: dict[tuple[str, ...], _Metrics] = {}


def _metrics_of(face: Face) -> _Metrics:
    properties = FontProperties(size=1, **FACES[face])
    # The later families supply the characters that the first one's file lacks.
    font = (findfont(properties), *properties.get_family())
    if font not in _METRICS_BY_FONT:
        _METRICS_BY_FONT[font] = _Metrics(properties)
    return _METRICS_BY_FONT[font]
