"""What is said of the readable model, in the report and by `show`."""

import re

from leastwise.evaluation.tabulate import figure
from leastwise.model.description import Description
from leastwise.model.model import Model
from leastwise.table.names import listing

# Of a long description, `show` prints its start, and its end, which says how z becomes the prediction.
_FIRST_LINES, _LAST_LINES = 60, 10
_SETS_Z = re.compile(r"(^|: )z = ")


def is_saved(model: Model, description: Description) -> bool:
    return [member.method for member in model.blend.members] == [description.method]


def title(model: Model, description: Description) -> str:
    if is_saved(model, description):
        return "The model, written out"
    merit = "nearly as good" if description.method == model.summary.simplest else "easier to read"
    return f"Not the saved model, but {merit}: {description.method}"


def standing(model: Model, description: Description) -> list[str]:
    """Sentences on how it compares with the saved model."""
    if is_saved(model, description):
        return []
    board = model.leaderboard
    saved = figure(model.summary.estimate[board.metric])
    sentences = [
        f"Its error ({board.metric_name}) is {figure(entry[board.metric])}, and the saved model's is {saved}."
        for entry in board
        if entry.method == description.method
    ]
    if description.rows and description.rows < model.summary.rows:
        sentences.append(f"It was fitted to {description.rows:,} of the {model.summary.rows:,} rows.")
    return sentences


def precision(description: Description, target: str) -> list[str]:
    """How far the lines can be trusted when they are worked by hand."""
    if description.rounding is None or description.intercept is None:
        return []
    if description.curves or description.pairs:
        return ["The curves are given in outline: leastwise show --json gives every knot, band and pair."]
    moved = "z" if any(_SETS_Z.search(line) for line in description.lines) else target
    return [
        f"Within the training ranges, rounding moves {moved} by at most {description.rounding:g}: "
        "leastwise show --json gives every digit."
    ]


def description_text(model: Model, description: Description) -> str:
    lines = list(description.lines)
    if (folded := len(lines) - _FIRST_LINES - _LAST_LINES) > 1:
        lines[_FIRST_LINES:-_LAST_LINES] = [f"... {folded:,} more lines, which --json gives ..."]
    notes = [*standing(model, description), *precision(description, model.target.name)]
    if description.dropped:
        notes.insert(0, f"It does not use {listing(description.dropped)}.")
    return "\n".join([f"{title(model, description)}:", *lines, *notes])
