"""Where a tree's boxes, branches and panels go, with x running right and y down.

`place_down` and `place_right` describe each box to `layout.lay_out`, and read x and y from it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .layout import Shape, lay_out
from .node_boxes import Align, NodeBox
from .options import Options

# In ems.
BOX_GAP = 0.6  # the least between two boxes
_STEM = 0.7  # of a branch that runs down: from the parent to the shoulder
_DESCENT = 1.5  # and from the shoulder to the child
_SLOPE_HEIGHT = 1.5  # added if that branch slopes
_LEAST_SPREAD = 5.6  # between children that lie side by side, for "yes" and "no"
_ELBOW = 0.8  # of a branch that runs right: from the shoulder to the child
_LEAST_INDENT = 1.6  # of a child from its parent, in a tree that runs right
_CORNER_RADIUS = 0.55
_ABOVE_PANEL = BOX_GAP + 0.3


class PanelSize(NamedTuple):
    """The size of each leaf's panel, and of the labels of the axes that all the panels have."""

    width: float
    height: float
    y_labels_width: float
    x_labels_height: float


class PlacedTree(NamedTuple):
    """A tree's boxes in their places. Each array has an element for each box."""

    boxes: list[NodeBox]
    x: np.ndarray  # of the box's middle
    y: np.ndarray  # of its top
    child_starts: np.ndarray  # where its children begin unless aligned: a y if `is_down`, else an x
    width: float
    height: float
    is_down: bool
    panel: PanelSize | None = None

    def stretched(self, wider: float, taller: float) -> "PlacedTree":
        """Move the boxes apart by these factors. A tree that runs right only gets taller."""
        lowest_top = self.y.max()
        tree = self._replace(y=self.y * taller, height=self.height + lowest_top * (taller - 1))
        if not self.is_down:
            return tree
        return tree._replace(
            x=self.x * wider, width=self.width * wider, child_starts=self.child_starts * taller
        )

    def moved(self, right: float, down: float) -> "PlacedTree":
        child_starts = self.child_starts + (down if self.is_down else right)
        return self._replace(x=self.x + right, y=self.y + down, child_starts=child_starts)

    def panel_corners(self, em: float) -> list[tuple[float, float]]:
        """Return the top left of each leaf's panel: in a row beneath them, or a column beside."""
        assert self.panel is not None
        leaves = [(box, x, y) for box, x, y in zip(self.boxes, self.x, self.y) if box.is_leaf]
        if self.is_down:
            top = max(y + box.height for box, _, y in leaves) + _ABOVE_PANEL * em
            return [(x - self.panel.width / 2, top) for _, x, _ in leaves]
        left = max(x + box.width / 2 for box, x, _ in leaves) + BOX_GAP * em
        return [(left, y + (box.height - self.panel.height) / 2) for box, _, y in leaves]


def place_down(
    boxes: list[NodeBox],
    gains: np.ndarray,
    options: Options,
    em: float,
    panel: PanelSize | None = None,
    clear_leaves: bool = False,
) -> PlacedTree:
    """Place tall boxes with the root at the top.

    `gains` holds the risk that each node's split removes, as a share of the greatest. A tall leaf
    may hang down beside the nodes of the next depth. With `clear_leaves` those start below it
    instead, and so can tuck under it: the tree is taller but narrower.
    """
    is_leaf = np.array([box.is_leaf for box in boxes])
    frame_widths, frame_heights = np.array([box.number_frame(em) for box in boxes]).T
    above_box = frame_heights / 2  # A number's frame straddles the top edge.
    heights = above_box + [box.height + box.height_beneath(em) for box in boxes]
    widths = np.maximum(
        frame_widths, [max(box.width, box.condition_beneath.width) for box in boxes]
    )

    is_sloped = options.branch < 1
    branch_height = _STEM + _DESCENT + (_SLOPE_HEIGHT if is_sloped else 0)
    condition_heights = np.array([_condition_height(boxes, box) for box in boxes])
    steps = heights + condition_heights + branch_height * em
    steps[is_leaf] = heights[is_leaf] + (BOX_GAP + _DESCENT) * em if clear_leaves else 0
    if options.uniform:
        depths = np.array([box.text.depth for box in boxes])
        for depth in np.unique(depths):
            steps[depths == depth] = steps[depths == depth].max()
    else:
        steps = np.maximum(steps, 3 * steps.max() * gains)

    left_margin = 0.0
    if panel:
        left_margin = panel.y_labels_width
        widths[is_leaf] = max(widths[is_leaf].max(), panel.width + BOX_GAP * em / 2)
        panel_top = heights[is_leaf].max() + _ABOVE_PANEL * em
        heights[is_leaf] = panel_top + panel.height + panel.x_labels_height

    branch_width = 2 * em if is_sloped else 0
    shapes = [
        Shape(
            breadth=width,
            length=height,
            children=box.text.children,
            step=step,
            spread=_LEAST_SPREAD * em,
            lead=box.condition_above.width + branch_width,
        )
        for box, width, height, step in zip(boxes, widths, heights, steps)
    ]
    layout = lay_out(shapes, BOX_GAP * em, options.compress, align=options.leaves != "box")
    return PlacedTree(
        boxes,
        x=layout.across + left_margin,
        y=layout.along + above_box,
        child_starts=layout.along + steps,
        width=layout.breadth + left_margin,
        height=layout.length,
        is_down=True,
        panel=panel,
    )


