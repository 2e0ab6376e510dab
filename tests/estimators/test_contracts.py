"""What every estimator promises."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from simulated import curved, frame
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import leastwise as lw
from leastwise.estimators.adapter import Learner

REGRESSORS = [
    lw.DummyRegressor(),
    lw.LinearRegression(),
    lw.Ridge(),
    lw.RidgeCV(),
    lw.Lasso(0.01),
    lw.LassoCV(alphas=20),
    lw.ElasticNet(0.01),
    lw.ElasticNetCV(alphas=20),
    lw.HuberRegressor(),
    lw.QuantileRegressor(alpha=0.01),
    lw.TweedieRegressor(alpha=0),
    lw.SGDRegressor(random_state=0),
    lw.PolynomialRegression(),
    lw.AdditiveRegressor(max_pairs=2),
    lw.KNeighborsRegressor(),
    lw.LocalRegression(),
    lw.IsotonicRegression(),
    lw.DecisionTreeRegressor(),
    lw.ModelTreeRegressor(),
    lw.RandomForestRegressor(10, random_state=0),
    lw.ExtraTreesRegressor(10, random_state=0),
    lw.BaggingRegressor(random_state=0),
    lw.HistGradientBoostingRegressor(min_samples_leaf=5, max_iter=30, random_state=0),
    lw.MLPRegressor((16,), max_iter=40, random_state=0),
    lw.KernelRegression(),
    lw.AutoRegressor(method=["ridge", "tree"], effort="quick"),
]
# These refuse the targets below, so tests/methods/linear/test_generalised.py holds them to the same promises.
OF_POSITIVE_TARGETS = [lw.PoissonRegressor(), lw.GammaRegressor(), lw.TweedieRegressor(power=1.5)]

# Every exception to a contract, with its reason.
FIXED_PENALTY = "a fixed alpha has units"
EXCEPTIONS = {
    "column scale": dict.fromkeys(("Ridge", "Lasso", "ElasticNet"), FIXED_PENALTY)
    | dict.fromkeys(("HuberRegressor", "QuantileRegressor"), FIXED_PENALTY)
    | dict.fromkeys(("RidgeCV", "LassoCV", "ElasticNetCV"), "one penalty covers all columns, in their own units")
    | dict.fromkeys(("KNeighborsRegressor", "LocalRegression"), "distance is over unscaled columns"),
    "target scale": dict.fromkeys(("Lasso", "ElasticNet"), FIXED_PENALTY)
    | {"HuberRegressor": FIXED_PENALTY}
    | {"ElasticNetCV": "its two penalties have different units"},
    "constant column": dict.fromkeys(("KNeighborsRegressor", "LocalRegression"), "distance is over unscaled columns"),
    "repeats": dict.fromkeys(
        ("RidgeCV", "LassoCV", "ElasticNetCV", "AutoRegressor"), "a weighted row is held out whole, but repeats are not"
    )
    | dict.fromkeys(("KNeighborsRegressor", "LocalRegression"), "a row counts once toward the neighbours")
    | dict.fromkeys(("ModelTreeRegressor", "HistGradientBoostingRegressor"), "a row counts once toward a leaf's size")
    | dict.fromkeys(
        ("KernelRegression", "AdditiveRegressor"), "repeated rows would tell the likelihood that there is no noise"
    ),
    "weight scale": dict.fromkeys(("Ridge", "HuberRegressor"), "a fixed alpha is set against the total weight"),
}
# scikit-learn's own check of repeats hands these its folds, or has too few rows for a neighbourhood to matter.
PASS_ITS_CHECK_OF_REPEATS = ("RidgeCV", "LassoCV", "ElasticNetCV", "LocalRegression")


def name(estimator):
    return type(estimator).__name__


def each(*, but=None):
    return pytest.mark.parametrize(
        "model", [one for one in REGRESSORS if name(one) not in EXCEPTIONS.get(but, ())], ids=name
    )


def columns_for(model, X):
    return X[:, :1] if name(model) == "IsotonicRegression" else X


def predictions(model, X, y, queries, **fit):
    return clone(model).fit(columns_for(model, X), y, **fit).predict(columns_for(model, queries))


X, y = curved(150)
QUERIES = curved(40, seed=1)[0]


def test_every_estimator_is_under_contract():
    public = {one for one in lw.__all__ if hasattr(getattr(lw, one), "fit")}
    assert public == {*map(name, REGRESSORS + OF_POSITIVE_TARGETS), "RegressionClassifier"}


def checks_expected_to_fail(estimator):
    reason = EXCEPTIONS["repeats"].get(name(estimator))
    if reason is None or name(estimator) in PASS_ITS_CHECK_OF_REPEATS:
        return {}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*REGRESSORS, *OF_POSITIVE_TARGETS, lw.RegressionClassifier()], expected_failed_checks=checks_expected_to_fail
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model", [one for one in REGRESSORS if name(one) not in ("DummyRegressor", "IsotonicRegression")], ids=name
)
def test_column_names_are_checked(model):
    check_dataframe_column_names_consistency(name(model), clone(model))


@each(but="column scale")
def test_units_of_columns(model):
    units = np.array([1e-12, 1e12, 3.0, 1e-5])
    assert_allclose(predictions(model, X * units, y, QUERIES * units), predictions(model, X, y, QUERIES), atol=1e-4)


@each(but="target scale")
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_of_target(model, unit):
    assert_allclose(predictions(model, X, y * unit, QUERIES) / unit, predictions(model, X, y, QUERIES), atol=1e-4)


@each()
def test_shift(model):
    near, target, queries = ((values + 1e9) - 1e9 for values in (X, y, QUERIES))  # the digits that survive
    assert_allclose(
        predictions(model, near + 1e9, target + 1e9, queries + 1e9) - 1e9,
        predictions(model, near, target, queries),
        atol=2e-3,
    )


def beside(X, column, dtype=np.float64):
    """The column comes first, where isotonic regression sees it."""
    return np.column_stack([np.broadcast_to(column, len(X)), X]).astype(dtype)


def rounded_both_ways(value, dtype=np.float64):
    """Rounded up just where the target is high, so that there is every temptation to learn from it."""
    return np.where(y > 0, np.nextafter(dtype(value), dtype(np.inf)), dtype(value))


BARELY_PENALISED = [lw.Ridge(1e-30), lw.Lasso(1e-25), lw.ElasticNet(1e-25), lw.LinearRegression(positive=True)]
VARIANTS = [lw.ModelTreeRegressor(n_neighbors=3), lw.MLPRegressor((), max_iter=20, random_state=0)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [*REGRESSORS, *BARELY_PENALISED, *VARIANTS], ids=name)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding_is_constant(model, dtype):
    queries = beside(QUERIES, 0.3001)
    rounded = predictions(model, beside(X, rounded_both_ways(0.3, dtype), dtype), y, queries)
    exact = predictions(model, beside(X, 0.3, dtype), y, queries)
    assert_allclose(rounded, exact, atol=1e-9)


@each(but="constant column")
@pytest.mark.parametrize("size", [3e-20, 3e20])
def test_a_constant_column_has_no_effect(model, size):
    fitted = clone(model).fit(columns_for(model, beside(X, rounded_both_ways(size))), y)
    same, doubled = (fitted.predict(columns_for(model, beside(QUERIES, value))) for value in (size, 2 * size))
    assert_allclose(doubled, same, atol=1e-9)


@each()
def test_row_order(model):
    order, tied, target = np.random.default_rng(0).permutation(len(y)), X.round(), y.round(1)
    assert_allclose(
        predictions(model, tied[order], target[order], QUERIES), predictions(model, tied, target, QUERIES), atol=1e-7
    )


@each()
def test_thread_count(model):
    X, y = curved(2500 if name(model) in ("KernelRegression", "LocalRegression") else 30_000, 8)
    model = clone(model).set_params(
        **{"MLPRegressor": {"max_iter": 2}, "KernelRegression": {"max_landmarks": 300}}.get(name(model), {})
    )
    one, three = (predictions(model.set_params(n_jobs=jobs), X, y, X[:3000]) for jobs in (1, 3))
    assert_array_equal(one, three)


@each()
def test_zero_weight_is_a_deleted_row(model):
    kept = np.arange(len(y)) % 4 > 0
    assert_allclose(
        predictions(model, X, y + 100 * ~kept, QUERIES, sample_weight=kept),
        predictions(model, X[kept], y[kept], QUERIES),
        atol=1e-9,
    )


@each(but="repeats")
def test_whole_weight_is_a_repeated_row(model):
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    repeated = predictions(model, X.repeat(counts, axis=0), y.repeat(counts), QUERIES)
    assert_allclose(predictions(model, X, y, QUERIES, sample_weight=counts), repeated, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        lw.HistGradientBoostingRegressor(min_samples_leaf=1, max_iter=30, l2_regularization=3.0),
        lw.HistGradientBoostingRegressor("absolute_error", min_samples_leaf=1, max_iter=5),
        lw.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        lw.KernelRegression(0.1, length_scale=2.0),
    ],
    ids=repr,
)
def test_whole_weight_is_a_repeated_row_where_no_rows_are_counted(model):
    counts = np.random.default_rng(0).integers(1, 12, len(y))
    repeated = predictions(model, X.repeat(counts, axis=0), y.repeat(counts), QUERIES)
    assert_allclose(predictions(model, X, y, QUERIES, sample_weight=counts), repeated, atol=1e-6)


COUNTING_ROWS = [
    lw.DecisionTreeRegressor(min_samples_leaf=10),
    lw.DecisionTreeRegressor(min_samples_split=0.2, max_features=2, random_state=0),
    lw.RandomForestRegressor(5, min_samples_leaf=10, random_state=0),
    lw.ExtraTreesRegressor(5, min_samples_split=20, random_state=0),
    lw.BaggingRegressor(lw.KNeighborsRegressor(), random_state=0),
    lw.BaggingRegressor(make_pipeline(StandardScaler(), lw.Ridge()), random_state=0),
    lw.HistGradientBoostingRegressor(subsample=0.7, max_iter=10, random_state=0),
    lw.ModelTreeRegressor(n_neighbors=5),
    lw.LocalRegression(span=0.2, robust_passes=1),
]


@pytest.mark.parametrize(
    "model", [one for one in REGRESSORS if name(one) not in EXCEPTIONS["weight scale"]] + COUNTING_ROWS, ids=name
)
@pytest.mark.parametrize(("fewest", "most"), [(1, 4), (10**5, 10**7)])
def test_units_of_weights(model, fewest, most):
    people = np.random.default_rng(0).integers(fewest, most, len(y))
    whole, in_millions = (predictions(model, X, y, QUERIES, sample_weight=people / unit) for unit in (1, 1e6))
    assert_allclose(whole, in_millions, atol=1e-6)


@pytest.mark.parametrize("model", [*COUNTING_ROWS, lw.KNeighborsRegressor(), lw.Ridge()], ids=name)
def test_a_bootstrap_sample_is_fitted_as_its_repeated_rows(model):
    drawn = np.sort(np.random.default_rng(0).choice(150, 150))
    learned = Learner(estimator=model, X=np.vstack([X, QUERIES]))(drawn, y[drawn], np.arange(150, 190))
    assert_allclose(learned[0], predictions(model, X[drawn], y[drawn], QUERIES), atol=1e-9)


@each()
def test_a_row_predicts_the_same_alone(model):
    fitted, queries = clone(model).fit(columns_for(model, X), y), columns_for(model, QUERIES)
    together = fitted.predict(np.vstack([queries, queries[:1] * 1e30]))[:-1]
    assert_allclose([fitted.predict(row[None])[0] for row in queries], together, atol=1e-9)


@each()
def test_every_fitted_attribute_is_saved_or_said_not_to_be(model, tmp_path):
    extras = {"oob_score": True, "bootstrap": True, "early_stopping": True}
    fitted = clone(model).set_params(**{key: extras[key] for key in extras.keys() & model.get_params().keys()})
    fitted.fit(frame(columns_for(model, X), y).drop(columns="y"), y)
    lw.save(fitted, tmp_path / "m.lwm")
    assert vars(lw.load(tmp_path / "m.lwm")).keys() == vars(fitted).keys() - set(fitted._unsaved)


def test_saved_models_predict_the_same_in_a_new_process(tmp_path):
    expected = []
    for index, model in enumerate([*REGRESSORS, lw.RegressionClassifier()]):
        fitted = clone(model).fit(X[:, :1], y > 0 if name(model) == "RegressionClassifier" else y)
        lw.save(fitted, tmp_path / f"{index}.lwm")
        expected.append(fitted.predict(QUERIES[:, :1]))
        assert repr(lw.load(tmp_path / f"{index}.lwm")) == repr(fitted)
    np.save(tmp_path / "queries", QUERIES[:, :1])
    code = (
        "import leastwise as lw, numpy as np; "
        f"np.save('out', [lw.load(f'{{k}}.lwm').predict(np.load('queries.npy')) for k in range({len(expected)})])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "parameter", "values"),
    [
        (lw.Ridge(), "alpha", [0.0, 100, 1]),
        (lw.Lasso(), "alpha", [0.01, 0.3, 0.1]),
        (lw.ElasticNet(), "alpha", [0.01, 0.3]),
        (lw.KNeighborsRegressor(weights="distance"), "n_neighbors", [3, 1, 20]),
        (lw.DecisionTreeRegressor(), "max_depth", [1, 4, None]),
        (lw.DecisionTreeRegressor(), "ccp_alpha", [0, 0.01, 0.1]),
        (lw.ModelTreeRegressor(), "n_committees", [1, 4, 6]),
        (lw.RandomForestRegressor(random_state=0), "n_estimators", [1, 7, 3]),
        (lw.HistGradientBoostingRegressor(), "max_iter", [1, 30, 7]),
        (lw.KernelRegression(), "alpha", [0.01, 1]),
    ],
    ids=str,
)
def test_each_point_of_a_path_is_a_fresh_fit(model, parameter, values):
    copy = clone(model)
    path = copy._path(copy._data(X, y, None), parameter, values)
    states = [path.state(index) for index in range(len(values))]
    assert_allclose([state.predict(QUERIES) for state in states], path.predict(QUERIES), atol=1e-8)
    learn = Learner(estimator=model, X=np.vstack([X, QUERIES]), name=parameter, values=values)
    along = learn(np.arange(150), y, np.arange(150, 190))
    assert_allclose(
        along,
        [predictions(clone(model).set_params(**{parameter: value}), X, y, QUERIES) for value in values],
        atol=1e-8,
    )


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


AWKWARD = {
    "one row": (X[:1], y[:1]),
    "two rows": (X[:2], y[:2]),
    "one column": (X[:, :1], y),
    "constant column": (np.column_stack([np.full(150, 0.1), X]), y),
    "all constant": (np.full((20, 2), 0.1), y[:20]),
    "constant target": (X, np.full(150, 0.3)),
    "duplicate rows": (X[:5].repeat(20, axis=0), y[:100]),
    "wide": curved(12, 40),
    "float32": (X.astype(np.float32), y.astype(np.float32)),
    "small integers": ((X * 40).astype(np.int8), (y * 20).astype(np.int8)),
    "read-only": (read_only(X), read_only(y)),
    "strided": (np.asfortranarray(X)[::2, ::-1], y[::2]),
}


@each()
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input(model, case):
    X, y = AWKWARD[case]
    before = X.copy(), y.copy()
    try:
        predicted = predictions(model, X, y, X)
    except lw.InputError:
        assert case in ("one row", "two rows", "all constant") and name(model).endswith(("CV", "AutoRegressor"))
        return
    assert np.isfinite(predicted).all() and predicted.shape == y.shape
    if case == "constant target":
        assert_allclose(predicted, 0.3, atol=1e-6)
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])


@each()
def test_sparse_input_is_the_same_as_dense(model):
    thin = X * (np.abs(X) > 0.7)
    assert_allclose(
        predictions(model, sparse.csc_array(thin), y, sparse.csr_array(QUERIES)),
        predictions(model, thin, y, QUERIES),
        atol=2e-3,
    )


@pytest.mark.parametrize(
    "model",
    [
        lw.LassoCV(),
        lw.RidgeCV(cv=5),
        lw.HistGradientBoostingRegressor(random_state=0),
        lw.MLPRegressor((8,), early_stopping=True, random_state=0),
        lw.KernelRegression(max_landmarks=50),
        lw.RandomForestRegressor(5, min_samples_leaf=20, random_state=0),
        lw.AutoRegressor(method="tree"),
    ],
    ids=name,
)
def test_many_rows_of_few_kinds(model):
    random = np.random.default_rng(0)
    flags = random.integers(0, 2, (12_000, 3))
    outcome = random.random(12_000) < 0.2 + 0.5 * flags[:, 0]
    assert model.fit(flags, outcome).score(flags, outcome) > 0.24


@each()
@pytest.mark.parametrize("size", [1e-30, 1e9, 1e20])
def test_the_size_of_equal_weights_breaks_nothing(model, size):
    assert np.isfinite(predictions(model, X, y, QUERIES, sample_weight=np.full(len(y), size))).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("kind", ["LinearRegression", "Ridge", "Lasso", "KNeighborsRegressor", "DecisionTreeRegressor"])
def test_a_target_of_one_column_gives_scikit_learns_shape(kind):
    ours, theirs = getattr(lw, kind)(), dict(all_estimators("regressor"))[kind]()
    assert ours.fit(X, y[:, None]).predict(X).shape == theirs.fit(X, y[:, None]).predict(X).shape


def test_a_ragged_list_is_named():
    with pytest.raises(lw.InputError, match="'alpha' parameter"):
        lw.Ridge(alpha=[[1, 2], [3]]).fit(X, y)


def test_bad_parameters_are_named():
    with pytest.raises(lw.InputError, match=r"'n_neighbors' parameter of KNeighborsRegressor must be a whole number"):
        lw.KNeighborsRegressor(0).fit(X, y)


def test_inside_a_pipeline_and_a_parallel_search():
    table = frame(X, y).assign(kind=np.where(X[:, 0] > 0, "a", "b"))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    grid = {"ridge": [lw.DummyRegressor(), lw.Ridge(), lw.HistGradientBoostingRegressor(min_samples_leaf=5)]}
    search = GridSearchCV(make_pipeline(encode, lw.Ridge()), grid, n_jobs=2).fit(table.drop(columns="y"), y)
    assert name(pickle.loads(pickle.dumps(search.best_estimator_))[-1]) == "HistGradientBoostingRegressor"


@pytest.mark.parametrize("model", [lw.KernelRegression(), lw.KNeighborsRegressor()], ids=name)
def test_a_pickle_holds_nothing_that_predicting_laid_out_for_this_processor(model):
    state = clone(model).fit(X, y).state_
    before = len(pickle.dumps(state))
    state.predict(X)
    assert len(pickle.dumps(state)) == before


def busy(_=None):
    X, y = curved(20_000, 8)
    return [
        predictions(model, X, y, X[:2000])
        for model in (lw.HistGradientBoostingRegressor(max_iter=10, random_state=0), lw.KNeighborsRegressor())
    ]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_from_threads_and_after_a_fork():
    expected = busy()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(busy, range(4))), [expected] * 4)
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        child = context.Process(target=lambda: sys.exit(not np.array_equal(busy(), expected)))
        child.start()
        child.join(60)
        assert child.exitcode == 0
