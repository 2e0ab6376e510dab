import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import curved, frame, houses

import leastwise as lw

COMMAND = [sys.executable, "-m", "leastwise"]
FIT = "fit", "houses.csv", "--target", "price"


@pytest.fixture
def folder(run, compared):
    houses(200, seed=4).to_csv("houses.csv", index=False)
    lw.save(compared.model, "houses.lwm")


def test_fit_then_every_other_command(run, folder):
    status, out, err = run(*FIT, "--method", "linear", "--method", "tree", "--json")
    summary = json.loads(out)
    assert (status, summary["rows"], summary["target"]) == (
        0,
        200,
        "price",
    ) and "Wrote houses.lwm and houses.html" in err
    assert {"method", "rmse", "mae", "r2", "pearson", "seconds"} <= set(summary["leaderboard"][0]) and {
        "rmse",
        "mae",
        "r2",
    } <= set(summary["estimate"])
    predicted = pd.read_csv(io.StringIO(run("predict", "houses.lwm", "houses.csv")[1]))
    assert list(predicted)[-4:] == ["prediction", "lower", "upper", "extrapolates"]
    assert_allclose(predicted.prediction, lw.load("houses.lwm").predict("houses.csv"))
    assert json.loads(run("evaluate", "houses.lwm", "houses.csv", "--by", "area", "--json")[1])[
        "bias"
    ] == pytest.approx((predicted.prediction - predicted.price).mean())
    assert json.loads(run("explain", "houses.lwm", "houses.csv", "--row", 3, "--json")[1])[
        "prediction"
    ] == pytest.approx(predicted.prediction[2])
    assert json.loads(run("show", "houses.lwm", "--json")[1])["estimate"] == summary["estimate"]
    assert "price = " in run("show", "houses.lwm")[1] and "coverage" in run("evaluate", "houses.lwm", "houses.csv")[1]
    assert "a typical row" in run("explain", "houses.lwm", "houses.csv", "--row", 200)[1]
    assert "HC3" in run("ols", "houses.csv", "price ~ area * town", "--errors", "hc3")[1]


def test_an_undefined_figure_is_null(run, folder):
    assert (
        json.loads(run(*FIT, "--method", "baseline", "--no-report", "--json")[1])["leaderboard"][0]["pearson"] is None
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit houses.csv --target prize", "Did you mean 'price'?"),
        ("fit houses.csv --target area --target price", "--target was given 2 times"),
        ("fit houses.csv --target price --seed=1 --seed 2", "--seed was given 2 times"),
        ("predict houses.lwm houses.csv --level 0.5 --level 0.9", "--level was given 2 times"),
        ("fit houses.csv --target town", "holds text"),
        ("fit few.csv --target price --model houses.lwm", "too few rows"),
        ("fit absent.csv --target price", "no file absent.csv"),
        ("fit houses.csv --target price --method boost", "Did you mean 'boosting'?"),
        ("fit houses.csv --target price --effort most", "quick, normal, thorough"),
        ("fit houses.csv --target price --increasing town", "only numbers"),
        ("fit houses.csv --target price --model houses.csv", "would overwrite"),
        ("fit houses.csv --target price --report nowhere/r.html", "does not exist"),
        ("predict houses.lwm few.csv --output houses.csv", "no column 'age'"),
        ("predict houses.lwm houses.csv --output houses.csv", "would overwrite"),
        ("predict houses.lwm houses.csv --level 90", "between 0 and 1"),
        ("predict cut.lwm houses.csv", "cut.lwm is damaged"),
        ("predict houses.csv houses.lwm", "not a leastwise model"),
        ("explain houses.lwm houses.csv --row 201", "has 200 rows"),
        ("ols houses.csv price~(area", "Cannot read the formula"),
    ],
)
def test_bad_input_gets_one_message_and_touches_nothing(run, folder, arguments, message):
    Path("few.csv").write_text("area,price\n1,2\n3,5\n")
    Path("cut.lwm").write_bytes(Path("houses.lwm").read_bytes()[:5000])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_passed_through_text_is_kept_and_never_a_formula(run, folder):
    cells = ["007", "=1+1", "-5", "@x", "+a,b", 'say "hi"\nthere', "1.50", "12345678901234567890", "<r>x</r>"]
    houses(len(cells)).assign(**{"=note": cells, "zip": "00501", "prediction": "old"}).to_csv("new.csv", index=False)
    for suffix in ("csv", "xlsx", "parquet"):
        assert run("predict", "houses.lwm", "new.csv", "--output", f"out.{suffix}")[0] == 0
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written["'=note"]) == ["007", "'=1+1", "-5", "'@x", "'+a,b", *cells[5:]] and (
        written.zip[0],
        written.prediction_2[0],
    ) == ("00501", "old")
    assert list(pd.read_parquet("out.parquet")["=note"]) == cells
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["G"]] == [(text, "s") for text in ["=note", *cells]]
    assert (sheet["H2"].value, sheet["A2"].data_type) == ("00501", "n")


def test_standard_input_and_a_closed_pipe(folder):
    table = houses(20_000).to_csv(index=False).encode()
    with subprocess.Popen(
        [*COMMAND, "predict", "houses.lwm", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(table)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"area,age")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk(folder):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*COMMAND, "predict", "houses.lwm", "houses.csv"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2 and "No space left" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_and_keeps_the_earlier_model(folder):
    frame(*curved(60_000, 20)).assign(same=1).to_parquet("big.parquet")
    earlier = Path("houses.lwm").read_bytes()
    with subprocess.Popen(
        [*COMMAND, "fit", "big.parquet", "--target", "y", "--effort", "thorough", "--model", "houses.lwm"],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "left out" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read() and process.wait() == 130
    assert Path("houses.lwm").read_bytes() == earlier


def test_the_main_job_imports_neither_scikit_learn_nor_dask(folder):
    code = (
        "import sys, leastwise as lw; assert 'numpy' not in sys.modules; "
        "lw.compare('houses.csv', 'price', effort='quick').report('r.html'); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in modules and not {"sklearn", "dask", "distributed"} & set(modules)
