"""The small charts beside or beneath the leaves: their room, and the axes that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from ...model.single_tree import Fit
from .axes import dress_axes
from .placement import PanelRoom
from .ruler import AS_TYPED, Block, Ruler
from .theme import Fill, Theme

# In ems.
_HEIGHT_BENEATH, _HEIGHT_BESIDE, _WIDTH_BESIDE, _LEAST_WIDTH, _TICK = 8.5, 4.6, 8.5, 4.5, 0.6
_BESIDE_TITLE = 0.45
_PERCENTS = {0.0: "0%", 0.5: "50%", 1.0: "100%"}

Ticks = Mapping[float, str]


class Panels(ABC):
    """Charts on shared axes. A subclass says what the axes are, and draws each chart."""

    note = ""  # for the key
    x_title = y_title = ""
    has_x_ticks = True
    y_ticks: Ticks | None = _PERCENTS  # None leaves them to matplotlib

    def __init__(self, fit: Fit, theme: Theme) -> None:
        self.fit, self.theme = fit, theme

    @abstractmethod
    def draw_leaf(self, ax: Axes, node: int, fill: Fill, ruler: Ruler, room: PanelRoom) -> None:
        """Draw the chart of one node, by its index in the tree."""

    def x_ticks(self, ruler: Ruler, width: float) -> Ticks | None:
        return {}

    def room_beneath(self, ruler: Ruler) -> PanelRoom:
        """The narrowest chart for a tree that runs down."""
        return self._room(ruler, _LEAST_WIDTH, _HEIGHT_BENEATH, is_down=True)

    def room_beside(self, ruler: Ruler) -> PanelRoom:
        return self._room(ruler, _WIDTH_BESIDE, _HEIGHT_BESIDE, is_down=False)

    def _room(self, ruler: Ruler, width: float, height: float, is_down: bool) -> PanelRoom:
        em, labels = ruler.em, ["0.0000"] if self.y_ticks is None else self.y_ticks.values()
        beside = ruler.block(labels).width + _TICK * em
        beside += (self._y_title(ruler).height + (_BESIDE_TITLE + 0.1) * em) * is_down
        beneath = _TICK * em + ruler.line * self.has_x_ticks
        beneath += (ruler.line + _BESIDE_TITLE * em) * bool(self.x_title)
        return PanelRoom(width * em, height * em, beside, beneath)

    def _y_title(self, ruler: Ruler) -> Block:
        """A long one is left to the key."""
        title = ruler.wrap([self.y_title], (_HEIGHT_BENEATH + 1) * ruler.em)
        is_short = title.text.count("\n") < 2 and title.width <= (_HEIGHT_BENEATH + 1) * ruler.em
        return title if is_short else Block()

    def draw(
        self,
        charts: Sequence[Axes],
        leaves: Sequence[tuple[int, Fill]],
        ruler: Ruler,
        room: PanelRoom,
        is_down: bool,
    ) -> None:
        """The first chart of a row, or the last of a column, labels the axis that all share."""
        for chart in charts[1:]:
            chart.sharex(charts[0])
            chart.sharey(charts[0])
        for chart, (node, fill) in zip(charts, leaves):
            dress_axes(chart, self.theme, ruler.em, side="left" if is_down else "right")
            self.draw_leaf(chart, node, fill, ruler, room)
        x_ticks = self.x_ticks(ruler, room.width)
        for chart in charts:
            for axis, ticks in (chart.xaxis, x_ticks), (chart.yaxis, self.y_ticks):
                if ticks is not None:
                    axis.set_ticks(list(ticks), list(ticks.values()), **AS_TYPED)
        for chart in charts[1:] if is_down else ():
            chart.tick_params(labelleft=False)
        for chart in charts[:-1] if not is_down else ():
            chart.tick_params(labelbottom=False)
        self._title_axes(charts, ruler, room, is_down)

    def _title_axes(
        self, charts: Sequence[Axes], ruler: Ruler, room: PanelRoom, is_down: bool
    ) -> None:
        style: dict[str, Any] = {
            "size": ruler.em,
            "color": self.theme.ink,
            "labelpad": _BESIDE_TITLE * ruler.em,
            **AS_TYPED,
        }
        if is_down:
            charts[0].set_ylabel(self._y_title(ruler).text, **style)
        # A title that is wider than one chart is written once, or else left to the key.
        titled, middle = charts if is_down else charts[-1:], (len(charts) - 1) // 2
        if ruler.width(self.x_title) > room.width:
            has_room = is_down and ruler.width(self.x_title) <= (2 * middle + 1) * room.width
            titled = [charts[middle]] if has_room else []
        for chart in titled:
            chart.set_xlabel(self.x_title, **style)
