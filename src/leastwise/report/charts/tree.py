"""A drawing of the top of a tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from matplotlib.axes import Axes

from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.methods.trees.rules import Levels, write_left_test
from leastwise.report.charts.drawing import BLUE, GREY, PALE_BLUE, axes, literal


@dataclass(frozen=True)
class LabelledTree:
    """The first tree of a forest, with the words for its tests and leaves."""

    forest: Forest
    names: Sequence[str]
    levels: Levels
    write_leaf: Callable[[float], str]


def draw_tree(tree: LabelledTree, max_depth: int, ax: Axes | None) -> Axes:
    """The ends of the branches stand one unit apart, and each test midway between its children."""
    canvas = axes(ax, "", "")
    forest = tree.forest
    free_places = count()

    def draw(node: int, depth: int) -> float:
        """Draw a node and all below it, and return its place along x."""
        is_leaf = forest.test[node] == LEAF
        if is_leaf or depth == max_depth:
            x = float(next(free_places))
            text = tree.write_leaf(forest.number[node]) if is_leaf else "…"
            _draw_box(canvas, x, depth, text, fill=PALE_BLUE)
            return x
        left = draw(forest.left[node], depth + 1)
        right = draw(forest.left[node] + 1, depth + 1)
        x = (left + right) / 2
        canvas.plot([left, x, right], [-depth - 1, -depth, -depth - 1], color=GREY, linewidth=1)
        _draw_box(canvas, x, depth, write_left_test(forest, node, tree.names, tree.levels), fill="white")
        return x

    draw(node=0, depth=0)
    n_ends = next(free_places)
    canvas.set_xlim(-0.6, n_ends - 0.4)
    canvas.set_ylim(-max_depth - 0.4, 0.4)
    canvas.set_title("Rows that meet a test go left", fontsize="small", color=GREY)
    canvas.set_axis_off()
    return canvas


def _draw_box(ax: Axes, x: float, depth: int, text: str, fill: str) -> None:
    box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": BLUE, "linewidth": 0.8}
    ax.text(x, -depth, literal(text, most=30), ha="center", va="center", fontsize="x-small", bbox=box)
