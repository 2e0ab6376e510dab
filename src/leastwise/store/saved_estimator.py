"""An estimator as data, so that the store need not import scikit-learn."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SavedEstimator:
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
