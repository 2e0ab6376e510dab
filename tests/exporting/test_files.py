"""The command, and what an export says of itself."""

import shutil
import warnings
from pathlib import Path

import onnx
import pandas as pd
import pytest
from exported import assert_as_predicted, by_the_hour, run_onnx, seasonal_by_shop

import leastwise as lw

RELEASED = Path(__file__).parents[1] / "store" / "released"
HOLDS_ROWS = {
    "compared_kernel": True,
    "compared_knn": True,
    "compared_mlp": False,
    "corrected_model_tree": True,
    "LocalRegression": True,
    "rough_kernel": True,
    "Ridge": False,
}


@pytest.mark.parametrize(("name", "holds_rows"), HOLDS_ROWS.items())
def test_python_and_the_file_say_whether_it_holds_rows(name, holds_rows, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        lw.export(lw.load(RELEASED / f"{name}.lwm"), tmp_path / "m.onnx")
    assert any("holds training rows" in str(one.message) for one in caught) == holds_rows
    assert ("holds training rows" in onnx.load(tmp_path / "m.onnx").doc_string) == holds_rows


@pytest.mark.parametrize("name", ["m.onnx", "m.sql"])
@pytest.mark.parametrize(("fitted", "has_times"), [(by_the_hour, True), (seasonal_by_shop, False)])
def test_times_of_day_get_a_warning_of_zones(fitted, has_times, name, tmp_path):
    model, _ = fitted()
    with warnings.catch_warnings(record=True, action="always") as caught:
        lw.export(model, tmp_path / name)
    assert any("time zone" in str(one.message) for one in caught) == has_times


@pytest.mark.parametrize("name", ["compared_knn", "compared_mlp"])
def test_the_command(name, run):
    status, _, said = run("export", RELEASED / f"{name}.lwm", "--output", "m.onnx", "--level", 0.8)
    assert status == 0
    assert ("holds training rows" in said) == HOLDS_ROWS[name]
    model = lw.load(RELEASED / f"{name}.lwm")
    dates = [column.name for column in model.schema.columns if column.kind == "date"]
    rows = pd.read_csv(RELEASED / "simulated_rows.csv", parse_dates=dates)
    assert_as_predicted(run_onnx("m.onnx", rows), model, rows, level=0.8)


@pytest.mark.parametrize("output", ["model.onnx", "./model.onnx", "link.onnx"])
def test_the_command_never_overwrites_its_input(output, run):
    shutil.copy(RELEASED / "compared_knn.lwm", "model.onnx")
    Path("link.onnx").symlink_to("model.onnx")
    status, _, _ = run("export", "model.onnx", "--output", output)
    assert status != 0
    assert Path(output).read_bytes() == (RELEASED / "compared_knn.lwm").read_bytes()
