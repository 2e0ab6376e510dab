"""The record of a fit, and the report's lines to copy, which are run here as they are printed."""

import html
import json
import re
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import houses

import leastwise as lw
from leastwise.options import Options
from leastwise.table.dialect import Dialect
from leastwise.workflow.recording import record_fit, without_paths

ODD = """-it's "$HOME" `a` <b>;\\"""
RELEASED = Path(__file__).parents[1] / "store" / "released"


def recipes_in(report):
    page = Path(report).read_text(encoding="utf-8")
    return [html.unescape(code) for code in re.findall(r'<pre class="recipe">(.*?)</pre>', page, re.DOTALL)]


def follow(code, run, names):
    """A real shell splits a command into its words."""
    if not code.startswith("leastwise "):
        exec(code, names)
        return
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {code}"], text=True).split("\0")[1:-1]
    status, _, errors = run(*words)
    assert status == 0, errors


def write_users_files(table):
    for name in ("new_rows.csv", "checked_rows.csv", "newer_values.csv"):
        table.to_csv(name, index=False)


def sales():
    random = np.random.default_rng(0)
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    return pd.DataFrame({"month": months, "price": random.uniform(1, 2, 48), "sold": random.normal(50, 3, 48)})


def test_the_printed_command_fits_the_same_model(run):
    table = houses(150).rename(columns={"luck": ODD, "price": "the price"})
    table.to_csv("-my houses.txt", sep="\t", index=False)
    options = ["--drop", ODD, "--drop", "garden", "--method", "tree", "--seed", 7, "--bounds", "-5,300000.5"]
    options += ["--no-rows", "--separator", "tab", "--missing", -1, "--model", "-a b.lwm", "--report", "r.html"]
    run("fit", "./-my houses.txt", "--target", "the price", *options)
    first = lw.load("-a b.lwm")
    Path("-a b.lwm").unlink()
    *uses, fit = recipes_in("r.html")
    write_users_files(table)
    for code in (fit, *uses):
        follow(code, run, {})
    again = lw.load("-a b.lwm").summary.provenance
    assert replace(again, fitted_at="") == replace(first.summary.provenance, fitted_at="")
    assert_allclose(pd.read_csv("predictions.csv").prediction, first.predict(table))


@pytest.mark.parametrize(
    ("table", "target", "options"),
    [
        (houses(150).rename(columns={"luck": ODD}), "price", {"drop": ODD, "bounds": (None, 3e5), "seed": np.int8(3)}),
        (houses(150), "price", {"exposure": "area", "family": "gamma"}),
        (sales(), "sold", {"time": "month", "horizon": 3}),
        (sales(), "sold", {"time": "month", "horizon": 3, "drop": ["price"]}),
    ],
    ids=["odd names", "exposure", "forecast with a column", "forecast"],
)
def test_the_printed_python_fits_and_uses_the_same_model(run, table, target, options):
    result = lw.compare(table, target, method="ridge", **options)
    result.report("r.html")
    *uses, fit = recipes_in("r.html")
    write_users_files(table)
    names = {"lw": lw, "table": table}
    for code in (fit, *uses):
        follow(code, run, names)
    assert_array_equal(names["model"].predict(table), result.model.predict(table))


def test_show_gives_the_record_and_no_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    Path("h.csv").write_text(houses(60).to_csv(index=False) + "50,9,Brill,True,0,oops\n" * 2)  # a note names the file
    run("fit", tmp_path / "h.csv", "--target", "price", "--method", "ridge", "--model", tmp_path / "h.lwm")
    assert json.loads(run("show", "h.lwm", "--json")[1])["provenance"] == {
        "table": "h.csv",
        "fitted_at": "2023-11-14T22:13:20Z",
        "version": lw.__version__,
        "route": "leastwise fit",
        "options": {"method": ["ridge"]},
        "reading_options": {},
    }
    shown = run("show", "h.lwm")[1]
    assert f"Fitted to h.csv on 2023-11-14 at 22:13 UTC, by leastwise {lw.__version__}." in shown
    assert "leastwise fit h.csv --target price --method ridge\n" in shown
    assert tmp_path.name not in Path("h.html").read_text(encoding="utf-8")
    assert tmp_path.name not in zipfile.Path("h.lwm", "manifest.json").read_text()


@pytest.mark.parametrize("folders", ["/", "./", "../", "data/", "/srv/data/"])
def test_a_note_loses_the_folders_and_nothing_else(folders):
    rest = "has km/h, a / b and metadata/x on 01/02/2020."
    assert without_paths([f"{folders}h.csv {rest}"], f"{folders}h.csv") == (f"h.csv {rest}",)


def test_identical_fits_give_identical_reports_at_a_fixed_time(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    for name in "ab":
        lw.compare(houses(60), "price", method="ridge").report(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_fixed_time_must_be_a_number(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "today")
    with pytest.raises(lw.InputError, match="SOURCE_DATE_EPOCH"):
        lw.compare(houses(60), "price", method="ridge")


@pytest.mark.parametrize(
    ("given", "recorded"), [("/a/b/sales/", "sales"), ("/a/b/year=*/*.csv", "year=*/*.csv"), ("-", "-"), ({}, None)]
)
def test_the_name_of_the_table(given, recorded):
    assert record_fit(given, Options(), Dialect(), "compare").table == recorded


def test_a_scheduler_is_not_recorded():
    assert record_fit({}, Options(scheduler="a private address"), Dialect(), "compare").options == {}


def test_an_estimator_gives_its_own_call(run):
    table = houses(60)
    fitted = lw.AutoRegressor(method="ridge", random_state=4).fit(table[["area"]], table.price, table.area)
    lw.save(fitted.model_, "m.lwm")
    assert "lw.AutoRegressor(method=['ridge'], random_state=4).fit(X, y, sample_weight)" in run("show", "m.lwm")[1]


def test_an_earlier_file_has_no_record(run):
    assert json.loads(run("show", RELEASED / "blend.lwm", "--json")[1])["provenance"] is None


def test_a_file_whose_option_is_no_name_is_refused(compared, tmp_path):
    summary = compared.model.summary
    damaged = replace(summary, provenance=replace(summary.provenance, options={"two words": 1}))
    lw.save(replace(compared.model, summary=damaged), tmp_path / "m.lwm")
    with pytest.raises(lw.ModelFileError, match="names of options"):
        lw.load(tmp_path / "m.lwm")
