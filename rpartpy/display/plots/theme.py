"""The colours of every picture: those of matplotlib's style in force, or of the user's palette.

The defaults differ in lightness, and so survive colour blindness and a grey printer.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, to_rgb

from ...base.checks import brief
from ...model.description import level_name

# The first three are Paul Tol's high-contrast scheme. Each of the others fills a gap in lightness.
_DISTINCT = ("#004488", "#ddaa33", "#bb5566", "#b5e3f2", "#221122", "#44b09e", "#5c5c1f", "#f0aac8")
_RISING = ("#e9c75a", "#5bb39f", "#2372ad", "#18265e")
_RISING_IN_THE_DARK = ("#4d55b8", "#2f93c4", "#6cc7a8", "#f6e27f")
_DIVERGING = ("#0b4a96", "#2f7fc1", "#6fb3dc", "#bcbcb8", "#f0a55c", "#dd5f36", "#a5152b")
_HATCHES = ("", "//////", "", "......", "", "\\\\\\\\\\\\", "", "xxxxxx")
_MOST_PLAIN_GREYS, _MOST_QUALITATIVE = 3, 20
_LUMINANCE = np.array([0.299, 0.587, 0.114])


class Fill(NamedTuple):
    colour: np.ndarray  # red, green and blue
    hatch: str = ""


def is_grey(palette: Any) -> bool:
    return isinstance(palette, str) and palette in ("grey", "gray")


class Theme:
    """The colours for a background. All are opaque, because PostScript has no transparency."""

    def __init__(self, background: Any, palette: Any = None) -> None:
        self.palette, self.ink = palette, np.array(to_rgb(mpl.rcParams["text.color"]))
        self.paper = np.array(to_rgb(background))
        if mpl.colors.to_rgba(background)[3] == 0:
            self.paper = np.full(3, float(self.ink @ _LUMINANCE < 0.5))
        self.is_dark = self.paper @ _LUMINANCE < 0.5
        if abs((self.ink - self.paper) @ _LUMINANCE) < 0.4:
            self.ink = np.full(3, float(self.is_dark))
        self.faint_ink, self.line, self.track = (self.tint(self.ink, x) for x in (0.72, 0.42, 0.13))

    def tint(self, colour: np.ndarray, strength: float) -> np.ndarray:
        """A colour thinned with the background's."""
        return self.paper + (colour - self.paper) * strength

    def accents(self) -> tuple[np.ndarray, np.ndarray]:
        """A chart's main colour, and one to contrast with it."""
        if is_grey(self.palette):
            return self.ink, self.faint_ink
        listed = self._listed(2, is_ordered=False)
        if listed is None:
            listed = self.ramp()([0.9, 0.4])[:, :3]
        elif self.palette is None and not _is_styled("axes.prop_cycle"):
            listed = listed[[0, 2]]
        return self.stroke(Fill(listed[0])), self.stroke(Fill(listed[1 % len(listed)]))

    def stroke(self, fill: Fill) -> np.ndarray:
        """A fill's colour, strengthened if a thin line of it would be lost on the background."""
        is_weak = abs((fill.colour - self.paper) @ _LUMINANCE) < 0.3
        return 0.75 * fill.colour + 0.25 * self.ink if is_weak else fill.colour

    def hatching(self, fill: Fill) -> str:
        """The colour of the lines that hatch a fill."""
        return "black" if fill.colour @ _LUMINANCE > 0.55 else "white"

    def fills(self, labels: Sequence[Any], is_ordered: bool = False) -> list[Fill]:
        """One for each class, or each of some other things to be told apart."""
        count, palette = len(labels), self.palette
        if isinstance(palette, Mapping):
            return [Fill(each) for each in _by_label(palette, labels)]
        listed = self._listed(count, is_ordered)
        if listed is None:
            listed = self.ramp()(np.linspace(0, 1, count))[:, :3]
        elif len(listed) < count:
            raise ValueError(
                f"palette must have a colour for each of {brief(list(labels))}, which is {count}; "
                f"got {len(listed)}"
            )
        is_hatched = is_grey(palette) and count > _MOST_PLAIN_GREYS
        return [Fill(listed[at], _HATCHES[at % len(_HATCHES)] * is_hatched) for at in range(count)]

    def _listed(self, count: int, is_ordered: bool) -> np.ndarray | None:
        """Separate colours, unless they are to be taken from a ramp."""
        if self.palette is None:
            if is_ordered:
                return None
            if _is_styled("axes.prop_cycle"):
                cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
                if count <= len(cycle):
                    return _colours(cycle)
            if count > len(_DISTINCT):
                # Its strong colours come first, then their pale partners.
                many = mpl.colormaps["tab20"](np.arange(_MOST_QUALITATIVE))[:, :3]
                return np.vstack([many[::2], many[1::2]]) if count <= len(many) else None
            return self._lit(_DISTINCT)
        if not isinstance(self.palette, str | Colormap):
            return _colours(self.palette)
        ramp = self.ramp()
        is_qualitative = isinstance(ramp, ListedColormap) and ramp.N <= _MOST_QUALITATIVE
        return _colours(ramp.colors) if is_qualitative else None  # type: ignore[attr-defined]

    def _lit(self, colours: Sequence[str]) -> np.ndarray:
        """Colours that were chosen for white paper, made lighter for a dark background."""
        return 1 - (1 - _colours(colours)) * (0.7 if self.is_dark else 1)

    def ramp(self, is_diverging: bool = False) -> Colormap:
        """Colours for quantities, from the least at 0 to the greatest at 1."""
        palette = self.palette
        if palette is None and is_diverging:
            palette = self._lit(_DIVERGING)
        elif palette is None and _is_styled("image.cmap"):
            palette = mpl.rcParams["image.cmap"]
        elif palette is None:
            palette = _RISING_IN_THE_DARK if self.is_dark else _RISING
        elif is_grey(palette):
            palette = [np.full(3, self.tint(self.ink, x) @ _LUMINANCE) for x in (0.25, 0.9)]
        if isinstance(palette, Colormap):
            return palette
        if isinstance(palette, str) and palette in mpl.colormaps:
            return mpl.colormaps[palette]
        colours = _colours(palette)
        return LinearSegmentedColormap.from_list("", colours.repeat(1 + (len(colours) == 1), 0))


def _is_styled(setting: Any) -> bool:
    return bool(mpl.rcParams[setting] != mpl.rcParamsDefault[setting])


def _colours(palette: Any) -> np.ndarray:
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


def _by_label(palette: Mapping[Any, Any], labels: Sequence[Any]) -> np.ndarray:
    by_name = {level_name(label): colour for label, colour in palette.items()}
    missing = [label for label in labels if level_name(label) not in by_name]
    if missing:
        raise ValueError(f"palette must have a colour for {brief(missing)}; got {brief(palette)}")
    return _colours([by_name[level_name(label)] for label in labels])
