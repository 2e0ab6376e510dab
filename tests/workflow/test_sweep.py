"""The main job on random small tables with random options. Each ends in finite results or an InputError.

LEASTWISE_SWEEP sets the number of tables that are fitted, and LEASTWISE_SWEEP_SEED which ones are drawn.
"""

import inspect
import json
import os
import re

import numpy as np
import pytest
from databases import run_sql
from drawn_tables import jobs
from exported import assert_as_predicted, export, run_onnx
from hypothesis import Phase, assume, event, find, given, seed, settings
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.model.summary import plain
from leastwise.report.wording import model_record, model_text
from leastwise.table.limits import MOST_SQL_BYTES

TABLES = int(os.environ.get("LEASTWISE_SWEEP", "40"))
SEED = int(os.environ.get("LEASTWISE_SWEEP_SEED", "0"))
# These say where the table or the work is, and have tests of their own.
NOT_DRAWN = {"table", "target", "sheet", "scheduler", "client", "progress"}
# How a method's failure is listed when it is a fault of ours, and no limit of the table's.
BROKEN = re.compile(r"Error:|Warning:|not finite|settings changed|did not predict")
# A 90% interval is finite from this many scored rows.
ROWS_FOR_AN_INTERVAL = 9
TABLES_PER_EXPORT = 3
# Of the tables that are drawn. Without it, the sweep would pass if all but the easiest were refused.
LEAST_FITTED_SHARE = 0.45
QUANTILES = [0.001, 0.05, 0.3, 0.5, 0.6, 0.95]


def test_every_option_is_drawn():
    drawn = find(jobs(), lambda job: True, settings=settings(phases=[Phase.generate])).options
    assert set(drawn) == set(inspect.signature(lw.compare).parameters) - NOT_DRAWN


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_main_job(tmp_path):
    fitted = []

    @seed(SEED)
    @settings(max_examples=TABLES, derandomize=False, phases=[Phase.generate])
    @given(jobs())
    def sweep(job):
        fitted.append(run_job(job, tmp_path))
        assume(fitted[-1])  # refusals come in runs of like tables, so their share varies much between seeds

    sweep()
    assert sum(fitted) == TABLES
    assert np.mean(fitted) > LEAST_FITTED_SHARE


def run_job(job, tmp_path):
    """Return whether the table was fitted."""
    options = {name: value for name, value in job.options.items() if value is not None}
    try:
        result = lw.compare(as_options_say(job.table, options, tmp_path / "table.csv"), "y", **options)
    except lw.InputError as error:
        assert not BROKEN.search(str(error))
        event("refused: " + " ".join(re.sub(r"'.*?'|\d+", "_", str(error)).split()[:7]))
        return False
    event("fitted")
    check_summary(result)
    predicted = check_predictions(result.model, job)
    check_explanation(result.model, job, predicted)
    check_saving(result.model, job, predicted, tmp_path / "model.lwm")
    check_report(result, tmp_path / "report.html")
    if options.get("for_") or len(job.table) % TABLES_PER_EXPORT == 0:
        check_export(result.model, job, tmp_path / f"model.{options.get('for_', 'onnx')}")
    return True


def as_options_say(table, options, path):
    """The frame itself, or a file if an option says how one is written."""
    if not options.keys() & {"separator", "encoding", "header_row"}:
        return table
    titles = "Simulated rows\n" * (options.get("header_row", 1) - 1)
    text = table.to_csv(index=False, sep=options.get("separator", ","))
    path.write_text(titles + text, encoding=options.get("encoding", "utf-8"))
    return path


def check_summary(result):
    summary = result.model.summary
    assert not [reason for reason in summary.leaderboard.skipped.values() if BROKEN.search(reason)]
    estimates = [summary.estimate, summary.later_estimate, *summary.new_id_estimates.values(), *summary.leaderboard]
    assert np.isfinite([(one.rmse, one.mae) for one in estimates if one]).all()
    assert sum(summary.weights.values()) == pytest.approx(1)
    assert json.loads(json.dumps(plain(model_record(result.model)), allow_nan=False))["target"] == "y"
    assert not re.search(r"\bnan\b", model_text(result.model) + repr(result))


def check_predictions(model, job):
    rows = model.predict_table(job.new_rows, quantiles=QUANTILES)
    check_quantiles(model, rows)
    assert np.isfinite(rows.prediction).all()
    assert (rows.lower <= rows.prediction).all()
    assert (rows.prediction <= rows.upper).all()
    assert (rows.lower >= model.blend.family.floor).all()
    assert (rows.upper <= model.blend.family.ceiling).all()
    if len(model.intervals.scores) >= ROWS_FOR_AN_INTERVAL:
        assert np.isfinite(rows[["lower", "upper"]]).all(axis=None)
    return rows.prediction.to_numpy()


def check_quantiles(model, rows):
    quantiles = rows[[f"q{one}" for one in QUANTILES]].to_numpy()
    assert (quantiles[:, :-1] <= quantiles[:, 1:]).all()
    assert (quantiles == model.blend.family.hold(quantiles)).all()
    assert np.isfinite(rows["q0.5"]).all()
    if model.intervals.has_equal_tails:
        assert (rows.upper == np.maximum(rows["q0.95"], rows.prediction)).all()


def check_explanation(model, job, predicted):
    [explanation] = model.explain(job.new_rows[:1])
    parts = [explanation.reference, *explanation.contributions.values()]
    assert sum(parts) == pytest.approx(predicted[0], abs=1e-5 * np.abs(parts).sum() + 1e-9)


def check_saving(model, job, predicted, path):
    lw.save(model, path)
    loaded = lw.load(path)
    assert_allclose(loaded.predict(job.new_rows), predicted, rtol=1e-12)
    assert model_text(loaded) == model_text(model)


def check_export(model, job, path):
    try:
        export(model, path)
    except lw.InputError as error:
        allowed = "too few rows" if job.options["for_"] else "words of a text column|past values|too few rows"
        assert re.search(allowed, str(error))
        return
    event(f"exported as {path.suffix}")
    if path.suffix == ".onnx":
        found = run_onnx(path, job.new_rows)
    else:
        assert path.stat().st_size < MOST_SQL_BYTES
        found = run_sql(path.read_text(encoding="utf-8"), job.new_rows, "duckdb")
    assert_as_predicted(found, model, job.new_rows)


def check_report(result, path):
    result.report(path)
    text = re.sub(r"base64,[^\"]*", "", path.read_text(encoding="utf-8"))
    assert "Leaderboard" in text
    assert not re.search(r"\bnan\b", text)
