"""An estimator as data, so that the store need not import scikit-learn."""

from dataclasses import dataclass
from typing import Any

from leastwise.runtime.stored import Stored


@dataclass(frozen=True)
class SavedEstimator(Stored):
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
