"""A model of the linear predictor, as a model of the mean."""

from dataclasses import dataclass

from leastwise.methods.families.links import LINKS, Link
from leastwise.methods.state import Path, State, require
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class ThroughLink(State):
    link: str
    predictor: State

    def predict(self, X: Array) -> Array:
        return LINKS[self.link].mean(self.predictor.predict(X))

    def check(self, n_columns: int) -> None:
        require(self.link in LINKS, "link")
        self.predictor.check(n_columns)


def without_link(state: State) -> State:
    """The model of the linear predictor, which is the state itself if it has no link."""
    return state.predictor if isinstance(state, ThroughLink) else state


def path_through(link: Link, predictors: Path) -> Path:
    return Path(
        settings=predictors.settings,
        state=lambda index: ThroughLink(link=link.name, predictor=predictors.state(index)),
        shortcut=lambda X: link.mean(predictors.predict(X)),
    )
