"""A straight line by stochastic gradient descent."""

from dataclasses import dataclass

from leastwise.catalogue import costs
from leastwise.catalogue.method import Method, Plan, Shape, affordable_count
from leastwise.features.encoding import LINEAR
from leastwise.methods.linear.descent import Descent, Recipe
from leastwise.methods.linear.model import Linear
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData, family_to_fit

_PENALTIES = (3.0, 0.3, 1e-2, 1e-5)
# With this many rows for each feature, only the least penalty is worth a run.
_PLENTY_OF_ROWS = 200
_LEAST_EPOCHS, _MOST_EPOCHS = 8, 200
_TOLERANCE = 1e-3
_PATIENCE = 4  # epochs without a gain


@dataclass(frozen=True)
class _Settings:
    epochs: int
    penalties: tuple[float, ...]


def _fit(data: FoldData, settings: _Settings) -> Path:
    def descend(l2: float) -> Linear:
        recipe = Recipe(loss=family_to_fit(data).loss, l2=l2, seed=data.conditions.seed)
        descent = Descent.start(data.rows(), recipe, None if data.is_wide else data.moments)
        descent.run(data.blocks, recipe, settings.epochs, _TOLERANCE, _PATIENCE)
        return descent.model()

    return Path.of([descend(l2) for l2 in settings.penalties], settings.penalties)


def _plans(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    penalties = _PENALTIES[-1:] if shape.rows > _PLENTY_OF_ROWS * shape.linear_width else _PENALTIES
    each_row = costs.DESCENT_ROW + shape.linear_width * costs.DESCENT_CELL
    each_epoch = len(penalties) * (shape.rows * each_row + costs.EPOCH)
    epochs = affordable_count(seconds, each_epoch, _LEAST_EPOCHS, _MOST_EPOCHS)
    return [Plan(settings=_Settings(epochs=epochs, penalties=penalties), work=epochs * each_epoch, scale=PLAIN)]


DESCENT = Method(
    name="gradient-descent",
    encoding=LINEAR,
    fit=_fit,
    plans=_plans,
    flexibility="penalty",
    extrapolates=True,
    budget_share=0.005,
    readable=True,
    needs_even_noise=True,
    streams=True,
)
