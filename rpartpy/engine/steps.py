"""The kernel that grows trees. It takes step after step, until one needs Python.

PLANT      the next trees get their roots
ENLARGE    Python makes room for the level, if there is too little
EVALUATE   the method labels the new nodes, and gives their risks
OPEN       they are entered as leaves, and those that may be split are listed
SEARCH     the method finds each listed node's best split on each predictor
CLOSE      the best splits are kept, with their surrogates, and rows move to the children
FINISH     once no node is open, the trees are pruned
"""

from .._jit.compilation import helper, inlined, kernel
from .branching import close_level
from .complexity import assign_complexities, lowest_judging_point
from .evaluation import evaluate_nodes
from .growth import Growth, Share
from .opening import open_level
from .planting import plant
from .questions import IN_SHARES
from .room import has_room
from .workers import AFTER, WHOLE

PLANT, ENLARGE, EVALUATE, OPEN, SEARCH, CLOSE, FINISH, DONE = range(8)
_call_search = IN_SHARES.make_caller()


@kernel
def advance(own: Share, parts: int, share: int, shares: int) -> None:
    """Take `growth.step`, or a share of it. After its last part, go on to the steps that follow."""
    growth, level, work = own.growth, own.growth.level, 0
    while True:
        if growth.step == PLANT:
            plant(own, parts, share, shares)
        elif growth.step == EVALUATE:
            children = growth.children[: growth.child_count]
            labels = growth.store.labels[children[0].node :]
            evaluate_nodes(growth.evaluate, level.frontier.rows, children, labels, growth.risks)
        elif growth.step == OPEN:
            open_level(own, parts, share, shares)
        elif growth.step == SEARCH:
            _call_search(growth.search.function, growth.search.argument, (parts, share, shares))
        elif growth.step == CLOSE:
            close_level(own, parts, share, shares)
        else:
            _finish(growth)
        if not parts & AFTER:
            return
        growth.step, work = _next_step(growth), work + level.size * growth.found.splits.shape[1]
        if work > growth.stint or level.halt[0] or _needs_python(growth):
            return
        parts, share, shares = WHOLE, 0, 1


@inlined
def _next_step(growth: Growth) -> int:
    step = growth.step
    if step == FINISH:
        return PLANT if growth.first_tree < len(growth.trees) else DONE
    if (step == OPEN and not growth.level.count) or (step == CLOSE and not growth.child_count):
        return FINISH
    if step == PLANT or step == CLOSE:  # noqa: SIM109
        return EVALUATE if has_room(growth) else ENLARGE
    return step + 1


@inlined
def _needs_python(growth: Growth) -> bool:
    step = growth.step
    is_asked = (step == EVALUATE) & (growth.evaluate.function == 0)
    is_asked |= (step == SEARCH) & (growth.search.function == 0)
    return is_asked | (step == ENLARGE) | (step == DONE)


@helper
def _finish(growth: Growth) -> None:
    rules, store = growth.rules, growth.store
    assign_complexities(growth)
    for index in range(growth.tree_count):
        tree = growth.trees[growth.first_tree + index]
        for at in range(tree.first_held, tree.first_held + tree.held_count):
            store.held_nodes[at] = growth.ends[index, store.held_rows[at]]
    if len(rules.least_cp) and rules.is_detailed[growth.first_tree]:
        rules.least_cp[0] = max(rules.least_cp[0], lowest_judging_point(growth))
    growth.first_tree += growth.tree_count
    growth.settled_rows += growth.level.size
