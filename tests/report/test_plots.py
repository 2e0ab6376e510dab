"""What each plot draws, against values that are worked out here."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from simulated import curved, houses
from sklearn import inspection, linear_model, model_selection, tree

import leastwise as lw

X, y = curved(120, 3)
PREDICTED = X[:, 0]
TABLE = houses(100)
FOLDS = model_selection.KFold(4)
PLOTS = {
    "fitted_curve": lambda _: (lw.LocalRegression().fit(X[:, :1], y), X[:, :1], y),
    "predicted_vs_actual": lambda _: (y, PREDICTED),
    "residuals": lambda _: (y, PREDICTED),
    "qq": lambda _: (y, PREDICTED),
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


def texts(artists):
    return [artist.get_text() for artist in artists]


def assert_points(line, x, y):
    """In any order."""
    drawn = line.get_xydata()
    assert_allclose(drawn[np.argsort(drawn[:, 0])], np.column_stack([x, y])[np.argsort(x)])


def lines_by_label(ax):
    return {line.get_label(): line for line in ax.lines}


def bars_by_label(ax):
    return dict(zip(texts(ax.get_yticklabels()), [bar.get_width() for bar in ax.patches], strict=True))


def band(ax):
    """Its lower and upper edges, from left to right."""
    outline = pd.DataFrame(ax.collections[0].get_paths()[0].vertices, columns=["x", "y"])
    return outline.groupby("x").y.agg(["min", "max"]).to_numpy()


@pytest.mark.parametrize("name", lw.plot.__all__)
def test_each_draws_on_the_axes_that_it_is_given(name, compared):
    figure, ax = pyplot.subplots()
    assert getattr(lw.plot, name)(*PLOTS[name](compared), ax=ax) is ax
    assert pyplot.get_fignums() == [figure.number]
    figure.savefig(io.BytesIO())


def test_predicted_vs_actual_has_each_row_and_the_diagonal():
    dots, diagonal = lw.plot.predicted_vs_actual(y, PREDICTED).lines
    assert_points(dots, PREDICTED, y)
    assert diagonal.get_slope() == 1
    assert diagonal.get_xy1() == pytest.approx((y.mean(), y.mean()))


def test_residuals_are_actual_less_predicted():
    dots, zero = lw.plot.residuals(y, PREDICTED).lines
    assert_points(dots, PREDICTED, y - PREDICTED)
    assert_array_equal(zero.get_ydata(), 0)


def test_of_many_rows_a_sample_from_the_whole_table_is_drawn():
    predicted = np.arange(50_000.0)
    x, actual = lw.plot.predicted_vs_actual(2 * predicted, predicted).lines[0].get_data()
    assert len(x) == 1200
    assert_array_equal(actual, 2 * x)
    assert x.mean() == pytest.approx(25_000, rel=0.1)


def test_a_sample_has_the_worst_misses_and_says_that_it_is_one():
    misses = np.random.default_rng(0).standard_t(2, size=50_000)
    ax = lw.plot.residuals(misses, np.zeros(50_000))
    assert set(np.sort(np.abs(misses))[-50:]) <= set(np.abs(ax.lines[0].get_ydata()))
    assert "1,200 of 50,000 rows" in ax.get_title()


def test_whole_numbers_get_whole_ticks():
    ax = lw.plot.predicted_vs_actual([0, 1, 1, 0], [0.2, 0.7, 0.9, 0.1])
    assert_array_equal(ax.get_yticks() % 1, 0)


def test_levels_that_are_not_drawn_are_counted(compared):
    ax = lw.plot.partial_dependence(compared, TABLE, "town", most=2)
    assert ax.get_title() == "The 2 commonest of 3 levels"


def test_qq_sets_sorted_residuals_against_normal_quantiles():
    residuals = y - PREDICTED
    dots, line = lw.plot.qq(y, PREDICTED).lines
    assert_points(dots, stats.norm.ppf((stats.rankdata(residuals) - 0.5) / len(y)), residuals)
    at_quartiles = line.get_xy1()[1] + line.get_slope() * stats.norm.ppf([0.25, 0.75])
    assert_allclose(at_quartiles, np.percentile(residuals, [25, 75]), rtol=1e-3)


def test_qq_of_many_rows_keeps_both_tails():
    residuals = np.sort(np.random.default_rng(0).normal(size=20_000))
    drawn = np.sort(lw.plot.qq(residuals).lines[0].get_ydata())
    assert_array_equal(drawn[:50], residuals[:50])
    assert_array_equal(drawn[-50:], residuals[-50:])


def test_leverage_equals_statsmodels():
    theirs = sm.OLS(y, sm.add_constant(X)).fit()
    influence = theirs.get_influence()
    scaled = theirs.resid / np.sqrt(theirs.scale)
    ax = lw.plot.leverage(lw.LinearRegression().fit(X, y).summary())
    assert_points(ax.lines[0], influence.hat_matrix_diag, scaled)

    worst = np.argsort(-influence.cooks_distance[0])[:3]
    assert texts(ax.texts) == [f"row {row + 1}" for row in worst]
    assert_allclose([label.xy for label in ax.texts], np.column_stack([influence.hat_matrix_diag, scaled])[worst])


def test_leverage_scales_each_residual_by_its_weight():
    weights = np.linspace(0.1, 9, len(y))
    theirs = sm.WLS(y, sm.add_constant(X), weights).fit()
    ax = lw.plot.leverage(lw.LinearRegression().fit(X, y, weights).summary())
    assert_allclose(np.sort(ax.lines[0].get_ydata()), np.sort(theirs.resid_pearson))


@pytest.mark.parametrize("formula", ["count ~ x + C(shop)", "count ~ x | shop"])
def test_leverage_of_a_glm_equals_statsmodels(formula):
    counts = np.random.default_rng(0).poisson(4, len(y))
    table = pd.DataFrame({"count": counts, "x": X[:, 0], "shop": np.arange(len(y)) % 3})
    theirs = sm.GLM.from_formula("count ~ x + C(shop)", table, family=sm.families.Poisson()).fit(tol=1e-12)
    ax = lw.plot.leverage(lw.glm(formula, table, family="poisson"))
    assert_points(ax.lines[0], theirs.get_hat_matrix_diag(), theirs.resid_pearson)


def test_leverage_is_refused_with_several_fixed_effects():
    rows = np.arange(len(y))
    fit = lw.ols("y ~ x | shop + day", {"y": y, "x": X[:, 0], "shop": rows % 3, "day": rows % 7})
    with pytest.raises(lw.InputError, match="several fixed effects"):
        lw.plot.leverage(fit)


def test_a_fitted_line_and_its_band_equal_statsmodels():
    x = X[:, 0]
    ax = lw.plot.fitted_curve(lw.LinearRegression().fit(x[:, None], y), x, y, level=0.8, beyond=0.5)
    dots, curve = ax.lines
    grid = curve.get_xdata()
    theirs = sm.OLS(y, sm.add_constant(x)).fit().get_prediction(sm.add_constant(grid))
    assert_points(dots, x, y)
    assert_allclose(grid[[0, -1]], [x.min() - np.ptp(x) / 2, x.max() + np.ptp(x) / 2])
    assert_allclose(curve.get_ydata(), theirs.predicted_mean)
    assert_allclose(band(ax), theirs.conf_int(alpha=0.2))


def test_the_band_of_a_comparison_is_its_prediction_interval():
    result = lw.compare(TABLE[["area", "price"]], "price", method="linear")
    ax = lw.plot.fitted_curve(result, TABLE.area, level=0.8)
    expected = result.model.predict_table(pd.DataFrame({"area": ax.lines[0].get_xdata()}), level=0.8)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("area", "price")
    assert_allclose(ax.lines[0].get_ydata(), expected.prediction)
    assert_allclose(band(ax), expected[["lower", "upper"]])


def test_a_penalised_curve_has_no_band():
    model = lw.PolynomialRegression(alpha=1.0).fit(X[:, :1], y)
    assert not lw.plot.fitted_curve(model, X[:, :1], y).collections


def test_each_coefficient_path_equals_scikit_learn_and_has_its_name():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    alphas = [1000.0, 30.0, 1.0]
    expected = pd.DataFrame([linear_model.Ridge(alpha).fit(X, y).coef_ for alpha in alphas], columns=frame.columns)
    ax = lw.plot.coefficient_path(lw.Ridge(), frame, y, alphas=alphas)
    names = texts(ax.get_legend().get_texts())
    assert names == list(expected.abs().max().sort_values(ascending=False).index)
    for name, line in zip(names, ax.lines, strict=True):
        assert_points(line, alphas, expected[name])


def test_the_chosen_penalty_is_marked():
    model = lw.LassoCV().fit(X, y)
    assert_array_equal(lw.plot.coefficient_path(model, X, y).lines[-1].get_xdata(), model.alpha_)


def test_a_validation_curve_equals_scikit_learn():
    alphas = [0.1, 10.0, 1000.0]
    training, held_out = model_selection.validation_curve(
        linear_model.Ridge(), X, y, param_name="alpha", param_range=alphas, cv=FOLDS, scoring="neg_mean_squared_error"
    )
    errors = np.sqrt(-held_out.mean(axis=1))
    curve = lw.validation_curve(lw.Ridge(), X, y, "alpha", alphas, cv=FOLDS)
    ax = lw.plot.validation_curve(curve)
    lines = lines_by_label(ax)
    assert_points(lines["held-out rows"], alphas, errors)
    assert_points(lines["training rows"], alphas, np.sqrt(-training.mean(axis=1)))
    assert_points(ax.lines[1], [alphas[errors.argmin()]], [errors.min()])
    assert_allclose(band(ax), errors[:, None] + np.outer(curve.standard_error, [-1, 1]))
    assert ax.get_xscale() == "log"


def test_settings_that_are_not_numbers_are_spaced_evenly():
    ax = lw.plot.validation_curve(lw.validation_curve(lw.DecisionTreeRegressor(), X, y, "max_depth", [1, 5, None]))
    assert_array_equal(ax.lines[0].get_xdata(), [0, 1, 2])
    assert texts(ax.get_xticklabels()) == ["1", "5", "None"]


def test_a_learning_curve_ends_at_the_cross_validated_error():
    predicted = model_selection.cross_val_predict(linear_model.Ridge(), X, y, cv=FOLDS)
    ax = lw.plot.learning_curve(lw.learning_curve(lw.Ridge(), X, y, cv=FOLDS))
    last_point = lines_by_label(ax)["held-out rows"].get_xydata()[-1]
    assert_allclose(last_point, [90, np.sqrt(np.mean((predicted - y) ** 2))])
    assert ax.get_ylim()[0] == 0
    assert ax.get_ylim()[1] >= 1.05 * ax.dataLim.y1


def test_the_parts_of_the_error_are_drawn_under_their_names():
    alphas = [0.1, 10, 1e9]
    parts = lw.bias_variance(lw.Ridge(), X, y, "alpha", alphas, rounds=30)
    lines = lines_by_label(lw.plot.bias_variance(parts))
    assert_points(lines["variance"], alphas, parts.variance)
    assert_points(lines["bias² + noise"], alphas, parts.bias_squared_plus_noise)
    assert_points(lines["error"], alphas, parts.variance + parts.bias_squared_plus_noise)
    # At so large a penalty the model is the mean of the rows, which varies little.
    assert lines["variance"].get_ydata()[-1] == pytest.approx(y.var() / len(y), rel=0.8)


def test_the_parts_of_one_setting_are_bars():
    parts = lw.bias_variance(lw.Ridge(), X, y, rounds=10)
    expected = {"bias² + noise": parts.error - parts.variance, "variance": parts.variance, "error": parts.error}
    assert bars_by_label(lw.plot.bias_variance(parts)) == pytest.approx(expected)


def test_the_importances_of_a_tree_equal_scikit_learn():
    theirs = tree.DecisionTreeRegressor(max_depth=3, min_samples_leaf=8).fit(X, y).feature_importances_
    ours = lw.DecisionTreeRegressor(max_depth=3, min_samples_leaf=8).fit(X, y)
    assert bars_by_label(lw.plot.importance(ours)) == pytest.approx({f"x{j}": theirs[j] for j in range(3)})


def test_the_importance_in_a_comparison_is_the_rise_in_error():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 3000))
    result = lw.compare({"a": a, "b": b, "y": a + 3 * b + noise}, "y", method="linear")
    # Shuffling a column adds twice its term's variance to the squared error.
    expected = {"b": np.sqrt(1 + 18) - 1, "a": np.sqrt(1 + 2) - 1}
    assert bars_by_label(lw.plot.importance(result)) == pytest.approx(expected, rel=0.1)


def test_the_largest_importance_is_at_the_top():
    ax = lw.plot.importance({"small": 1, "large": 5, "harmful": -2})
    assert list(bars_by_label(ax).items()) == [("large", 5), ("small", 1), ("harmful", -2)]
    assert ax.yaxis_inverted()


def test_the_partial_dependence_of_a_line_is_its_slope():
    model = lw.LinearRegression().fit(X, y)
    grid, mean = lw.plot.partial_dependence(model, X, 2).lines[0].get_data()
    assert_allclose(np.diff(mean) / np.diff(grid), model.coef_[2])


def test_partial_dependence_equals_scikit_learn():
    model = lw.KNeighborsRegressor().fit(X, y)
    grid, mean = lw.plot.partial_dependence(model, X, "x2").lines[0].get_data()
    assert_allclose(grid[[0, -1]], np.percentile(X[:, 2], [2, 98]))
    assert_allclose(mean, inspection.partial_dependence(model, X, [2], custom_values={2: grid}).average[0])


@pytest.mark.parametrize("is_comparison", [True, False])
def test_each_level_has_its_mean_prediction(is_comparison, compared):
    rows = TABLE.drop(columns="price")
    model = compared.model if is_comparison else lw.DecisionTreeRegressor().fit(rows, TABLE.price)
    towns = ["Colne", "Brill", "Ashby"]  # the cheapest first
    ax = lw.plot.partial_dependence(model, rows, "town")
    assert texts(ax.get_yticklabels()) == towns
    assert_allclose(ax.lines[0].get_xdata(), [model.predict(rows.assign(town=town)).mean() for town in towns])


STEPS = pd.DataFrame({"age": [1, 2, 3, 4], "price": [10, 10, 50, 70]})


def boxes(ax):
    return {box.get_text(): box.get_position() for box in ax.texts}


def test_a_tree_has_each_test_midway_above_its_children():
    ax = lw.plot.tree(lw.DecisionTreeRegressor().fit(STEPS[["age"]], STEPS.price))
    assert boxes(ax) == {"age <= 2.5": (0.75, 0), "10": (0, -1), "age <= 3.5": (1.5, -1), "50": (1, -2), "70": (2, -2)}


def test_a_tree_is_cut_at_the_depth_asked_for():
    ax = lw.plot.tree(lw.DecisionTreeRegressor().fit(STEPS[["age"]], STEPS.price), max_depth=1)
    assert boxes(ax) == {"age <= 2.5": (0.5, 0), "10": (0, -1), "…": (1, -1)}


def test_the_bars_of_an_explanation_are_the_terms_of_a_linear_model():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 50, (101, 3)), columns=["a", "b", "c"])
    model = lw.compare(table.assign(y=table @ [2, -5, 1]), "y", method="linear").model
    row = table.median() + np.array([3, 2, 1])
    explanations = model.explain(row.to_dict())
    a, b, c = (f"{name} = {value:g}" for name, value in row.items())
    assert bars_by_label(lw.plot.explanation(explanations)) == pytest.approx({b: -10, a: 6, c: 1})
    assert bars_by_label(lw.plot.explanation(explanations, most=1)) == pytest.approx({b: -10, "2 other columns": 7})
