"""A drawing of the top of a tree."""

from collections.abc import Callable, Sequence

from matplotlib.axes import Axes

from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.methods.trees.rules import Levels, write_left_test
from leastwise.report.charts import BLUE, GREY, axes, literal


def draw_tree(
    tree: Forest, names: Sequence[str], levels: Levels, leaf_text: Callable[[float], str], depth: int, ax: Axes | None
) -> Axes:
    canvas, ends = axes(ax, "", ""), 0

    def place(node: int, level: int) -> float:
        nonlocal ends
        if tree.test[node] == LEAF or level == depth:
            x, ends = float(ends), ends + 1
            text, fill = leaf_text(tree.number[node]) if tree.test[node] == LEAF else "…", "#e3edf8"
        else:
            sides = [place(tree.left[node] + side, level + 1) for side in (0, 1)]
            x, text, fill = sum(sides) / 2, write_left_test(tree, node, names, levels), "white"
            canvas.plot([sides[0], x, sides[1]], [-level - 1, -level, -level - 1], color=GREY, linewidth=1)
        box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": BLUE, "linewidth": 0.8}
        canvas.text(x, -level, literal(text, 30), ha="center", va="center", fontsize="x-small", bbox=box)
        return x

    place(0, 0)
    canvas.set(xlim=(-0.6, ends - 0.4), ylim=(-depth - 0.4, 0.4))
    canvas.set_title("Rows that meet a test go left", fontsize="small", color=GREY)
    canvas.set_axis_off()
    return canvas
