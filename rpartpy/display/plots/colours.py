"""The colours of every picture: those of matplotlib's style in force, or of the user's palette.

The defaults differ in lightness, and so survive colour blindness and a grey printer. A colour is
an array of red, green and blue, each from 0 to 1, and several colours are an array (n, 3).
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, to_rgb, to_rgba

from ...base.checks import brief
from ...model.description import level_name

# The first three are Paul Tol's high-contrast scheme. Each of the others fills a gap in lightness.
_DISTINCT = ("#004488", "#ddaa33", "#bb5566", "#b5e3f2", "#221122", "#44b09e", "#5c5c1f", "#f0aac8")
_SEQUENTIAL = ("#e9c75a", "#5bb39f", "#2372ad", "#18265e")
_SEQUENTIAL_ON_DARK = ("#4d55b8", "#2f93c4", "#6cc7a8", "#f6e27f")
_DIVERGING = ("#0b4a96", "#2f7fc1", "#6fb3dc", "#bcbcb8", "#f0a55c", "#dd5f36", "#a5152b")
_HATCHES = ("", "//////", "", "......", "", "\\\\\\\\\\\\", "", "xxxxxx")
_MOST_UNHATCHED_GREYS = 3
_MOST_QUALITATIVE = 20  # A colour map that lists more colours is taken as continuous.
# A colour shows if it differs this much from the background in lightness, and in red, green and
# blue together. The eye tells dark shades apart less well.
_LEAST_CONTRAST = 0.15
_LEAST_CONTRAST_ON_DARK = 0.25
_LEAST_DISTANCE = 0.25
_MOST_CUT = 0.4  # from each end of a diverging colour map
_WHITE = np.ones(3)
_BLACK = np.zeros(3)


class Fill(NamedTuple):
    """How an area is painted."""

    colour: np.ndarray
    hatch: str = ""  # one of matplotlib's patterns

    @property
    def hatch_colour(self) -> str:
        return "black" if _lightness(self.colour) > 0.55 else "white"


class Theme:
    """The colours for one background and palette. All are opaque, as PostScript's must be.

    Attributes
    ----------
    background
    text, faint_text
        Of the main text, and of the text that explains it.
    line
        Of branches, borders and axes.
    grid
        Of grid lines, and of the empty part of a bar.
    is_grey : bool
        Whether the palette is "grey".
    """

    def __init__(self, background: Any, palette: Any = None) -> None:
        self._palette = palette
        self.is_grey = isinstance(palette, str) and palette in ("grey", "gray")
        self.text = np.array(to_rgb(mpl.rcParams["text.color"]))
        self.background = np.array(to_rgb(background))
        if to_rgba(background)[3] == 0:
            # A transparent figure is presumably meant for a page on which its text shows.
            self.background = _WHITE if _lightness(self.text) < 0.5 else _BLACK
        self._is_dark = _lightness(self.background) < 0.5
        if self._contrast(self.text) < 0.4:
            self.text = _WHITE if self._is_dark else _BLACK
        self.faint_text = self.tint(self.text, 0.72)
        self.line = self.tint(self.text, 0.42)
        self.grid = self.tint(self.text, 0.13)

    def tint(self, colour: np.ndarray, strength: float) -> np.ndarray:
        """Mix a colour with the background, which is all that is left at a `strength` of 0."""
        return self.background + (colour - self.background) * strength

    def for_line(self, colour: np.ndarray) -> np.ndarray:
        """Strengthen a colour if a thin line of it would be lost on the background."""
        if self._contrast(colour) < 0.3:
            return 0.75 * colour + 0.25 * self.text
        return colour

    def chart_colours(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a chart's main colour, and one to contrast with it."""
        if self.is_grey:
            return self.text, self.faint_text
        colours = self._separate_colours(2, is_ordered=False)
        if colours is None:
            colours = self.scale(np.array([0.9, 0.4]))
        elif self._palette is None and not _is_set_by_style("axes.prop_cycle"):
            colours = colours[[0, 2]]  # The second, yellow, makes a weak line.
        return self.for_line(colours[0]), self.for_line(colours[1 % len(colours)])

    def fills(self, labels: Sequence[Any], is_ordered: bool = False) -> list[Fill]:
        """Return a fill for each class, or for each of some other things to be told apart."""
        if isinstance(self._palette, Mapping):
            return [Fill(colour) for colour in _look_up_colours(self._palette, labels)]
        count = len(labels)
        colours = self._separate_colours(count, is_ordered)
        if colours is None:
            colours = self.scale(np.linspace(0, 1, count))
        elif len(colours) < count:
            raise ValueError(
                f"palette must have a colour for each of {brief(list(labels))}, which is {count}; "
                f"got {len(colours)}"
            )
        if self.is_grey and count > _MOST_UNHATCHED_GREYS:
            return [Fill(colours[at], _HATCHES[at % len(_HATCHES)]) for at in range(count)]
        return [Fill(colour) for colour in colours[:count]]

    def scale(self, positions: np.ndarray, is_diverging: bool = False) -> np.ndarray:
        """Return the colours of quantities, from the least at position 0 to the greatest at 1."""
        colour_map = self._colour_map(is_diverging)
        if not self.is_grey:  # Its greys are made for the background.
            colour_map = self._without_faint_colours(colour_map)
        return colour_map(np.clip(positions, 0.0, 1.0))[:, :3]

    def _contrast(self, colours: np.ndarray) -> Any:
        return abs(_lightness(colours - self.background))

    def _is_faint(self, colours: np.ndarray) -> np.ndarray:
        """Tell which of these colours would be lost on the background."""
        least_contrast = _LEAST_CONTRAST_ON_DARK if self._is_dark else _LEAST_CONTRAST
        distances = np.sqrt(((colours - self.background) ** 2).mean(axis=1))
        return (self._contrast(colours) < least_contrast) | (distances < _LEAST_DISTANCE)

    def _without_faint_colours(self, colour_map: Colormap) -> Colormap:
        """Adapt a colour map to the background, if some of it would be lost there.

        A faint end, such as the white of "Blues", is cut off. What must stay, such as the middle of
        "RdBu", is mixed with the text's colour until it shows.
        """
        colours = colour_map(np.arange(colour_map.N))[:, :3]
        if not self._is_faint(colours).any():
            return colour_map
        blend = _blend(colours)
        colours = blend(np.linspace(*self._stretch_to_keep(blend), 256))[:, :3]
        while (is_faint := self._is_faint(colours)).any():
            colours[is_faint] += 0.01 * (self.text - colours[is_faint])
        return _blend(colours)

    def _stretch_to_keep(self, colour_map: Colormap) -> tuple[float, float]:
        """Return the positions, from 0 to 1, at which to cut off a colour map's ends."""
        positions = np.linspace(0, 1, 256)
        showing = np.flatnonzero(~self._is_faint(colour_map(positions)[:, :3]))
        if not len(showing):
            return 0, 1
        first, middle, last = _lightness(colour_map([0.0, 0.5, 1.0])[:, :3])
        if min(first, last) <= middle <= max(first, last):
            # A sequential map may cross a grey background, and show on both sides of it.
            runs = np.split(showing, np.flatnonzero(np.diff(showing) > 1) + 1)
            longest = max(runs, key=len)
            return positions[longest[0]], positions[longest[-1]]
        # A diverging map loses as much at each end, so that its middle stays in the middle.
        cut = min(max(positions[showing[0]], 1 - positions[showing[-1]]), _MOST_CUT)
        return cut, 1 - cut

    def _separate_colours(self, count: int, is_ordered: bool) -> np.ndarray | None:
        """Return the palette's list of colours, or None if they should come from `scale`."""
        if self._palette is None:
            return None if is_ordered else self._default_colours(count)
        if not isinstance(self._palette, str | Colormap):
            return _read_colours(self._palette)
        colour_map = self._colour_map()
        if isinstance(colour_map, ListedColormap) and colour_map.N <= _MOST_QUALITATIVE:
            return _read_colours(colour_map.colors)
        return None

    def _default_colours(self, count: int) -> np.ndarray | None:
        """Return at least `count` colours that have no order, or None if no list is that long."""
        if _is_set_by_style("axes.prop_cycle"):
            cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
            if count <= len(cycle):
                return _read_colours(cycle)
        if count <= len(_DISTINCT):
            return self._suit_background(_DISTINCT)
        if count <= _MOST_QUALITATIVE:
            # Its strong colours come first, then their pale partners.
            colours = mpl.colormaps["tab20"](np.arange(_MOST_QUALITATIVE))[:, :3]
            return np.vstack([colours[::2], colours[1::2]])
        return None

    def _suit_background(self, colours: Sequence[str]) -> np.ndarray:
        """Lighten colours that were chosen for white paper, if the background is dark."""
        darkness = 1 - _read_colours(colours)
        return 1 - darkness * (0.7 if self._is_dark else 1)

    def _colour_map(self, is_diverging: bool = False) -> Colormap:
        palette = self._palette
        if palette is None:
            palette = self._default_scale(is_diverging)
        elif self.is_grey:
            ends = [self.tint(self.text, strength) for strength in (0.25, 0.9)]
            palette = [np.full(3, _lightness(end)) for end in ends]
        if isinstance(palette, Colormap):
            return palette
        if isinstance(palette, str) and palette in mpl.colormaps:
            return mpl.colormaps[palette]
        return _blend(_read_colours(palette))

    def _default_scale(self, is_diverging: bool) -> Any:
        """Return a colour map's name, or a list of colours to blend."""
        if is_diverging:
            return self._suit_background(_DIVERGING)
        if _is_set_by_style("image.cmap"):
            return mpl.rcParams["image.cmap"]
        return _SEQUENTIAL_ON_DARK if self._is_dark else _SEQUENTIAL


