import numpy as np
import pytest

import leastwise as lw

RANDOM = np.random.default_rng(0)
CODES = np.arange(600) % 3
X = (CODES * 3 + RANDOM.normal(size=600) * 0.5)[:, None]
LABELS = np.array(["low", "medium", "high"])[CODES]


def test_exactly_half_is_false():
    model = lw.RegressionClassifier().fit([[0], [1]], [False, True])
    assert model.predict([[0.49], [0.5], [0.51]]).tolist() == [False, False, True]
    assert model.decision_function([[0.75]]) == pytest.approx(0.25)


@pytest.mark.parametrize(
    "model",
    [
        lw.RegressionClassifier(),
        lw.RegressionClassifier(lw.DecisionTreeRegressor()),
        lw.RegressionClassifier(ordered=["low", "medium", "high"]),
    ],
    ids=repr,
)
def test_the_middle_class_does_not_vanish(model):
    predicted = model.fit(X[:300], LABELS[:300]).predict(X[300:])
    assert np.mean(predicted[CODES[300:] == 1] == "medium") > 0.95 and model.decision_function(X).shape == (600, 3)


def test_an_order_must_list_every_class():
    with pytest.raises(lw.InputError, match="lacks 'medium'"):
        lw.RegressionClassifier(ordered=["low", "high"]).fit(X, LABELS)