def _condition_height(boxes: list[NodeBox], parent: NodeBox) -> float:
    """Return the height of the taller of the conditions on a node's two branches."""
    return max((boxes[child].condition_above.height for child in parent.text.children), default=0)


def widest_box_running_right(
    tree_width: float, depth: int, em: float, panel: PanelSize | None = None
) -> float:
    """Return how wide a box can be, if each child is indented as little as it may be."""
    width = tree_width - depth * _LEAST_INDENT * em
    return width - _width_beside_leaves(panel, em) if panel else width


def _width_beside_leaves(panel: PanelSize, em: float) -> float:
    return BOX_GAP * em + panel.width + panel.y_labels_width


def place_right(
    boxes: list[NodeBox],
    gains: np.ndarray,
    options: Options,
    em: float,
    tree_width: float,
    panel: PanelSize | None = None,
    gap: float = BOX_GAP,
) -> PlacedTree:
    """Place wide boxes with the root at the left, and `gap` ems between one and the next below.

    Children start as far right as `tree_width` lets them, if need be above and below their parent.
    `gains` is as for `place_down`.
    """
    is_leaf = np.array([box.is_leaf for box in boxes])
    widths, heights = np.array([(box.width, box.height) for box in boxes]).T
    # However close the boxes are stacked, one must not seem to touch another's branch.
    lengths = widths + 2 * (BOX_GAP - gap) * em
    breadths = heights.copy()
    if panel:
        lengths[is_leaf] = widths[is_leaf].max() + _width_beside_leaves(panel, em)
        breadths[is_leaf] = np.maximum(heights[is_leaf], panel.height + BOX_GAP * em)

    # Spare width goes to each split's branches by its weight, until some box meets the right edge.
    weights = np.ones(len(boxes)) if options.uniform else gains
    path_weights = np.zeros(len(boxes))  # summed over each node's ancestors
    for at, box in enumerate(boxes):
        path_weights[list(box.text.children)] = path_weights[at] + weights[at]
    depths = np.array([box.text.depth for box in boxes])
    spare = tree_width - lengths - depths * _LEAST_INDENT * em
    can_move = path_weights > 0
    enough_to_clear_root = widths[0] + BOX_GAP * em
    per_weight = (spare[can_move] / path_weights[can_move]).min(initial=enough_to_clear_root)
    steps = _LEAST_INDENT * em + max(per_weight, 0) * weights

    shapes = [
        Shape(breadth, length, box.text.children, step)
        for box, breadth, length, step in zip(boxes, breadths, lengths, steps)
    ]
    layout = lay_out(shapes, gap * em, options.compress, align=options.leaves != "box")
    return PlacedTree(
        boxes,
        x=layout.along + widths / 2,
        y=layout.across - heights / 2,
        child_starts=layout.along + steps,
        width=layout.length,
        height=layout.breadth + (panel.x_labels_height if panel else 0),
        is_down=False,
        panel=panel,
    )


