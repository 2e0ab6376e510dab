"""Networks, kernels, neighbours and places in ONNX Runtime, against `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import assert_as_predicted, awkward, export, run_onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulated import curved, houses

import leastwise as lw
from leastwise.exporting.graph.program import Program
from leastwise.exporting.lowering.inputs import number_input
from leastwise.exporting.lowering.states import predicted
from leastwise.exporting.onnx.printing import print_onnx
from leastwise.features.places import Places
from leastwise.methods.embedded.learning import Sizes
from leastwise.methods.embedded.rough_kernel import fit_rough_kernel
from leastwise.methods.embedded.soft_neighbours import fit_soft_neighbours
from leastwise.methods.trees.exact.model_tree import Corrected
from leastwise.methods.trees.nodes import LEAF, column_of

X, y = curved(200)
ROWS = np.vstack([X[:40], 1.5 * curved(60, seed=1)[0]])
quickly = settings(max_examples=40, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("exports") / "model.onnx"


def run_on_matrix(path, rows):
    return run_onnx(path, pd.DataFrame(rows).add_prefix("x"))["prediction"]


def check_estimator(model, rows, path, tolerance=1e-9):
    assert_allclose(run_on_matrix(export(model, path), rows), model.predict(rows), rtol=tolerance, atol=tolerance)


def check_state(state, rows, path, tolerance):
    inputs = tuple(number_input(f"x{j}") for j in range(rows.shape[1]))
    program = Program(inputs=inputs, outputs={"prediction": predicted(state, np.column_stack(inputs))})
    path.write_bytes(print_onnx(program))
    assert_allclose(run_on_matrix(path, rows), state.predict(rows), atol=tolerance)


@st.composite
def lattices(draw):
    """Weighted rows full of ties and copies, in tenths so that rounding shows, and queries on and between them."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_rows, n_columns = draw(st.sampled_from([1, 4, 30, 300])), draw(st.integers(1, 4))
    origin = draw(st.sampled_from([0, 100]))
    rows = origin + random.integers(4, size=(n_rows, n_columns)) / 10
    queries = origin + random.integers(-2, 9, size=(60, n_columns)) / 20
    return rows, random.normal(size=n_rows), random.uniform(0.5, 2, n_rows), np.vstack([queries, rows[:10]])


@quickly
@given(lattices(), st.integers(1, 40), st.sampled_from(["uniform", "distance"]), st.sampled_from([1, 2]))
def test_neighbours_with_ties(path, lattice, k, weights, p):
    rows, target, row_weights, queries = lattice
    model = lw.KNeighborsRegressor(k, weights=weights, p=p).fit(rows, target, row_weights)
    check_estimator(model, queries, path)


@quickly
@given(lattices(), st.integers(1, 60), st.integers(0, 2), st.sampled_from(["tricube", "uniform"]))
def test_local_fits_with_ties_and_terms_that_cannot_be_determined(path, lattice, k, degree, kernel):
    rows, target, row_weights, queries = lattice
    model = lw.LocalRegression(k, degree=degree, kernel=kernel).fit(rows, target, row_weights)
    check_estimator(model, queries, path, tolerance=1e-5)


def test_neighbours_far_from_the_origin(path):
    check_estimator(lw.KNeighborsRegressor().fit(X + 1e9, y), ROWS + 1e9, path)


def test_neighbours_follow_parameters_that_were_set_after_the_fit(path):
    model = lw.KNeighborsRegressor(2).fit(X, y).set_params(n_neighbors=9, weights="distance")
    check_estimator(model, ROWS, path)


@pytest.mark.parametrize("activation", ["identity", "relu", "logistic", "tanh", "silu"])
def test_each_activation(activation, path):
    model = lw.MLPRegressor((9, 5), activation=activation, max_iter=20, random_state=0).fit(X, y)
    check_estimator(model, ROWS, path, tolerance=1e-5)


@pytest.mark.parametrize("model", [lw.KNeighborsRegressor(), lw.MLPRegressor(max_iter=5)], ids=repr)
def test_several_targets(model, path):
    check_estimator(model.fit(X, np.column_stack([y, -y])), ROWS, path, tolerance=1e-5)


