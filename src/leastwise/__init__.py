"""Regression: every classical method, compared in seconds, with honest errors and intervals.

Names are imported when they are first used, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwise.errors import DivergenceError, InputError, ModelFileError

if TYPE_CHECKING:
    from leastwise import metrics, plot
    from leastwise.api.comparing import Comparison, compare
    from leastwise.api.curves import bias_variance, cross_validate, learning_curve, validation_curve
    from leastwise.api.evaluating import evaluate
    from leastwise.api.exporting import export
    from leastwise.api.formulas import glm, ols
    from leastwise.api.saving import load, save
    from leastwise.estimators.additive import AdditiveRegressor
    from leastwise.estimators.auto import AutoRegressor
    from leastwise.estimators.bagging import BaggingRegressor
    from leastwise.estimators.baseline import DummyRegressor
    from leastwise.estimators.boosting import HistGradientBoostingRegressor
    from leastwise.estimators.classifier import RegressionClassifier
    from leastwise.estimators.descent import SGDRegressor
    from leastwise.estimators.forests import ExtraTreesRegressor, RandomForestRegressor
    from leastwise.estimators.generalised import GammaRegressor, PoissonRegressor, TweedieRegressor
    from leastwise.estimators.isotonic import IsotonicRegression
    from leastwise.estimators.kernel import KernelRegression
    from leastwise.estimators.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
    from leastwise.estimators.least_squares import LinearRegression, PolynomialRegression
    from leastwise.estimators.model_trees import ModelTreeRegressor
    from leastwise.estimators.neighbours import KNeighborsRegressor, LocalRegression
    from leastwise.estimators.network import MLPRegressor
    from leastwise.estimators.ridge import Ridge, RidgeCV
    from leastwise.estimators.robust import HuberRegressor, QuantileRegressor
    from leastwise.estimators.trees import DecisionTreeRegressor
    from leastwise.model.model import Model

__version__ = "0.1.0"

_HOMES = {
    "api.comparing": "Comparison compare",
    "api.curves": "bias_variance cross_validate learning_curve validation_curve",
    "api.evaluating": "evaluate",
    "api.exporting": "export",
    "api.formulas": "glm ols",
    "api.saving": "load save",
    "estimators.additive": "AdditiveRegressor",
    "estimators.auto": "AutoRegressor",
    "estimators.bagging": "BaggingRegressor",
    "estimators.baseline": "DummyRegressor",
    "estimators.boosting": "HistGradientBoostingRegressor",
    "estimators.classifier": "RegressionClassifier",
    "estimators.descent": "SGDRegressor",
    "estimators.forests": "ExtraTreesRegressor RandomForestRegressor",
    "estimators.generalised": "GammaRegressor PoissonRegressor TweedieRegressor",
    "estimators.isotonic": "IsotonicRegression",
    "estimators.kernel": "KernelRegression",
    "estimators.lasso": "ElasticNet ElasticNetCV Lasso LassoCV",
    "estimators.least_squares": "LinearRegression PolynomialRegression",
    "estimators.model_trees": "ModelTreeRegressor",
    "estimators.neighbours": "KNeighborsRegressor LocalRegression",
    "estimators.network": "MLPRegressor",
    "estimators.ridge": "Ridge RidgeCV",
    "estimators.robust": "HuberRegressor QuantileRegressor",
    "estimators.trees": "DecisionTreeRegressor",
    "model.model": "Model",
}

__all__ = [
    "AdditiveRegressor",
    "AutoRegressor",
    "BaggingRegressor",
    "Comparison",
    "DecisionTreeRegressor",
    "DivergenceError",
    "DummyRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "ExtraTreesRegressor",
    "GammaRegressor",
    "HistGradientBoostingRegressor",
    "HuberRegressor",
    "InputError",
    "IsotonicRegression",
    "KNeighborsRegressor",
    "KernelRegression",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LocalRegression",
    "MLPRegressor",
    "Model",
    "ModelFileError",
    "ModelTreeRegressor",
    "PoissonRegressor",
    "PolynomialRegression",
    "QuantileRegressor",
    "RandomForestRegressor",
    "RegressionClassifier",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "TweedieRegressor",
    "bias_variance",
    "compare",
    "cross_validate",
    "evaluate",
    "export",
    "glm",
    "learning_curve",
    "load",
    "metrics",
    "ols",
    "plot",
    "save",
    "validation_curve",
]


def __getattr__(name: str) -> Any:
    if name in ("metrics", "plot"):
        return import_module(f"leastwise.{name}")
    for module, names in _HOMES.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(f"leastwise.{module}"), name))
    raise AttributeError(f"module 'leastwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
