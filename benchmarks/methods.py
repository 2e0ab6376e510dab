"""Each estimator beside scikit-learn and the fastest other library for the same work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn import ensemble, isotonic, linear_model, model_selection, neighbors, neural_network, tree

import leastwise as lw
from benchmarks.simulated import counts, friedman, interacting, linear, panel
from benchmarks.timing import best_times, seconds_text, verdict

TITLE = "Methods"
METHOD = """\
Simulated data, through each library's public interface with its validation, on all cores: the least of three to
nine runs taken in turns, or one run where that takes over 6 s. The speed-up is over the fastest peer.
Answers are compared with that peer's:
by the largest difference as a share of their spread, or by our error over theirs on fresh rows."""


@dataclass
class Race:
    """`ours` and each of the `peers` do the work, and `answer` turns what they return into numbers to compare."""

    ours: Callable
    peers: dict[str, Callable]
    answer: Callable = np.asarray
    actual: np.ndarray | None = None  # given, answers are predictions and errors are compared
    tolerance: float = 1e-6
    calls: int = 1


def fitting(X, y, queries, ours, peers, **checks):
    def fit(estimator):
        return partial(estimator.fit, X, y)

    return Race(
        fit(ours), {name: fit(peer) for name, peer in peers.items()}, lambda model: model.predict(queries), **checks
    )


def on_friedman(n, ours, peers, dtype=np.float64):
    (X, y), (queries, actual) = friedman(n, 20), friedman(20_000, 20, seed=1)
    return fitting(X.astype(dtype), y.astype(dtype), queries.astype(dtype), ours, peers, actual=actual)


def least_squares(name):
    from sklearnex import linear_model as intel

    X, y = linear(1_000_000, 50)
    return fitting(
        X,
        y,
        X[:100],
        getattr(lw, name)(),
        {"scikit-learn": getattr(linear_model, name)(), "intelex": getattr(intel, name)()},
    )


def ridge_leave_one_out():
    (X, y), alphas = linear(100_000, 100), np.geomspace(1e-2, 1e4, 50)
    return fitting(X, y, X[:100], lw.RidgeCV(alphas), {"scikit-learn": linear_model.RidgeCV(alphas)}, tolerance=1e-4)


def lasso_tall_cv():
    (X, y), cv = linear(100_000, 100, used=20), model_selection.KFold(5)
    return fitting(
        X, y, X[:100], lw.LassoCV(cv=cv), {"scikit-learn": linear_model.LassoCV(cv=cv, n_jobs=-1)}, tolerance=1e-2
    )


def lasso_wide_cv():
    import adelie

    X, y = linear(2500, 5000, 0.7, used=20)
    queries, actual, X, y = X[500:], y[500:], X[:500], y[:500]
    columns = np.asfortranarray(X)

    def peer():
        options = {"min_ratio": 1e-2, "lmda_path_size": 100, "progress_bar": False, "n_threads": 1}
        found = adelie.cv.cv_grpnet(columns, adelie.glm.gaussian(y), n_folds=5, seed=0, **options)
        state = adelie.grpnet(
            columns, adelie.glm.gaussian(y), lmda_path=found.lmdas[: found.best_idx + 1], progress_bar=False
        )
        return state.betas[-1].toarray()[0], state.intercepts[-1]

    def ours():
        model = lw.LassoCV(cv=5, eps=1e-2).fit(X, y)
        return model.coef_, model.intercept_

    return Race(ours, {"adelie": peer}, lambda line: queries @ line[0] + line[1], actual)


def lasso(n, p, correlation):
    import celer

    X, y = linear(n, p, correlation, used=20)
    alpha = np.abs(X.T @ (y - y.mean())).max() / n / 50
    return fitting(
        X,
        y,
        X[:100],
        lw.Lasso(alpha),
        {"scikit-learn": linear_model.Lasso(alpha), "celer": celer.Lasso(alpha)},
        tolerance=2e-2,
    )


def poisson(correlation):
    """The peers are asked for about eight digits. L-BFGS is at its best where the columns are independent."""
    X, y = counts(500_000, 40, correlation)
    peers = {
        "scikit-learn": linear_model.PoissonRegressor(alpha=0, tol=1e-8),
        "scikit-learn, Newton": linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8),
    }
    return fitting(X, y, X[:100], lw.PoissonRegressor(alpha=0), peers)


def descent():
    X, y = linear(220_000, 20)
    ours, peer = (kind(max_iter=10, tol=None, random_state=0) for kind in (lw.SGDRegressor, linear_model.SGDRegressor))
    return fitting(X[:200_000], y[:200_000], X[200_000:], ours, {"scikit-learn": peer}, actual=y[200_000:])


def quantile(level):
    import statsmodels.api as sm

    X, y = linear(20_000, 20)
    design = sm.add_constant(X)

    def ours():
        model = lw.QuantileRegressor(quantile=level, alpha=0).fit(X, y)
        return np.append(model.intercept_, model.coef_)

    peers = {"statsmodels": lambda: sm.QuantReg(y, design).fit(level).params}
    return Race(ours, peers, lambda coef: design[:100] @ coef, tolerance=1e-3)  # the peer stops short of the vertex


def huber():
    X, y = linear(100_000, 20, correlation=0.7)
    y = y + np.random.default_rng(1).standard_t(2, len(y))
    return fitting(X, y, X[:100], lw.HuberRegressor(), {"scikit-learn": linear_model.HuberRegressor()}, tolerance=1e-3)


def fixed_effects():
    import pyfixest

    table, formula = panel(1_000_000, 5, n_firms=50_000, n_years=20), "y ~ x0 + x1 + x2 + x3 + x4 | firm + year"

    def ours():
        fit = lw.ols(formula, table, cluster="firm")
        return fit.coef, fit.standard_errors

    def peer():
        fit = pyfixest.feols(formula, table, vcov={"CRV1": "firm"})
        return fit.coef(), fit.se()

    return Race(ours, {"pyfixest": peer}, lambda both: np.divide(*both), tolerance=1e-7)


def _panel_of_counts():
    table = panel(500_000, 5, n_firms=25_000, n_years=20)
    return table.assign(y=np.random.default_rng(0).poisson(np.exp(table["y"] / (2 * table["y"].std()))))


def poisson_by_formula():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    table, formula = _panel_of_counts(), "y ~ x0 + x1 + x2 + x3 + x4"
    peers = {"statsmodels": lambda: smf.glm(formula, table, family=sm.families.Poisson()).fit().tvalues}
    return Race(lambda: lw.glm(formula, table, family="poisson").t, peers, tolerance=1e-4)  # the peer stops sooner


def poisson_fixed_effects():
    import pyfixest

    table, formula = _panel_of_counts(), "y ~ x0 + x1 + x2 + x3 + x4 | firm + year"
    peers = {"pyfixest": lambda: pyfixest.fepois(formula, table, vcov={"CRV1": "firm"}).tstat()}
    return Race(lambda: lw.glm(formula, table, family="poisson", cluster="firm").t, peers, tolerance=1e-4)


def nearest(n, p, m):
    import faiss
    from pykdtree.kdtree import KDTree
    from sklearnex.neighbors import KNeighborsRegressor as Intel

    (X, y), queries = friedman(n, p), friedman(m, p, seed=1)[0]

    def predict(kind):
        return lambda: kind(10, n_jobs=-1).fit(X, y).predict(queries)

    def flat():
        index = faiss.IndexFlatL2(p)
        index.add(X.astype(np.float32))
        return y[index.search(queries.astype(np.float32), 10)[1]].mean(axis=1)

    other = {"FAISS, float32": flat} if p > 8 else {"pykdtree": lambda: y[KDTree(X).query(queries, 10)[1]].mean(axis=1)}
    # Single precision picks a wrong neighbour now and then, so compare means over many queries.
    peers = {"scikit-learn": predict(neighbors.KNeighborsRegressor), "intelex": predict(Intel)} | other
    return Race(
        predict(lw.KNeighborsRegressor), peers, np.sort if p > 8 else np.asarray, tolerance=1e-2 if p > 8 else 1e-6
    )


def choosing_k():
    (X, y), ks, cv = friedman(20_000, 5), range(1, 51), model_selection.KFold(5)

    def peer():
        search = model_selection.GridSearchCV(
            neighbors.KNeighborsRegressor(n_jobs=-1), {"n_neighbors": ks}, cv=cv, scoring="neg_mean_squared_error"
        )
        return np.sqrt(-search.fit(X, y).cv_results_["mean_test_score"])

    return Race(
        lambda: lw.validation_curve(lw.KNeighborsRegressor(), X, y, "n_neighbors", ks, cv=cv).validation_error,
        {"scikit-learn": peer},
    )


def local_one_column():
    import fastlowess
    from statsmodels.nonparametric.smoothers_lowess import lowess

    X, y = friedman(20_000, 1)
    order = np.argsort(X[:, 0])
    x, y = X[order, 0], y[order]
    peers = {
        "statsmodels": lambda: lowess(y, x, 0.3, it=0, return_sorted=False),
        "fastlowess": lambda: (
            fastlowess.Lowess(fraction=0.3, iterations=0, delta=0.0, boundary_policy="noboundary").fit(x, y).y
        ),
    }
    return Race(lambda: lw.LocalRegression(span=0.3).fit(x[:, None], y).predict(x[:, None]), peers, tolerance=1e-3)


def local_three_columns():
    import fastloess

    X, y = friedman(5000, 3)

    def peer():
        options = {"surface_mode": "direct", "boundary_policy": "noboundary", "distance_metric": "euclidean"}
        return fastloess.Loess(fraction=0.05, iterations=0, dimensions=3, **options).fit(X.ravel(), y).y

    return Race(lambda: lw.LocalRegression(span=0.05).fit(X, y).predict(X), {"fastloess": peer}, tolerance=1e-3)


def monotone():
    from scipy.optimize import isotonic_regression

    random = np.random.default_rng(0)
    x = random.random(5_000_000)
    y = x + random.normal(size=len(x))
    queries = np.sort(x)[::5000]
    peers = {
        "scikit-learn": partial(isotonic.IsotonicRegression().fit, x, y),
        "argsort and SciPy": lambda: isotonic_regression(y[np.argsort(x)]),
    }
    return Race(
        partial(lw.IsotonicRegression().fit, x, y),
        peers,
        lambda fit: fit.predict(queries) if hasattr(fit, "predict") else fit.x[::5000],
    )


def exact_tree(**options):
    from xgboost import XGBRegressor

    peers = {"scikit-learn": tree.DecisionTreeRegressor(**options)}
    if options == {"max_depth": 8}:
        peers["XGBoost"] = XGBRegressor(tree_method="exact", n_estimators=1, learning_rate=1, reg_lambda=0, **options)
    return on_friedman(200_000, lw.DecisionTreeRegressor(**options), peers)


def model_tree():
    from cubist import Cubist

    return on_friedman(20_000, lw.ModelTreeRegressor(), {"Cubist": Cubist()})


def model_tree_on_an_interaction():
    from cubist import Cubist

    (X, y), (queries, actual) = interacting(15_000), interacting(20_000, seed=1)
    return fitting(X, y, queries, lw.ModelTreeRegressor(), {"Cubist": Cubist()}, actual=actual)


def additive():
    from interpret.glassbox import ExplainableBoostingRegressor

    (X, y), (queries, actual) = friedman(4300, 12), friedman(20_000, 12, seed=1)
    return fitting(
        X, y, queries, lw.AdditiveRegressor(), {"EBM": ExplainableBoostingRegressor(n_jobs=-1)}, actual=actual
    )


def forest():
    from sklearnex.ensemble import RandomForestRegressor as Intel

    return on_friedman(
        20_000,
        lw.RandomForestRegressor(),
        {"scikit-learn": ensemble.RandomForestRegressor(n_jobs=-1), "intelex": Intel(n_jobs=-1)},
    )


def boosters():
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    ours, theirs = (
        kind(max_iter=200, early_stopping=False)
        for kind in (lw.HistGradientBoostingRegressor, ensemble.HistGradientBoostingRegressor)
    )
    leafwise = XGBRegressor(n_estimators=200, learning_rate=0.1, max_leaves=31, max_depth=0, grow_policy="lossguide")
    return ours, {"scikit-learn": theirs, "LightGBM": LGBMRegressor(n_estimators=200, verbose=-1), "XGBoost": leafwise}


def boosted_predictions(rows, calls=1):
    (X, y), (queries, actual), (ours, peers) = friedman(200_000, 20), friedman(rows, 20, seed=1), boosters()
    predict = {name: partial(model.fit(X, y).predict, queries) for name, model in (peers | {"": ours}).items()}
    return Race(predict.pop(""), predict, actual=actual if rows > 1 else None, tolerance=0.05, calls=calls)


def network():
    options = {"max_iter": 30, "batch_size": 256, "n_iter_no_change": 30, "random_state": 0}
    return on_friedman(
        20_000,
        lw.MLPRegressor((64, 64), **options),
        {"scikit-learn": neural_network.MLPRegressor(hidden_layer_sizes=(64, 64), **options)},
        np.float32,
    )


def bias_and_variance():
    from mlxtend.evaluate import bias_variance_decomp

    X, y = friedman(6250, 20)

    def peer():
        return bias_variance_decomp(
            tree.DecisionTreeRegressor(), X[:5000], y[:5000], X[5000:], y[5000:], "mse", 200, 0
        )[0]

    return Race(
        lambda: lw.bias_variance(lw.DecisionTreeRegressor(), X, y, test_size=0.2).error,
        {"mlxtend": peer},
        tolerance=0.1,
    )


def small(name, module):
    X, y = friedman(200, 5)
    ours, theirs = (partial(lambda kind: kind().fit(X, y).predict(X), getattr(home, name)) for home in (lw, module))
    return Race(ours, {"scikit-learn": theirs}, calls=200)


# The work, the speed-up that is aimed for, and how to set the race up.
RACES = [
    ("least squares, 1M × 50", 1.5, partial(least_squares, "LinearRegression")),
    ("ridge, 1M × 50", 1.5, partial(least_squares, "Ridge")),
    ("ridge, leave-one-out, 50 penalties, 100k × 100", 8, ridge_leave_one_out),
    ("lasso, 5 folds, 100 penalties, 100k × 100", 8, lasso_tall_cv),
    ("lasso, 5 folds, 100 penalties, 500 × 5,000", 2.2, lasso_wide_cv),
    ("lasso, one fit, 100k × 100", 3, partial(lasso, 100_000, 100, 0.0)),
    ("lasso, one fit, 500 × 5,000", 3, partial(lasso, 500, 5000, 0.7)),
    ("quantile regression, median, 20k × 20", 10, partial(quantile, 0.5)),
    ("quantile regression, 0.99, 20k × 20", 10, partial(quantile, 0.99)),
    ("Huber regression, 100k × 20", 3, huber),
    ("Poisson regression, 500k × 40", 3, partial(poisson, 0.0)),
    ("Poisson regression, 500k × 40, correlated columns", 3, partial(poisson, 0.7)),
    ("two fixed effects, clustered, 1M × 5", 4, fixed_effects),
    ("Poisson by formula, with errors, 500k × 5", 2, poisson_by_formula),
    ("Poisson, two fixed effects, clustered, 500k × 5", 2, poisson_fixed_effects),
    ("SGD, 10 epochs, 200k × 20", 3, descent),
    ("k-NN, 200k × 3, 100k queries", 3, partial(nearest, 200_000, 3, 100_000)),
    ("k-NN, 100k × 8, 20k queries", 3, partial(nearest, 100_000, 8, 20_000)),
    ("k-NN, 50k × 32, 10k queries", 3, partial(nearest, 50_000, 32, 10_000)),
    ("choosing k from 1 to 50, 5 folds, 20k × 5", 30, choosing_k),
    ("local regression, 20k points, span 0.3", 15, local_one_column),
    ("local regression, 5k × 3, span 0.05", 2, local_three_columns),
    ("isotonic, 5M unsorted", 1.5, monotone),
    ("exact tree, depth 8, 200k × 20", 3, partial(exact_tree, max_depth=8)),
    ("exact tree, full depth", 15, exact_tree),
    ("absolute-error tree, depth 8", 5, partial(exact_tree, max_depth=8, criterion="absolute_error")),
    ("model tree, 20k × 20", 15, model_tree),
    ("model tree, an interaction, 15k × 14", 15, model_tree_on_an_interaction),
    ("additive model, 4,300 × 12", 50, additive),
    ("forest, 100 trees, 20k × 20", 4, forest),
    ("boosting, 200 trees, 200k × 20", 3, lambda: on_friedman(200_000, *boosters())),
    ("boosting, predict 100k rows", 2, partial(boosted_predictions, 100_000)),
    ("boosting, predict one row", 4, partial(boosted_predictions, 1, 200)),
    ("MLP (64, 64), 30 epochs, 20k × 20", 3, network),
    ("bias and variance, 200 trees, 5k × 20", 15, bias_and_variance),
    ("200 × 5, fit and predict: least squares", 4, partial(small, "LinearRegression", linear_model)),
    ("200 × 5, fit and predict: ridge", 4, partial(small, "Ridge", linear_model)),
    ("200 × 5, fit and predict: k-NN", 4, partial(small, "KNeighborsRegressor", neighbors)),
    ("200 × 5, fit and predict: tree", 4, partial(small, "DecisionTreeRegressor", tree)),
]


def _time(race):
    works = (
        partial(lambda work: [work() for _ in range(race.calls)][-1], work)
        for work in (race.ours, *race.peers.values())
    )
    ours, *peers = ((seconds / race.calls, np.ravel(race.answer(result))) for seconds, result in best_times(*works))
    return *ours, dict(zip(race.peers, peers, strict=True))


def _agreement(race, ours, theirs):
    if race.actual is not None:
        ratio = lw.metrics.rmse(race.actual, ours) / lw.metrics.rmse(race.actual, theirs)
        return f"error × {ratio:.3f}", ratio <= 1.01
    difference = np.abs(ours - theirs).max() / (np.std(theirs) or abs(theirs[0]))
    return f"differ by {difference:.0e}", difference <= race.tolerance


def rows(wanted):
    for work, target, set_up in RACES:
        if not wanted(work):
            continue
        race = set_up()
        seconds, ours, peers = _time(race)
        fastest = min(peers, key=lambda name: peers[name][0])
        agreement, agrees = _agreement(race, ours, peers[fastest][1])
        ratio = peers[fastest][0] / seconds
        yield {
            "work": work,
            "leastwise": seconds_text(seconds),
            "scikit-learn": seconds_text(peers["scikit-learn"][0]) if "scikit-learn" in peers else "",
            "fastest peer": f"{fastest}, {seconds_text(peers[fastest][0])}",
            "speed-up": f"{ratio:.1f}×",
            "target": f"{target}×, {verdict(ratio >= target and agrees)}",
            "answers": agreement + ("" if agrees else ", **too far**"),
        }