@pytest.mark.parametrize(
    "model",
    [lw.KernelRegression(), lw.LocalRegression(robust_passes=1), lw.BaggingRegressor(lw.KNeighborsRegressor(), 3)],
    ids=repr,
)
def test_other_estimators(model, path):
    check_estimator(model.fit(X, y), ROWS, path, tolerance=1e-7)


@pytest.mark.parametrize(
    "model",
    [lw.KNeighborsRegressor(), lw.LocalRegression(), lw.KernelRegression(), lw.MLPRegressor(max_iter=5)],
    ids=repr,
)
def test_a_gap_that_predict_would_refuse_gives_a_gap_in_its_own_row(model, path):
    rows = ROWS[:3].copy()
    rows[1, 0] = np.nan
    found = run_on_matrix(export(model.fit(X, y), path), rows)
    assert np.isnan(found).tolist() == [False, True, False]


def test_a_corrected_model(path):
    weights = np.ones(len(y))
    state = Corrected.of(lw.DecisionTreeRegressor(max_depth=2).fit(X, y).state_, X, y, weights, k=5)
    check_state(state, np.where(ROWS > 1, np.nan, ROWS), path, tolerance=1e-9)


@pytest.mark.parametrize("fit", [fit_rough_kernel, fit_soft_neighbours])
@pytest.mark.parametrize(("cell_rows", "bend_steps"), [(1000, 0), (20, 5)])
def test_cells_whose_cuts_pass_through_copies_of_a_row(fit, cell_rows, bend_steps, path):
    rows = X[np.arange(301) % 40]
    target = np.random.default_rng(0).normal(y[np.arange(301) % 40])
    sizes = Sizes(batch_rows=64, metric_steps=5, bend_steps=bend_steps, cell_rows=cell_rows, partitions=3)
    check_state(fit(rows, target, np.ones(len(rows)), sizes, seed=0), ROWS, path, tolerance=1e-4)


@pytest.mark.parametrize("method", ["knn", "local", "kernel", "rough-kernel", "mlp"])
def test_each_method(method, path):
    table = houses(300)
    model = lw.compare(table, "price", method=method, effort="quick").model
    rows = awkward(table)
    assert_as_predicted(run_onnx(export(model, path), rows), model, rows)


def test_places(path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"latitude": random.uniform(50, 51, 2000), "longitude": random.uniform(-2, -1, 2000)}).round(2)
    table["y"] = np.sin(40 * table.latitude + 25 * table.longitude) + random.normal(0, 0.1, 2000)
    model = lw.compare(table, "y", method="boosting").model
    assert model.blend.builders(Places)
    rows = awkward(table[:400])
    assert_as_predicted(run_onnx(export(model, path), rows), model, rows)


def test_a_rough_kernel_without_noise_whose_duals_nearly_cancel(path):
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    target = np.sin(9 * rows[:, 0]) * np.sign(rows[:, 1])
    sizes = Sizes(batch_rows=128, metric_steps=40, bend_steps=0, cell_rows=600, partitions=1)
    state = fit_rough_kernel(rows, target, np.ones(len(rows)), sizes, seed=0)
    state = replace(state, duals=state.duals * np.float32(1000 / np.linalg.norm(state.duals)))
    check_state(state, rows, path, tolerance=1e-9)


def test_the_width_of_an_interval_does_not_jump_with_the_last_digits_of_the_prediction():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 6))).add_prefix("x")
    signal = table.sum(axis=1)
    model = lw.compare(table.assign(y=random.normal(signal, 0.2 + (signal > 0))), "y", method="linear").model
    noise = model.intervals.noise
    forest = noise.root_size.states[0]
    thresholds = forest.number[(forest.test != LEAF) & (column_of(forest.test) == len(noise.encoder))]
    assert len(thresholds)
    raw = np.zeros((len(thresholds), len(model.schema.columns)))
    assert_allclose(noise(raw, thresholds - 1e-7), noise(raw, thresholds + 1e-7), rtol=1e-4)
