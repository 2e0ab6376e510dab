"""`--for`: only what can be exported is tried, and the model is compact. All tables are simulated."""

import shlex

import numpy as np
import pandas as pd
import pytest
from databases import run_sql
from exported import assert_as_predicted, awkward, export, run_onnx
from typer.testing import CliRunner

import leastwise as lw
from leastwise.catalogue.listing import CATALOGUE
from leastwise.cli.commands import app
from leastwise.exporting.limits import kinds_without_a_form, parts_without_a_form
from leastwise.features.learning import STEPS
from leastwise.methods.trees.forest import Forest
from leastwise.options import FORMS, ONNX, SQL
from leastwise.report.usage import fit_line, recipes
from leastwise.search import assembly
from leastwise.search.assembly import member
from leastwise.search.trials import TOO_LARGE
from leastwise.study import study
from leastwise.table.limits import MOST_SQL_BYTES, MOST_SQL_COLUMNS
from leastwise.workflow import loading


def uneven(rows, seed=0):
    """The noise grows with x."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.uniform(0, 3, rows), "z": random.normal(size=rows)})
    table["kind"] = random.choice(list("abc"), rows)
    signal = 3 * table.x + 2 * np.sin(2 * table.z) * table.x + 2 * (table.kind == "a")
    return table.assign(y=signal + (0.2 + table.x) * random.normal(size=rows))


def wide(rows, columns, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns + 1))).add_prefix("x")
    return table.rename(columns={f"x{columns}": "y"})


def with_many_levels(rows, levels):
    random = np.random.default_rng(0)
    codes = np.minimum(random.zipf(1.1, rows), levels) * (random.random(rows) < 0.5)
    codes = np.where(codes, codes, random.integers(1, levels, rows))
    x = random.normal(size=rows)
    y = x + random.normal(size=levels + 1)[codes] + 0.3 * random.normal(size=rows)
    return pd.DataFrame({"shop_id": [f"Shop's-{code:040}" for code in codes], "x": x, "y": y})


def fit(table, for_=SQL, **options):
    return lw.compare(table, "y", for_=for_, effort="quick", **options)


def query_of(model, tmp_path, dialect="duckdb"):
    return export(model, tmp_path / "model.sql", dialect=dialect).read_text(encoding="utf-8")


def assert_runs_as_a_short_query(model, rows, tmp_path, engine="duckdb"):
    query = query_of(model, tmp_path, engine)
    assert len(query.encode()) < MOST_SQL_BYTES
    assert_as_predicted(run_sql(query, rows, engine), model, rows)


@pytest.fixture(scope="module", params=FORMS)
def fitted(request):
    return fit(uneven(1500), for_=request.param)


@pytest.fixture(scope="module")
def unrestricted():
    return fit(uneven(200), for_=None, method=[name for name, method in CATALOGUE.items() if not method.needs])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [name for name, method in CATALOGUE.items() if not method.needs])
def test_a_method_claims_just_the_forms_that_its_model_has(name, form, unrestricted):
    trial = unrestricted._findings.contenders[name].main_trial
    lacking = parts_without_a_form(member(trial, trial.fits[0]).state, form)
    assert (form in CATALOGUE[name].forms) == (not lacking)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", STEPS)
def test_a_step_claims_just_the_forms_that_it_has(kind, form):
    assert (form in kind.forms) == (not kinds_without_a_form({kind}, form))


def test_each_chosen_trial_is_one_member(fitted):
    assert len(fitted.model.blend.members) == len(fitted._findings.winner.chosen)


def test_the_noise_has_one_model(fitted):
    assert isinstance(fitted.model.intervals.noise.root_size, Forest)


def test_the_estimate_holds_for_the_refitted_model(fitted):
    fresh = uneven(20_000, seed=1)
    assert lw.metrics.rmse(fresh.y, fitted.model.predict(fresh)) == pytest.approx(fitted.estimate.rmse, rel=0.08)


@pytest.mark.parametrize("rows", ["x < 1", "x > 2"])
def test_the_intervals_cover_quiet_and_noisy_rows(rows, fitted):
    fresh = uneven(20_000, seed=1).query(rows).reset_index(drop=True)
    predicted = fitted.model.predict_table(fresh)
    assert fresh.y.between(predicted.lower, predicted.upper).mean() == pytest.approx(0.9, abs=0.05)


def test_the_model_runs_in_its_form(fitted, tmp_path):
    rows = awkward(uneven(50, seed=1).drop(columns="y"))
    if fitted.model.summary.provenance.form == ONNX:
        assert_as_predicted(run_onnx(export(fitted.model, tmp_path / "m.onnx"), rows), fitted.model, rows)
    else:
        assert_runs_as_a_short_query(fitted.model, rows, tmp_path)


def test_the_leaderboard_says_why_a_method_has_no_row():
    assert fit(uneven(60)).leaderboard.skipped["knn"] == "its model cannot be written in SQL"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"for_": "pmml"}, "onnx or sql, not for 'pmml'"),
        ({"for_": SQL, "method": ["ridge", "knn"]}, "knn .* cannot be written in SQL"),
        ({"for_": ONNX, "time": "x", "horizon": 3}, "past values"),
        ({"for_": ONNX, "text": "kind"}, "words of a text column"),
    ],
)
def test_refusals_come_before_the_table_is_opened(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare("absent.csv", "y", **options)


def test_words_are_left_out_with_a_note():
    random = np.random.default_rng(0)
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    table = uneven(200).assign(remark=[" ".join(random.choice(words, 6)) for _ in range(200)])
    assert "Column 'remark' is left out: it is text, whose words cannot be exported." in fit(table, ONNX).notes


def test_the_option_can_be_passed_under_its_own_name():
    model = lw.compare(uneven(30), "y", method="ridge", **{"for": SQL}).model
    assert fit_line(model.summary.provenance, "y").endswith("method=['ridge'], for_='sql')")


def test_the_estimator_takes_it():
    table = uneven(30)
    estimator = lw.AutoRegressor(for_=SQL, effort="quick").fit(table[["x", "z"]], table.y)
    assert "knn" in estimator.leaderboard_.skipped


def test_the_printed_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uneven(40).to_csv("my rows.csv", index=False)
    command = "leastwise fit 'my rows.csv' --target y --method ridge --for sql"
    printed = CliRunner().invoke(app, [*shlex.split(command)[1:], "--no-report"]).stdout
    model = lw.load("my rows.lwm")
    assert fit_line(model.summary.provenance, "y") == command

    line = recipes(model, "my rows.lwm")[-1].code
    assert f"To export it: {line}" in printed
    CliRunner().invoke(app, shlex.split(line)[1:])
    assert "SELECT" in (tmp_path / "my rows.sql").read_text()


def test_a_blend_is_chosen_within_its_room(monkeypatch, tmp_path):
    monkeypatch.setattr(study, "room_for_members", lambda schema: 100_000)
    result = fit(uneven(1500))
    assert len(query_of(result.model, tmp_path)) < 130_000
    assert TOO_LARGE not in result.leaderboard.skipped.get("boosting", "")


def test_a_refit_that_outgrows_its_room_is_not_saved(monkeypatch):
    monkeypatch.setattr(assembly, "size_of", lambda members: 1e9 * (members[0].method == "tree"))
    result = fit(uneven(300).assign(y=lambda table: table.x > 1).astype({"y": float}), method=["tree", "ridge"])
    assert result.leaderboard.skipped["tree"] == TOO_LARGE
    assert list(result.model.summary.weights) == ["ridge"]


@pytest.fixture(scope="module")
def many_levels():
    return with_many_levels(20_000, 9000)


@pytest.fixture(scope="module")
def pooled(many_levels):
    return fit(many_levels, method=["boosting", "ridge"])


def test_rare_levels_are_pooled_with_a_note(pooled):
    assert any("cannot list all the levels of 'shop_id'" in note for note in pooled.notes)


def test_a_query_of_many_levels_is_short(pooled, many_levels, tmp_path):
    assert_runs_as_a_short_query(pooled.model, awkward(many_levels[:100].drop(columns="y")), tmp_path)


def test_a_new_level_counts_as_a_rare_one(pooled, many_levels):
    rarest = many_levels.shop_id.value_counts().index[-1]
    rare, new = pooled.model.predict({"shop_id": [rarest, "never seen"], "x": [0, 0]})
    assert rare == new


def test_a_wide_table_keeps_its_telling_columns(tmp_path):
    table = wide(300, 2500)
    table["y"] += 3 * table.x2400 + 3 * table.x1700.abs()
    result = fit(table)
    needed = result.model.schema.needed_names
    assert len(needed) == MOST_SQL_COLUMNS
    assert {"x2400", "x1700"} <= set(needed)
    assert_runs_as_a_short_query(result.model, awkward(table[needed][:10]), tmp_path, "sqlite")


def test_a_narrowed_model_watches_only_the_columns_that_it_reads():
    model = fit(wide(200, 400), method="ridge").model
    assert not any(model.schema.columns[one.column].is_ignored for one in model.profile.columns)


def test_a_network_of_columns_with_and_without_gaps_is_narrow_enough(tmp_path):
    table = wide(200, 90)
    table.iloc[::7, :80] = np.nan
    model = fit(table.assign(y=table.y + table.x85), method="mlp", folds=2).model
    assert_runs_as_a_short_query(model, awkward(table[:5].drop(columns="y")), tmp_path, "sqlite")


def test_choosing_columns_does_not_flatter_the_estimate():
    """Had all the rows chosen them, a ridge would explain most of this noise."""
    assert fit(wide(100, 2000), method="ridge").estimate.r2 < 0.1


def test_a_narrowed_model_has_a_report(tmp_path):
    table = wide(80, 120)
    fit(table.assign(y=table.y + 3 * table.x110)).report(tmp_path / "report.html")
    assert "leastwise export model.lwm --output model.sql" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", [None, "ridge"])
@pytest.mark.parametrize("columns", [3, 120])
def test_a_streamed_table(method, columns, monkeypatch, tmp_path):
    monkeypatch.setattr(loading, "STREAM_FROM", {"linear": 0, "any": 0})
    table = wide(3000, columns).join(with_many_levels(3000, 1000).shop_id)
    table["y"] += 3 * table.x2
    result = fit(table, method=method)
    assert result._findings.study.is_streamed
    assert result.estimate.rmse == pytest.approx(1, abs=0.15)
    assert_runs_as_a_short_query(result.model, table[:20].drop(columns="y"), tmp_path)


@pytest.mark.parametrize(
    "options", [{"time": "when"}, {"increasing": "x"}, {"family": "poisson", "exposure": "years"}], ids=str
)
def test_with_other_options(options, tmp_path):
    table = uneven(400).assign(when=pd.date_range("2020-01-01", periods=400), years=np.linspace(1, 2, 400))
    table["y"] = np.random.default_rng(0).poisson(table.years * np.exp(table.x))
    assert_runs_as_a_short_query(fit(table, **options).model, table[:30].drop(columns="y"), tmp_path)
