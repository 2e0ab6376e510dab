import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from simulated import curved, straight

import leastwise as lw
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, TWEEDIE
from leastwise.methods.network import one_cycle, training
from leastwise.methods.network.adam import Adam
from leastwise.methods.network.batches import Rows
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.model import Network
from leastwise.methods.network.training import Stage, Trainer
from leastwise.methods.network.waves import Band
from leastwise.runtime import barrier, teams, threads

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
    random = np.random.default_rng(0)
    X, y = curved(13, 3)
    rows = Rows(X=X, Y=np.column_stack([y, X[:, 1]]), weights=random.uniform(0.5, 2, 13))
    trainer = Trainer.start(Inputs.standardised(X, rows.weights, bounded=False), (5, 37), activation, rows, seed=0)
    layout = trainer.layout
    layout.views(trainer.state.parameters)[-1].weights[:] = random.normal(size=(37, 2)) / 3
    prepared = trainer.prepare(rows)
    point = trainer.state.parameters.astype(float)
    stage = Stage(order=np.arange(13), rates=np.zeros(1), adam=Adam(batch=13, scale_rate=1))
    trainer.run(prepared, stage, trainer.scratch(batch=13))

    def loss(flat):
        scaled = prepared.X[:, :3] * np.exp(flat[layout.size : layout.size + 3])
        errors = forward(scaled, layout.views(flat), activation) - prepared.Y
        return prepared.weights @ (errors**2).sum(axis=1) / 26

    steps = np.eye(layout.size + 3, len(point)) * 1e-6
    expected = [(loss(point + step) - loss(point - step)) / 2e-6 for step in steps]
    assert_allclose(trainer.state.gradient[: len(steps)], expected, atol=2e-5)


def test_waves_are_sines_and_cosines_of_the_clipped_columns_that_can_bend():
    random = np.random.default_rng(0)
    x = random.normal(size=50)
    X = np.column_stack([x > 0, x, np.ones(50)])
    inputs = Inputs.embedded(X, 0, Band(count=1, lowest=5, highest=5), random)
    angles = 5 * x / np.sqrt(1 + x**2 / 9)
    assert_array_equal(inputs.source, [0, 1, 2, 1, 1])
    assert_allclose(inputs(X)[:, 3:5], np.column_stack([np.sin(angles), np.cos(angles)]), atol=1e-5)


def test_a_band_adds_nothing_to_indicators():
    X = np.eye(4)
    inputs = Inputs.embedded(X, 0, Band(count=3, lowest=1, highest=8), np.random.default_rng(0))
    inputs.check(4)
    assert inputs(X).shape == (4, 4)


def test_waves_let_a_short_run_learn_a_quick_ripple():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.sin(12 * X[:, 0])
    band = Band(count=6, lowest=1, highest=30)
    path = one_cycle.scheduled_path(
        X[500:], y[500:], np.ones(2500), (32, 32), 0, band, 0.01, Adam(batch=32), np.array([1000])
    )
    assert lw.metrics.rmse(y[:500], path.state(0).predict(X[:500])) < 0.25 * y.std()


def test_embedding_a_few_steps_at_a_time_trains_the_same_network(monkeypatch):
    X, y = curved(600)
    settings = {"hidden": (16,), "ramps": 4, "rate": 0.01, "adam": Adam(batch=16), "stops": np.array([7, 50])}
    settings["band"] = Band(count=2, lowest=1, highest=8)
    at_once = one_cycle.scheduled_path(X, y, np.ones(600), **settings)
    monkeypatch.setattr(one_cycle, "MOST_HELD_INPUTS", 1000)
    in_parts = one_cycle.scheduled_path(X, y, np.ones(600), **settings)
    assert_array_equal(in_parts.predict(X), at_once.predict(X))


@pytest.mark.parametrize("gap", [1e-16, 1e-12, 1e-7, 0.1])
def test_looking_up_ramps_gives_what_multiplying_them_out_does(gap):
    random = np.random.default_rng(0)
    X = np.column_stack([random.choice([-5, 0.7, 0.7 + gap, 5.3], 200), random.normal(size=(200, 2))])
    inputs = Inputs.embedded(X, 8, None, random)
    width = len(inputs.source)
    first, last = random.normal(size=(width, 4)).astype(np.float32), np.ones((4, 1), np.float32)
    network = Network(
        inputs=inputs,
        weights=(first, last),
        biases=(np.zeros(4, np.float32), np.zeros(1, np.float32)),
        activation="identity",
        centre=np.zeros(1),
        spread=np.ones(1),
    )
    assert_allclose(network.predict(X).ravel(), (inputs(X)[:, :width] @ first @ last).ravel(), atol=1e-4)


def test_the_loss_between_epochs_is_that_of_the_network_so_far():
    X, y = curved(300, 5)
    rows = Rows(X=X, Y=y[:, None], weights=np.linspace(1, 2, len(y)))
    losses = []

    class TwoEpochs:
        batch = 30

        def stages(self):
            adam = Adam(batch=30, averaging=0.1, scale_rate=5.0)
            return [Stage(order=np.arange(300), rates=np.full(10, 0.01), adam=adam)] * 2

        def observe(self, trainer, loss, measure):
            losses.append((measure(), trainer.scaled_loss(trainer.network(), rows)))

    Trainer.start(Inputs.standardised(X, rows.weights, True), [20], "relu", rows, seed=0).train(rows, TwoEpochs())
    assert_allclose(*zip(*losses, strict=True), rtol=1e-5)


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
    assert model.score(X, y) > 0.5
    assert abs(model.predict([[1e30, 0]])[0] - y.mean()) < 5 * np.ptp(y)


