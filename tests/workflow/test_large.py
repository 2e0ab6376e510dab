import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import curved, frame, houses, straight

import leastwise as lw
from leastwise.study import folding
from leastwise.table import source
from leastwise.workflow import loading


def parts(table, folder, count=4):
    for index, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        table.iloc[rows].to_parquet(folder / f"part-{index * 4}.parquet", index=False, row_group_size=2000)
    return folder


def line_of(model):
    return model.blend.members[0].state


def test_a_streamed_fit_is_the_fit_in_memory(streaming, tmp_path):
    table = houses(20_000).assign(w=lambda t: 1 + t.index % 3)
    table.loc[17_000, "town"], table.loc[18_000, "area"], table.loc[:9, "price"] = "Rare", np.nan, np.nan
    streamed = lw.compare(parts(table, tmp_path), "price", method="linear", weight="w").model
    loading.STREAM_FROM["linear"] = 10**9
    held = lw.compare(table, "price", method="linear", weight="w").model
    assert "streamed" in " ".join(streamed.summary.notes) and (
        streamed.summary.rows,
        streamed.summary.rows_without_target,
    ) == (19_990, 10)
    assert_allclose(streamed.predict(table), held.predict(table), rtol=1e-9, atol=1e-4)
    assert_allclose([streamed.domain.low, streamed.domain.high], [held.domain.low, held.domain.high])
    assert streamed.summary.estimate.rmse == pytest.approx(held.summary.estimate.rmse, rel=0.003)


@pytest.mark.parametrize("method", ["ridge", "lasso", "elastic-net"])
def test_streamed_coefficients_equal_the_estimators(streaming, tmp_path, method):
    X, y = straight(12_000, 6, noise=20)
    result = lw.compare(parts(frame(X, y), tmp_path), "y", method=method)
    trial = result._findings.winner.chosen[0][0]
    penalty, scaled = trial.fits[0].path.settings[trial.best], X / X.std(axis=0)
    l1, l2 = penalty * y.std(), penalty * 7 / 3 * (method == "elastic-net")
    expected = lw.Ridge(penalty * len(y)) if method == "ridge" else lw.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2))
    assert_allclose(line_of(result.model).coef, expected.fit(scaled, y).coef_ / X.std(axis=0), atol=1e-9)


@pytest.mark.parametrize(
    ("method", "whole_file", "tolerance"),
    [
        ("polynomial", "whole.csv", 1e-9),
        ("gradient-descent", "whole.csv", 0.05),  # its steps follow the batches
        # Bins come from the sample, whose size follows the number of rows. A CSV file's is only estimated.
        ("boosting", "whole.parquet", 0),
        (None, "whole.parquet", 1e-9),
    ],
)
def test_how_a_table_is_cut_up_makes_no_difference(streaming, tmp_path, method, whole_file, tolerance):
    table = frame(*curved(8000))
    table.to_csv(tmp_path / "whole.csv", index=False)
    table.to_parquet(tmp_path / "whole.parquet", index=False)
    (tmp_path / "parts").mkdir()
    cut = lw.compare(parts(table, tmp_path / "parts"), "y", method=method, effort="quick")
    whole = lw.compare(tmp_path / whole_file, "y", method=method, effort="quick")
    assert cut.estimate.r2 > 0.5
    assert max(entry.rows for entry in cut.leaderboard) > 6000
    assert_allclose(cut.model.predict(table), whole.model.predict(table), rtol=0, atol=tolerance)


def test_streaming_is_not_misled_by_the_first_rows_or_by_extremes(streaming, tmp_path):
    table = frame(*straight(20_000, 2)).assign(kind="a", line=np.arange(20_000) + 1)
    table.loc[:5500, "y"], table.loc[10_000:10_002, "kind"], table.loc[10_000:10_001, "x1"] = np.nan, "rare", np.nan
    table.loc[10_000:10_002, "y"] = np.nan, 50, 51
    result = lw.compare(parts(table, tmp_path), "y", method="linear")
    assert result.model.predict(table[10_001:10_003]) == pytest.approx([50, 51], abs=1e-6)
    assert "line" in result.model.summary.left_out
    noise = frame(straight(20_000, 2)[0], np.random.default_rng(1).normal(size=20_000))
    noise.loc[777, "y"] = 9999
    summary = lw.compare(parts(noise, tmp_path), "y", method="ridge").model.summary
    assert not summary.beats_baseline and summary.baseline.rmse == pytest.approx(summary.estimate.rmse, rel=0.01)


@pytest.mark.parametrize("method", ["boosting", ["boosting", "ridge", "lasso"]], ids=str)
def test_a_streamed_fit_of_a_skewed_target_is_in_its_units(streaming, method):
    X, y = straight(30_000, 3, noise=0.1)
    table = frame(X, np.exp(y))
    result = lw.compare(table, "y", method=method)
    assert max(entry.rows for entry in result.leaderboard) > 25_000
    assert not result.leaderboard.skipped
    assert result.model.predict(table).mean() == pytest.approx(table.y.mean(), rel=0.05)
    assert result.estimate.r2 > 0.8


def test_a_long_table_is_raced_on_one_holdout(monkeypatch):
    monkeypatch.setattr(folding, "HOLDOUT_FROM", 1000)
    result = lw.compare(frame(*curved(60_000, 8)), "y", effort="quick")
    rows = {entry.method: entry.rows for entry in result.leaderboard}
    assert rows["boosting"] == 54_000 > min(rows.values()) and "6,000 held-out rows" in result.model.summary.validation


def test_predictions_keep_row_order_across_batches_and_files(compared, tmp_path, monkeypatch):
    table = houses(3000, seed=2)
    expected = compared.model.predict(table)
    monkeypatch.setattr(source, "BATCH_CELLS", 600)
    for rows in (table, parts(table, tmp_path), str(tmp_path / "*.parquet"), dd.from_pandas(table, 3)):
        assert_allclose(compared.model.predict(rows), expected, rtol=1e-12)
    assert_allclose(compared.model.predict_table(dd.from_pandas(table, 3)).compute().prediction, expected, rtol=1e-12)


def test_an_odd_or_corrupt_partition_is_named(tmp_path):
    table = houses(100)
    table.drop(columns="age").to_parquet(parts(table, tmp_path) / "part-8.parquet")
    with pytest.raises(lw.InputError, match=r"part-8\.parquet has other columns.*age"):
        lw.compare(tmp_path, "price")
    (tmp_path / "part-4.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(lw.InputError, match=r"part-4\.parquet is damaged"):
        lw.compare(tmp_path, "price")