def _blend(colours: np.ndarray) -> Colormap:
    """Return a colour map that passes evenly through these colours."""
    if len(colours) == 1:
        colours = colours.repeat(2, axis=0)
    return LinearSegmentedColormap.from_list("", colours)


def _lightness(colour: np.ndarray) -> Any:
    """Return the grey that a colour prints as, from 0 for black to 1 for white (ITU-R BT.601)."""
    return colour @ np.array([0.299, 0.587, 0.114])


def _is_set_by_style(setting: Any) -> bool:
    return bool(mpl.rcParams[setting] != mpl.rcParamsDefault[setting])


def _read_colours(palette: Any) -> np.ndarray:
    """Convert a list of matplotlib's colours to an array (n, 3), and refuse anything else."""
    if isinstance(palette, Mapping):
        raise TypeError(
            "palette must be a colour map or a list where there are no classes to look up; "
            f"got {brief(palette)}"
        )
    try:
        if not isinstance(palette, str) and len(palette):
            return np.array([to_rgb(each) for each in palette])
    except (TypeError, ValueError):
        pass
    raise ValueError(
        "palette must be 'grey', a matplotlib colour map such as 'viridis', a list of colours "
        f"or a dict of them by class; got {brief(palette)}"
    )


def _look_up_colours(palette: Mapping[Any, Any], labels: Sequence[Any]) -> np.ndarray:
    """Return each label's colour. Labels match by their text, so that 1 finds "1" or 1.0."""
    by_name = {level_name(label): colour for label, colour in palette.items()}
    missing = [label for label in labels if level_name(label) not in by_name]
    if missing:
        raise ValueError(f"palette must have a colour for {brief(missing)}; got {brief(palette)}")
    return _read_colours([by_name[level_name(label)] for label in labels])