def test_partial_fit_carries_on_after_saving(tmp_path):
    X, y = curved(1000)
    lw.save(lw.MLPRegressor(random_state=0).partial_fit(X, y), tmp_path / "m.lwm")
    model = lw.load(tmp_path / "m.lwm")
    for _ in range(30):
        model.partial_fit(X, y)
    assert model.n_iter_ == 31
    assert model.loss_ < model.loss_curve_[0] / 4


@pytest.mark.parametrize("family", [POISSON, TWEEDIE, GAMMA, BINOMIAL])
def test_gradients_through_a_link_are_those_of_the_scaled_deviance(family):
    random = np.random.default_rng(0)
    rows = Rows(X=curved(13, 3)[0], Y=random.beta(1, 3, (13, 1)), weights=random.uniform(0.5, 2, 13))
    inputs = Inputs.standardised(rows.X, rows.weights, bounded=False)
    trainer = Trainer.start(inputs, (5,), "tanh", rows, seed=0, family=family)
    layout = trainer.layout
    layout.views(trainer.state.parameters)[-1].weights[:] = random.normal(size=(5, 1))
    prepared = trainer.prepare(rows)
    point = trainer.state.parameters.astype(float)
    trainer.run(prepared, Stage(order=np.arange(13), rates=np.zeros(1), adam=Adam(batch=13)), trainer.scratch(13))

    def deviance(flat):
        outputs = forward(prepared.X[:, :3], layout.views(flat), "tanh")
        return rows.weights @ family.deviance(rows.Y, family.link.mean(trainer.centre + trainer.spread * outputs))[:, 0]

    steps = np.eye(layout.size, len(point)) * 1e-6
    slopes = np.array([(deviance(point + step) - deviance(point - step)) / 2e-6 for step in steps])
    assert_allclose(trainer.state.gradient[: len(steps)], slopes / deviance(0 * point) / 2, atol=2e-5)


def counts():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    return X, random.poisson(np.exp(1 + X @ [0.5, -0.3]))


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_the_poisson_loss_without_hidden_layers_is_poisson_regression(unit):
    X, y = counts()
    model = lw.MLPRegressor((), loss="poisson", random_state=0).fit(X, y * unit)
    assert_allclose(model.coefs_[0][:, 0], [0.5, -0.3], atol=0.03)
    assert model.predict(X).mean() == pytest.approx(y.mean() * unit, rel=0.01, abs=0)


def test_a_saved_poisson_network_goes_on_learning(tmp_path):
    X, y = counts()
    model = lw.MLPRegressor(8, loss="poisson", early_stopping=True, random_state=0).fit(X, y)
    lw.save(model, tmp_path / "model.lwm")
    resumed = lw.load(tmp_path / "model.lwm").partial_fit(X[y == 0][:1], [0])
    assert 0.3 < model.best_validation_score_ < 0.7
    assert_allclose(resumed.predict(X), model.predict(X), rtol=0.3)


@pytest.mark.parametrize(("y", "message"), [([1, -2], "zero or more"), ([[1, 1], [2, 2]], "one target")])
def test_the_poisson_loss_refuses_other_targets(y, message):
    with pytest.raises(lw.InputError, match=message):
        lw.MLPRegressor(loss="poisson").fit([[1], [2]], y)


def trained_on_threads(count, hidden):
    """Its last batch is so short that some members get no rows."""
    random = np.random.default_rng(0)
    X, y = curved(7 * 50 + 9, 3)
    rows = Rows(X=X, Y=np.column_stack([y, X[:, 1]]), weights=random.uniform(0.5, 2, len(y)))
    trainer = Trainer.start(Inputs.embedded(X, 9, None, random), hidden, "silu", rows, seed=0)
    adam = Adam(batch=50, dropout=0.1, decay=0.1, scale_rate=4 if hidden else 0)
    stage = Stage(order=np.arange(len(y)), rates=np.full(8, 0.01), adam=adam)
    with threads.limit(count):
        loss = trainer.run(trainer.prepare(rows), stage, trainer.scratch(adam.batch))
    return np.append(trainer.state.mean, loss)


@pytest.mark.parametrize("hidden", [(), (40, 7)])
def test_a_team_takes_the_steps_of_one_thread(monkeypatch, lost_seconds, hidden):
    monkeypatch.setattr(barrier, "GRACE", 10**12)
    assert_array_equal(trained_on_threads(3, hidden), trained_on_threads(1, hidden))
    assert not lost_seconds


def test_steps_that_a_team_abandons_are_taken_once(monkeypatch, lost_seconds):
    alone = trained_on_threads(1, (40, 7))
    sizes = itertools.cycle([4, 3, 2, 2, 1])  # four on three threads cannot meet, however idle the machine is
    monkeypatch.setattr(teams, "affordable_size", lambda: next(sizes))
    monkeypatch.setattr(training, "_WORK_PER_CALL", 1)
    monkeypatch.setattr(barrier, "GRACE", 0)
    assert_array_equal(trained_on_threads(3, (40, 7)), alone)
    assert lost_seconds


def test_waves_equal_numpys_sine_over_many_turns():
    x = np.linspace(-50, 50, 2001)[:, None]
    inputs = Inputs.embedded(x, 0, Band(count=1, lowest=30, highest=30), np.random.default_rng(0))
    values = inputs(x)
    angles = np.float32(30) * values[:, :1] + inputs.waves.phases
    assert_allclose(values[:, 1:3], np.sin(angles.astype(float)), atol=3e-7)
