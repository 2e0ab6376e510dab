"""What cannot be exported is refused by name, and no file is left."""

from pathlib import Path

import pytest

import leastwise as lw

RELEASED = Path(__file__).parents[1] / "store" / "released"


@pytest.mark.parametrize(
    ("name", "output", "message"),
    [
        ("text", "m.onnx", "words of a text column.*--for onnx"),
        ("series", "m.sql", "past values.*--for sql"),
        ("compared_knn", "m.sql", "nearest neighbours.*--for sql"),
        ("KNeighborsRegressor", "m.sql", "nearest neighbours.*onnx"),
        ("RegressionClassifier", "m.onnx", "RegressionClassifier"),
        ("dated", "m.txt", "must end in .onnx or .sql"),
    ],
)
def test_the_cause_is_named(name, output, message, tmp_path):
    with pytest.raises(lw.InputError, match=message):
        lw.export(lw.load(RELEASED / f"{name}.lwm"), tmp_path / output)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": 90}, "between 0 and 1"), ({"level": 0.999999}, "too few rows"), ({"dialect": "sqlite"}, "for SQL")],
)
def test_bad_options(options, message, tmp_path):
    with pytest.raises(lw.InputError, match=message):
        lw.export(lw.load(RELEASED / "dated.lwm"), tmp_path / "m.onnx", **options)


def test_an_unfitted_estimator(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        lw.export(lw.AutoRegressor(), tmp_path / "m.onnx")