class Branch(NamedTuple):
    """The line from a box to one of its children. Both are indexes of boxes."""

    parent: int
    child: int
    points: np.ndarray  # (n, 2)
    answer_at: tuple[float, float, Align] | None = None  # where its "yes" or "no" goes


def trace_branches(tree: PlacedTree, options: Options, em: float) -> Iterator[Branch]:
    """Yield the branch into each box but the root."""
    for parent, box in enumerate(tree.boxes):
        for child in box.text.children:
            if tree.is_down:
                yield _branch_down(tree, parent, child, options, em)
            else:
                yield _branch_right(tree, parent, child, em)


def _branch_down(tree: PlacedTree, parent: int, child: int, options: Options, em: float) -> Branch:
    """Shape a branch by R's `branch`: 1 gives square shoulders, and 0 a V."""
    box = tree.boxes[parent]
    x = tree.x[parent]
    child_x = tree.x[child]
    start = tree.y[parent] + box.height + box.height_beneath(em)
    end = tree.y[child]
    condition_height = _condition_height(tree.boxes, box)
    outward = np.sign(child_x - x)

    if options.branch == 1:
        if options.uniform:
            shoulder_y = tree.child_starts[parent] - _DESCENT * em - condition_height
        else:
            shoulder_y = start + _STEM * em
        corners = [(x, start), (x, shoulder_y), (child_x, shoulder_y), (child_x, end)]
        answer_x = child_x - outward * 0.5 * em
        answer_y = shoulder_y + (_DESCENT / 2 + 0.05) * em
        answer_at = (answer_x, answer_y, _align_to_run(-outward))
        return Branch(parent, child, _round_corners(corners, em), answer_at)

    shoulder_x = x + (child_x - x) * options.branch
    shoulder_y = start + 0.3 * em
    foot_y = tree.child_starts[parent]
    if condition_height:
        foot_y = foot_y - condition_height - 0.4 * em
    points = [
        (x, start),
        (x, shoulder_y),
        (shoulder_x, shoulder_y),
        (child_x, foot_y),
        (child_x, end),
    ]
    answer_x = (shoulder_x + child_x) / 2 + outward * 0.5 * em
    answer_y = (shoulder_y + foot_y) / 2 - 0.4 * em
    return Branch(parent, child, np.array(points), (answer_x, answer_y, _align_to_run(outward)))


def _align_to_run(direction: float) -> Align:
    """Return the alignment with which text runs from its anchor towards this sign of x."""
    return "left" if direction > 0 else "right"


def _branch_right(tree: PlacedTree, parent: int, child: int, em: float) -> Branch:
    """Start a branch at the box's right edge, or its top or bottom if the child starts sooner."""
    y = tree.y[parent] + tree.boxes[parent].height / 2
    child_y = tree.y[child] + tree.boxes[child].height / 2
    right_edge = tree.x[parent] + tree.boxes[parent].width / 2
    shoulder_x = tree.child_starts[parent] - _ELBOW * em
    # The ends lie at the boxes' middles, and are hidden behind them.
    corners = []
    if shoulder_x > right_edge + 0.3 * em:
        corners.append((tree.x[parent], y))
    else:
        shoulder_x = min(shoulder_x, right_edge - _ELBOW * em)
    corners += [(shoulder_x, y), (shoulder_x, child_y), (tree.x[child], child_y)]
    return Branch(parent, child, _round_corners(corners, em))


def _round_corners(corners: list[tuple[float, float]], em: float) -> np.ndarray:
    """Return a line through these points, with each right angle made a quarter circle."""
    points = np.array(corners)
    radius = _CORNER_RADIUS * em
    directions = np.clip(np.diff(points, axis=0), -radius, radius)
    angles = np.linspace(0, np.pi / 2, 6)
    arcs = [
        corner + np.outer(np.sin(angles) - 1, before) + np.outer(1 - np.cos(angles), after)
        for corner, before, after in zip(points[1:], directions, directions[1:])
    ]
    return np.vstack([points[0], *arcs, points[-1]])
