"""What a script written for scikit-learn asks of the estimators that are not made of trees."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from simulated import curved
from sklearn import linear_model, neighbors
from sklearn.base import clone
from sklearn.metrics import make_scorer, max_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import leastwise as lw
from leastwise.estimators.base import Data
from leastwise.estimators.parameters import inert_parameters
from leastwise.estimators.splits import folds_for, hold_out

X, y = curved(120)
QUERIES = curved(30, seed=1)[0]
Y = np.column_stack([y, X[:, 0], np.random.default_rng(2).normal(size=len(y))])
WEIGHTS = np.random.default_rng(3).uniform(0.5, 2, len(y))
GROUPS = np.arange(len(y)) // 6
ALPHAS = [3.0, 0.01, 1000.0, 30.0]


def name(model):
    return type(model).__name__


# For each estimator, another value of every parameter that has no effect.
_OF_DESCENT = {"precompute": True, "copy_X": False, "selection": "random"}
INERT = [
    (lw.LinearRegression(), {"copy_X": False, "tol": 0.5}),
    (lw.Ridge(), {"copy_X": False, "max_iter": 1, "tol": 0.5, "solver": "sag", "random_state": 3}),
    (lw.RidgeCV(), {"gcv_mode": "svd"}),
    (lw.ElasticNet(0.01), _OF_DESCENT | {"random_state": 3}),
    (lw.ElasticNetCV(alphas=5), _OF_DESCENT | {"verbose": 2}),
    (lw.TweedieRegressor(), {"solver": "newton-cholesky", "verbose": 1}),
    (lw.QuantileRegressor(alpha=0), {"solver": "highs-ds", "solver_options": {"maxiter": 1}}),
    (lw.SGDRegressor(random_state=0), {"verbose": 1}),
    (lw.KNeighborsRegressor(), {"algorithm": "ball_tree", "leaf_size": 2}),
    (
        lw.MLPRegressor(8, max_iter=3, random_state=0),
        {"verbose": True, "power_t": 1, "momentum": 0, "nesterovs_momentum": False, "max_fun": 1},
    ),
]


@pytest.mark.parametrize(("model", "others"), INERT, ids=name)
def test_inert_parameters_change_nothing(model, others):
    assert others.keys() == set(inert_parameters(type(model)))
    changed = clone(model).set_params(**others)
    assert_array_equal(changed.fit(X, y).predict(QUERIES), clone(model).fit(X, y).predict(QUERIES))


@pytest.mark.parametrize(("model", "parameter"), [(model, one) for model, others in INERT for one in others], ids=str)
def test_inert_parameters_are_checked(model, parameter):
    with pytest.raises(lw.InputError, match=parameter):
        clone(model).set_params(**{parameter: "nonsense"}).fit(X, y)


def test_an_alpha_for_each_target():
    ours, theirs = (kind(np.array([0.1, 10, 300])).fit(X, Y, WEIGHTS) for kind in (lw.Ridge, linear_model.Ridge))
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), atol=1e-9)
    with pytest.raises(lw.InputError, match="one for each target"):
        lw.Ridge([1, 2]).fit(X, Y)


@pytest.mark.parametrize("scoring", [None, "r2", "neg_mean_absolute_error"])
@pytest.mark.parametrize(("target", "per_target"), [(y, False), (Y, False), (Y, True)], ids=["one", "three", "each"])
@pytest.mark.parametrize("columns", [X, curved(120, 130)[0]], ids=["tall", "wide"])
def test_leaving_one_out_as_scikit_learn_does(scoring, target, per_target, columns):
    settings = {"scoring": scoring, "store_cv_results": True, "alpha_per_target": per_target}
    ours, theirs = (kind(ALPHAS, **settings).fit(columns, target) for kind in (lw.RidgeCV, linear_model.RidgeCV))
    for attribute in ("alpha_", "best_score_", "cv_results_", "coef_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-7, err_msg=attribute)


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_weighted_results_by_row(scoring):
    ours, theirs = (
        kind(ALPHAS, scoring=scoring, store_cv_results=True).fit(X, y, WEIGHTS)
        for kind in (lw.RidgeCV, linear_model.RidgeCV)
    )
    assert_allclose(ours.cv_results_, theirs.cv_results_, atol=1e-9)


@pytest.mark.parametrize("scoring", ["r2", make_scorer(max_error, greater_is_better=False)], ids=["name", "function"])
def test_scoring_by_folds_is_a_grid_search(scoring, tmp_path):
    search = GridSearchCV(linear_model.Ridge(), {"alpha": ALPHAS}, scoring=scoring, cv=KFold(4)).fit(X, y)
    lw.save(lw.RidgeCV(ALPHAS, scoring=scoring, cv=KFold(4)).fit(X, y), tmp_path / "m.lwm")
    ours = lw.load(tmp_path / "m.lwm")
    assert ours.alpha_ == search.best_params_["alpha"]
    assert ours.best_score_ == pytest.approx(search.best_score_)


WIDE = curved(120, 400)[0]
CONVEX = [
    (lw.Lasso(0.01, tol=1e-10), X, y),
    (lw.ElasticNet(0.01, tol=1e-10), WIDE, Y),
    (lw.HuberRegressor(), X, y),
    (lw.PoissonRegressor(alpha=0.01), X, np.abs(y)),
]


@pytest.mark.parametrize(("model", "columns", "target"), CONVEX, ids=name)
def test_a_warm_start_from_another_problem_reaches_the_same_optimum(model, columns, target):
    warm = clone(model).set_params(warm_start=True).fit(columns[::-1] / 1000, target)
    with_constant = np.column_stack([np.ones(len(columns)), columns[:, 1:]])
    cold = clone(model).fit(with_constant, target)
    assert_allclose(warm.fit(with_constant, target).coef_, cold.coef_, atol=1e-6)


@pytest.mark.parametrize(("model", "columns", "target"), CONVEX, ids=name)
def test_a_warm_start_gives_up_an_unwanted_intercept(model, columns, target):
    warm = clone(model).set_params(warm_start=True).fit(columns, target).set_params(fit_intercept=False)
    cold = clone(model).set_params(fit_intercept=False).fit(columns, target)
    assert_allclose(warm.fit(columns, target).predict(columns), cold.predict(columns), atol=1e-5)


@pytest.mark.parametrize(("model", "columns", "target"), CONVEX, ids=name)
def test_a_warm_start_from_the_optimum_takes_fewer_steps(model, columns, target):
    warm = clone(model).set_params(warm_start=True).fit(columns, target)
    cold_steps = warm.n_iter_
    assert warm.fit(columns, target).n_iter_ < cold_steps


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [lw.SGDRegressor(eta0=1e-3, learning_rate="constant"), lw.MLPRegressor(16)], ids=name)
def test_warm_epochs_add_up(model):
    warm = clone(model).set_params(max_iter=1, warm_start=True, random_state=0)
    for _ in range(20):
        warm.fit(X, y)
    at_once = clone(model).set_params(max_iter=20, random_state=0).fit(X, y)
    assert warm.score(X, y) == pytest.approx(at_once.score(X, y), abs=0.03)


def test_a_warm_start_needs_the_same_columns_and_layers():
    with pytest.raises(ValueError, match="features"):
        lw.Lasso(warm_start=True).fit(X, y).fit(X[:, :2], y)
    with pytest.raises(lw.InputError, match="hidden_layer_sizes"):
        lw.MLPRegressor(4, max_iter=1, warm_start=True).fit(X, y).set_params(hidden_layer_sizes=5).fit(X, y)


@pytest.mark.parametrize("average", [True, 50, 200])
def test_averaged_descent_is_scikit_learns_on_standardised_rows(average):
    columns, target = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X, y))
    settings = {"penalty": None, "learning_rate": "constant", "eta0": 0.01, "shuffle": False, "tol": None}
    ours, theirs = (
        kind(average=average, max_iter=3, **settings).fit(columns, target)
        for kind in (lw.SGDRegressor, linear_model.SGDRegressor)
    )
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), atol=1e-9)


def test_descent_stops_early_where_it_overfits():
    columns, target = curved(400, 300)
    early, late = (
        lw.SGDRegressor(early_stopping=stops, random_state=0).fit(columns, target) for stops in (True, False)
    )
    assert early.n_iter_ < late.n_iter_ / 2


@pytest.mark.parametrize("rate", [3, 100])
def test_a_network_that_diverged_is_an_error(rate):
    with pytest.raises(lw.DivergenceError, match="learning_rate_init"):
        lw.MLPRegressor((50, 50), learning_rate_init=rate, max_iter=5, random_state=0).fit(X, y)


def inverse_square(distances):
    return 1 / (1 + distances**2)


@pytest.mark.parametrize("weights", ["uniform", "distance", inverse_square])
@pytest.mark.parametrize(
    "distance", [{"p": 1.5}, {"p": 3}, {"p": np.inf}, {"metric": "chebyshev"}, {"p": 1.0}], ids=str
)
def test_neighbours_by_any_power(weights, distance):
    ours, theirs = (
        kind(7, weights=weights, **distance).fit(X, Y)
        for kind in (lw.KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), atol=1e-10)
    assert_allclose(*(model.kneighbors_graph(mode="distance").toarray() for model in (ours, theirs)))


def test_a_power_below_one():
    distances, _ = lw.KNeighborsRegressor(p=0.5).fit(X, y).kneighbors(QUERIES)
    assert_allclose(distances, np.sort(cdist(QUERIES, X, "minkowski", p=0.5))[:, :5])


def test_chebyshev_ties_are_shared_and_saved(tmp_path):
    ring = [[i, j] for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    lw.save(lw.KNeighborsRegressor(1, p=np.inf).fit([*ring, [5, 5]], [*range(8), 99]), tmp_path / "m.lwm")
    assert lw.load(tmp_path / "m.lwm").predict([[0, 0]]) == pytest.approx(3.5)


def test_no_neighbours_is_not_the_default_number():
    with pytest.raises(lw.InputError, match="n_neighbors"):
        lw.KNeighborsRegressor().fit(X, y).kneighbors(QUERIES, 0)


def test_what_cannot_leave_python_is_named(tmp_path):
    by_function = lw.KNeighborsRegressor(weights=inverse_square).fit(X, y)
    with pytest.raises(lw.InputError, match="'weights' parameter is a function"):
        lw.save(by_function, tmp_path / "m.lwm")
    with pytest.raises(lw.InputError, match="'weights' parameter is a function"):
        lw.export(by_function, tmp_path / "m.onnx")
    with pytest.raises(lw.InputError, match="p=3"):
        lw.export(lw.KNeighborsRegressor(p=3).fit(X, y), tmp_path / "m.onnx")


def test_isotonic_in_a_pipeline_of_frames():
    steps = make_pipeline(lw.IsotonicRegression(), lw.Ridge()).set_output(transform="pandas")
    steps.fit(pd.DataFrame({"x": X[:, 0]}), y)
    assert steps[-1].feature_names_in_.tolist() == ["isotonicregression0"]


def test_isotonic_between_knots_that_all_but_touch():
    model = lw.IsotonicRegression().fit([0, 4e-320, 1], [1, 3, 5])
    assert_allclose(model.predict([-1, 0, 2e-320, 0.5, 2]), [1, 1, 2, 4, 5], rtol=1e-3)


def test_saving_after_a_request_for_metadata(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = lw.RidgeCV(cv=GroupKFold(3)).set_fit_request(sample_weight=True, groups=True)
        make_pipeline(model).fit(X, y, sample_weight=WEIGHTS, groups=GROUPS)
    lw.save(model, tmp_path / "m.lwm")
    assert_array_equal(lw.load(tmp_path / "m.lwm").predict(QUERIES), model.predict(QUERIES))


def test_routed_groups_can_be_for_the_splitter_alone():
    unrouted = cross_val_score(lw.RidgeCV(), X, y, cv=GroupKFold(3), groups=GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(lw.RidgeCV(), X, y, cv=GroupKFold(3), params={"groups": GROUPS})
    assert_array_equal(routed, unrouted)


def grouped_rows():
    """Each row's target is its group, so that it can be followed through dropping and sorting."""
    data = Data(X=X, y=GROUPS.astype(float), weights=np.arange(len(y)) % 5.0)
    return data.without_zero_weights().with_groups([f"group {group}" for group in GROUPS]).canonical()


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(4)], ids=str)
def test_no_fold_splits_a_group(cv):
    data = grouped_rows()
    shared = [set(data.y[fold.train]) & set(data.y[fold.test]) for fold in folds_for(cv, data, seed=0)]
    assert len(shared) > 2
    assert not any(shared)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.95])
