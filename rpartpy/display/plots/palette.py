"""Colours that differ in lightness, and so survive colour blindness and greyscale."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

INK, FAINT_INK, BRANCH, TRACK = "#1c2430", "#535c69", "#aab1bb", "#d3d7dd"

# The first three are Paul Tol's high-contrast scheme. Each of the others fills a gap in lightness.
_DISTINCT = ("#004488", "#ddaa33", "#bb5566", "#b5e3f2", "#221122", "#44b09e", "#5c5c1f", "#f0aac8")


def sequential(places: np.ndarray) -> np.ndarray:
    """From light at 0 to dark at 1."""
    return colormaps["viridis"](0.93 - 0.85 * np.clip(places, 0, 1))


def class_colours(count: int, is_ordered: bool) -> np.ndarray:
    if is_ordered or count > len(_DISTINCT):
        return sequential(np.linspace(0, 1, count))
    return to_rgba_array(list(_DISTINCT[:count]))


def tint(colours: np.ndarray, strength: Any) -> np.ndarray:
    """Paler colours. They are opaque, because PostScript has no transparency."""
    return 1 - (1 - colours) * strength
