import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import curved, straight

import leastwise as lw
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.training import GRADIENT, PARAMETERS, Adam, Trainer

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "logistic": expit,
    "tanh": np.tanh,
    "silu": lambda z: z * expit(z),
}


def forward(X, layers, activation):
    for weights, biases in layers[:-1]:
        X = ACTIVATIONS[activation](X @ weights + biases)
    return X @ layers[-1][0] + layers[-1][1]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_equal_finite_differences(activation):
    random, (X, y) = np.random.default_rng(0), curved(13, 3)
    Y, weights = np.column_stack([y, X[:, 1]]), random.uniform(0.5, 2, 13)
    trainer = Trainer.start(Inputs.standardised(X, weights, False), (5, 37), activation, Y, weights, 0)
    layout, start = trainer.layout, trainer.state[PARAMETERS]
    layout.views(start)[-1][0][:] = random.normal(size=(37, 2)) / 3
    inputs, targets, shares = data = trainer.prepare(X, Y, weights)
    point = start.astype(float)
    trainer.run(data, np.arange(13), np.zeros(1), Adam(13, scale_rate=1))

    def loss(flat):
        scaled = inputs[:, :3] * np.exp(flat[layout.size : layout.size + 3])
        return shares @ ((forward(scaled, layout.views(flat), activation) - targets) ** 2).sum(axis=1) / 26

    steps = np.eye(layout.size + 3, len(point)) * 1e-6
    assert_allclose(
        trainer.state[GRADIENT, : len(steps)],
        [(loss(point + step) - loss(point - step)) / 2e-6 for step in steps],
        atol=2e-5,
    )


def test_no_hidden_layer_is_least_squares():
    X, y = straight(400)
    X[:, 1] += X[:, 0]
    X, y = X * [1e4, 1, 1, 1, 1e-3] + 50, y * 1000
    assert_allclose(
        lw.MLPRegressor((), random_state=0).fit(X, y).coefs_[0][:, 0], lw.LinearRegression().fit(X, y).coef_, rtol=0.02
    )


def test_raw_columns_and_two_targets():
    X, y = curved(2500, noise=0.05)
    X, Y = X * 1e4 + 1e6, np.column_stack([y * 1e5, -y / 100])
    model = lw.MLPRegressor((32, 32), early_stopping=True, random_state=0).fit(X[:2000], Y[:2000])
    assert model.score(X[2000:], Y[2000:]) > 0.97
    assert_allclose(
        forward(X[:50], list(zip(model.coefs_, model.intercepts_, strict=True)), "relu") / Y.std(axis=0),
        model.predict(X[:50]) / Y.std(axis=0),
        atol=1e-4,
    )


def test_eight_rows_with_early_stopping_and_a_far_outlier():
    X, y = straight(8, 2)
    model = lw.MLPRegressor(early_stopping=True, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.5 and abs(model.predict([[1e30, 0]])[0] - y.mean()) < 5 * np.ptp(y)


def test_partial_fit_carries_on_after_saving(tmp_path):
    X, y = curved(1000)
    lw.save(lw.MLPRegressor(random_state=0).partial_fit(X, y), tmp_path / "m.lwm")
    model = lw.load(tmp_path / "m.lwm")
    for _ in range(30):
        model.partial_fit(X, y)
    assert model.n_iter_ == 31 and model.loss_ < model.loss_curve_[0] / 4
