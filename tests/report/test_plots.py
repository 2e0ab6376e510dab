import io

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from simulated import curved, houses

import leastwise as lw

X, y = curved(120, 3)
TABLE = houses(100)
PLOTS = {
    "fitted_curve": lambda _: (lw.LocalRegression().fit(X[:, :1], y), X[:, :1], y),
    "predicted_vs_actual": lambda _: (y, X[:, 0]),
    "residuals": lambda _: (y, X[:, 0]),
    "qq": lambda _: (y, X[:, 0]),
    "leverage": lambda _: (lw.LinearRegression().fit(X, y).summary(),),
    "coefficient_path": lambda _: (lw.LassoCV().fit(X, y), X, y),
    "validation_curve": lambda _: (lw.validation_curve(lw.DecisionTreeRegressor(), X, y, "max_depth", [1, 3, None]),),
    "learning_curve": lambda _: (lw.learning_curve(lw.Ridge(), X, y),),
    "bias_variance": lambda _: (lw.bias_variance(lw.Ridge(), X, y, "alpha", [0.1, 10, 1000], rounds=10),),
    "importance": lambda compared: (compared,),
    "partial_dependence": lambda compared: (compared.model, TABLE, "town"),
    "tree": lambda _: (lw.DecisionTreeRegressor().fit(TABLE.drop(columns="price"), TABLE.price),),
    "explanation": lambda compared: (compared.model.explain(TABLE[:1])[0],),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", lw.plot.__all__)
def test_each_draws_on_the_axes_that_it_is_given(name, compared):
    figure, ax = pyplot.subplots()
    assert getattr(lw.plot, name)(*PLOTS[name](compared), ax=ax) is ax and ax.has_data()
    figure.savefig(io.BytesIO())


def test_the_partial_dependence_of_a_line_is_its_slope():
    model = lw.LinearRegression().fit(X, y)
    grid, mean = lw.plot.partial_dependence(model, X, 2).lines[0].get_data()
    assert_allclose(np.diff(mean) / np.diff(grid), model.coef_[2])
