"""Fitting a picture to its room. Text shrinks to 7 points and wraps, or the tree turns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...model.single_tree import Fit
from .captions import Caption, is_large, write_captions
from .cards import PAD, slim_cards, tall_cards, wide_cards
from .keys import Key, make_key
from .legends import LegendPlan, plan_legend
from .naming import Naming
from .options import SMALLEST_FONT, Options
from .panels import Panels
from .placement import GAP, PanelRoom, Placement, place_down, place_right, room_for_wide_cards
from .ruler import Ruler
from .theme import Theme

# In points.
BORDER, _BORDER_IN_AXES, _PAGE_WIDTH, _PAGE_HEIGHT = 4.0, 0.5, 7 * 72, 8.5 * 72
_FONTS, _LEAST_FONT_ADVISED = (9, 8, SMALLEST_FONT), 3
_MOST_LEAVES_IN_LARGE_TYPE = 6
# In ems: the longest lines of a leaf's card and of another's, from the loosest setting on.
_LOOSE_LINES, _TIGHT_LINES = (
    [(15, 15), (12, 12), (9, 12), (9, 9)],
    [(6, 12), (6, 9), (6, 6), (5, 5)],
)
_WIDE_LINE, _KEY_WIDTH, _ABOVE_KEY, _SLIM_GAP = 32, 36, 0.8, 0.2  # in ems too
_MOST_STRETCH = 1.4
_TALLEST = 6  # times the width, for a tree that was not asked to turn


class Room(NamedTuple):
    """In points. Either is infinite where the figure will be sized to the picture."""

    width: float = math.inf
    height: float = math.inf


class Picture(NamedTuple):
    """A tree and its key, ready to draw."""

    placement: Placement
    key: Key
    legend: LegendPlan
    ruler: Ruler

    @property
    def width(self) -> float:
        return max(self.placement.width, self.legend.width)

    @property
    def height(self) -> float:
        return self.placement.height + _ABOVE_KEY * self.ruler.em + self.legend.height


class Fitter:
    """Tries ways to set a tree, from the most readable, until one fits."""

    def __init__(self, fit: Fit, naming: Naming, theme: Theme, panels: Panels | None) -> None:
        self.fit, self.naming, self.theme, self.panels = fit, naming, theme, panels

    def picture(self, options: Options, room: Room) -> Picture:
        found = self._first_that_fits(options, room)
        if found is None:
            raise ValueError(self._refusal(options, room))
        spare_width, spare_height = np.subtract(_inside(room, options), (0, found.height))
        tree = found.placement
        # A small tree can afford more air between its nodes.
        wider = (_PAGE_WIDTH * 0.85 if math.isinf(spare_width) else spare_width) / tree.width
        taller = 1 if math.isinf(spare_height) else 1 + spare_height / (tree.y.max() + 1)
        stretch = np.clip((wider, taller), 1, _MOST_STRETCH)
        return found._replace(placement=tree.stretched(*stretch))

    def _first_that_fits(self, options: Options, room: Room) -> Picture | None:
        captions = write_captions(self.fit, options, self.naming)
        key = make_key(self.fit, captions, options, self.theme, self.naming)
        if self.panels:
            key.notes.append(self.panels.note)
        width, height = _inside(room, options)
        if options.orientation is None:
            height = min(height, _TALLEST * room.width)
        cramped = None
        for ruler, tree in self._placements(captions, options, width, math.isfinite(room.height)):
            if tree.width > width + 1e-6 or tree.height > height:
                continue
            comfortable = max(min(tree.width, 2 * _PAGE_WIDTH), _KEY_WIDTH * ruler.em)
            limit = comfortable if math.isinf(width) else width
            # The full key speaks of bars, which slim cards lack.
            has_bars = any(card.bar_top is not None for card in tree.cards)
            for has_brief_key in (False, True) if has_bars else (True,):
                found = Picture(tree, key, plan_legend(key, ruler, limit, has_brief_key), ruler)
                if found.width <= width + 1e-6 and found.height <= height:
                    if not has_brief_key:
                        return found
                    cramped = cramped or found
        return cramped

    def _placements(
        self, captions: list[Caption], options: Options, width: float, is_in_axes: bool
    ) -> Iterator[tuple[Ruler, Placement]]:
        too_large = (len(captions) // 2 + 1 > _MOST_LEAVES_IN_LARGE_TYPE) + is_large(len(captions))
        sizes = [options.fontsize] if options.fontsize else _FONTS[too_large:]
        rulers = [Ruler(size) for size in sizes]
        # An Axes that was given cannot grow taller, so its last resort is a line for each node.
        may_slim = is_in_axes and options.orientation != "down" and self.panels is None
        for is_brief in (False, True) if options.all else (True,):
            if options.orientation != "right":
                may_turn = options.orientation is None and (may_slim or not is_brief)
                yield from self._running_down(captions, options, width, rulers, is_brief, may_turn)
            if options.orientation != "down":
                yield from self._running_right(captions, options, width, rulers, is_brief)
        for ruler in rulers if may_slim else ():
            em, depth = ruler.em, max(caption.depth for caption in captions)
            limit = room_for_wide_cards(depth, width, em, None) - 2 * (PAD + GAP - _SLIM_GAP) * em
            cards = slim_cards(captions, options, ruler, limit)
            yield (
                ruler,
                place_right(cards, self._gains(captions), options, em, None, width, _SLIM_GAP),
            )

    def _running_down(
        self,
        captions: list[Caption],
        options: Options,
        width: float,
        rulers: list[Ruler],
        is_brief: bool,
        may_turn: bool,
    ) -> Iterator[tuple[Ruler, Placement]]:
        gains = self._gains(captions)
        # Type shrinks before lines are wrapped tightly.
        settings = [(ruler, lines) for ruler in rulers for lines in _LOOSE_LINES]
        for ruler, lines in settings + [(rulers[-1], lines) for lines in _TIGHT_LINES]:
            limits = lines[0] * ruler.em, lines[1] * ruler.em
            cards = tall_cards(captions, options, ruler, limits, is_brief)
            # A list of figures reads better in a tree that has turned than in narrow shreds.
            if may_turn and lines != _LOOSE_LINES[0] and any(card.is_ragged for card in cards):
                continue
            for panel in self._panel_rooms(ruler, width, len(captions) // 2 + 1):
                yield ruler, place_down(cards, gains, options, ruler.em, panel)
            if is_brief and options.leaves == "box":
                yield ruler, place_down(cards, gains, options, ruler.em, None, clears_leaves=True)

    def _running_right(
        self,
        captions: list[Caption],
        options: Options,
        width: float,
        rulers: list[Ruler],
        is_brief: bool,
    ) -> Iterator[tuple[Ruler, Placement]]:
        gains, depth = self._gains(captions), max(caption.depth for caption in captions)
        for ruler in rulers:
            em, panel = ruler.em, self.panels.room_beside(ruler) if self.panels else None
            limit = min(
                room_for_wide_cards(depth, width, em, panel) - 2 * PAD * em, _WIDE_LINE * em
            )
            # Narrow cards, and a tree that is taller than a page, wait for the smallest type.
            if limit >= 0.7 * _WIDE_LINE * em or ruler is rulers[-1]:
                cards = wide_cards(captions, options, ruler, limit, is_brief)
                room = _PAGE_WIDTH if math.isinf(width) else width
                tree = place_right(cards, gains, options, em, panel, room)
                if tree.height <= _PAGE_HEIGHT or ruler is rulers[-1]:
                    yield ruler, tree

    def _panel_rooms(self, ruler: Ruler, width: float, leaves: int) -> list[PanelRoom | None]:
        if self.panels is None:
            return [None]
        least = self.panels.room_beneath(ruler)
        pitch = 11 * ruler.em if math.isinf(width) else (width - least.beside) / leaves
        widest = np.clip(pitch - 1.5 * GAP * ruler.em, least.width, 13 * ruler.em)
        return [least._replace(width=each) for each in np.linspace(widest, least.width, 4)]

    def _gains(self, captions: list[Caption]) -> np.ndarray:
        risks = self.fit.as_grown.nodes["risk"][[caption.node for caption in captions]]
        gains = [
            max(risk - risks[list(caption.children)].sum(), 0) if caption.children else 0
            for caption, risk in zip(captions, risks)
        ]
        return np.array(gains) / (max(gains) or 1)

    def _refusal(self, options: Options, room: Room) -> str:
        depth, deepest = -1, self.fit.tree.depths().max()
        while depth < deepest and self._first_that_fits(
            replace(options, max_depth=depth + 1), room
        ):
            depth += 1
        if math.isinf(room.height):
            where, more = f"width={room.width / 72:.3g} inches", "a greater width"
        else:
            where = f"an ax of {room.width / 72:.3g} by {room.height / 72:.3g} inches"
            more = "a larger ax"
        size = options.fontsize or SMALLEST_FONT
        smaller = range(min(math.ceil(size) - 1, _FONTS[0]), _LEAST_FONT_ADVISED - 1, -1)
        fitting = (
            each for each in smaller if self._first_that_fits(replace(options, fontsize=each), room)
        )
        ways = [f"max_depth={depth}"] * (depth >= 0)
        ways += [*(f"fontsize={each}" for each in islice(fitting, 1)), more]
        advice = "Pass" if depth >= 0 else "No max_depth is enough: pass"
        return f"the tree cannot fit {where} in {size:g}-point text. {advice} {', or '.join(ways)}."


def _inside(room: Room, options: Options) -> Room:
    """An Axes that was given, and so has a height, has white space round it already."""
    border = BORDER if math.isinf(room.height) else _BORDER_IN_AXES
    return Room(*((each - 2 * border) / (1 + 2 * options.margin) for each in room))


def room_needed(picture: Picture, options: Options) -> Room:
    sizes = picture.width, picture.height
    return Room(*(each * (1 + 2 * options.margin) + 2 * BORDER for each in sizes))
