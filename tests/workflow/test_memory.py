"""A comparison knows how much memory it needs, and keeps within what is free."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from simulated import frame, straight

import leastwise as lw
from leastwise.catalogue.listing import choose_methods
from leastwise.options import Options
from leastwise.runtime import memory
from leastwise.workflow.footprint import peak_bytes


def categories(rows, columns=12, levels=50):
    random = np.random.default_rng(0)
    codes = random.integers(0, levels, (rows, columns))
    table = pd.DataFrame(codes).add_prefix("c").map("level {}".format)
    return table.assign(y=np.sin(codes).sum(axis=1) + random.normal(size=rows))


@pytest.fixture
def free(monkeypatch):
    def set_free(size):
        monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
        monkeypatch.setattr(memory, "available_bytes", lambda: int(size))

    return set_free


def traced(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("table", [categories(6000), frame(*straight(15_000, 20))], ids=["categories", "numbers"])
def test_the_estimate_is_near_the_real_peak(table):
    lw.compare(table[:300], "y")  # importing and compiling are not measured
    result, peak = traced(lambda: lw.compare(table, "y"))
    assert 0.8 < peak_bytes(result._findings.study, choose_methods(Options())) / peak < 3


def test_wide_categories_are_refused_before_the_fit_if_they_cannot_be_streamed(free):
    free(50e6)
    with pytest.raises(lw.InputError, match="GB of memory"):
        lw.compare(categories(10_000).assign(shop=np.arange(10_000) % 9), "y", group="shop")


def test_the_streamed_sample_shrinks_with_the_free_memory(free):
    table, held = categories(40_000), []
    for size in (1500e6, 150e6):
        free(size)
        result, peak = traced(lambda: lw.compare(table, "y", method="ridge"))
        assert peak < size
        assert result.model.summary.rows == 40_000
        assert result.estimate.r2 > 0.8
        held.append(len(result._findings.study.training.y))
    assert held[1] < 0.6 * held[0] < 20_000


def test_json_lines_are_checked_and_streamed(free, tmp_path):
    frame(*straight(30_000, 8)).to_json(path := tmp_path / "t.jsonl", orient="records", lines=True)
    free(10e6)
    with pytest.raises(lw.InputError, match="GB of memory"):
        lw.compare(path, "y", method="ridge", drop_outliers=True)
    assert lw.compare(path, "y", method="ridge")._findings.study.is_streamed