def test_early_stopping_splits_no_group(share):
    training, held_out = hold_out(grouped_rows(), share, seed=0)
    assert not set(training.y) & set(held_out.y)
    assert len(held_out.y) == pytest.approx(share * 96, abs=3)


@pytest.mark.parametrize("model", [lw.RidgeCV(), lw.LassoCV(alphas=10), lw.ElasticNetCV(alphas=10)], ids=name)
def test_groups_show_that_copies_of_noise_cannot_be_predicted(model):
    random = np.random.default_rng(0)
    columns, target = random.normal(size=(20, 40))[GROUPS], random.normal(size=20)[GROUPS]
    by_row, by_group = (clone(model).fit(columns, target, groups=groups) for groups in (None, GROUPS))
    assert by_group.alpha_ > 10 * by_row.alpha_


def test_the_automatic_estimate_holds_out_groups():
    random = np.random.default_rng(0)
    columns = random.normal(size=(20, 2))[GROUPS] + random.normal(0, 1e-3, (120, 2))
    model = lw.AutoRegressor(method="knn", effort="quick").fit(columns, random.normal(size=20)[GROUPS], groups=GROUPS)
    assert model.estimate_.r2 < 0.3
    assert model.predict(columns).shape == (120,)


@pytest.mark.parametrize(
    "model",
    [
        lw.RidgeCV(),
        lw.LassoCV(),
        lw.AdditiveRegressor(),
        lw.SGDRegressor(early_stopping=True),
        lw.MLPRegressor(early_stopping=True),
    ],
    ids=name,
)
def test_one_group_cannot_be_held_out(model):
    with pytest.raises(lw.InputError, match="one group"):
        model.fit(X, y, groups=np.zeros(len(y)))


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "groups", "complaint"),
    [
        (KFold(7), GROUPS, "same group"),
        (3, GROUPS[1:], "one label for each"),
        (3, np.where(GROUPS, GROUPS, np.nan), "missing"),
        (3, [None, *map(str, GROUPS[1:])], "missing"),
    ],
)
def test_bad_groups_are_named(cv, groups, complaint):
    with pytest.raises(lw.InputError, match=complaint):
        lw.LassoCV(cv=cv).fit(X, y, groups=groups)


def test_a_comparison_gives_its_predictions_and_importances():
    table = pd.DataFrame({"x": X[:, 0], "noise": Y[:, 2], "y": 3 * X[:, 0] + X[:, 1]})
    table.loc[4, "y"] = np.nan
    result = lw.compare(table, "y", method="linear", effort="quick")
    held_out = result.held_out_predictions
    assert_array_equal(held_out.row - 1, table.dropna().index)
    assert_array_equal(held_out.actual, table.y.dropna())
    assert np.sqrt(np.mean((held_out.actual - held_out.prediction) ** 2)) == pytest.approx(result.estimate.rmse)
    assert list(result.importances) == ["x", "noise"]
