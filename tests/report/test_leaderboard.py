"""The leaderboard's marks and its reason agree with the choice that was made."""

from dataclasses import replace

import numpy as np
import pytest
from simulated import curved, frame, straight

import leastwise as lw

METHODS = ["linear", "ridge", "tree", "knn"]


def worse(board):
    return {entry.method for entry in board if entry.clearly_worse}


@pytest.fixture(scope="module")
def slightly_bent():
    """A line is behind by about 2%, which so many rows put beyond doubt."""
    X, y = straight(6000, 2, noise=1)
    return lw.compare(frame(X, y + 0.15 * X[:, 0] ** 2), "y", method=["linear", "polynomial"]).model.summary


def test_a_real_but_trifling_gap_is_not_marked(slightly_bent):
    line = slightly_bent.leaderboard[-1]
    assert line.gap > 3 * line.gap_se
    assert slightly_bent.simplest == line.method
    assert not line.clearly_worse


@pytest.mark.parametrize("seed", range(6))
def test_neither_the_saved_row_nor_the_simplest_is_marked(seed):
    summary = lw.compare(frame(*curved(150, seed=seed)), "y", method=METHODS).model.summary
    assert not worse(summary.leaderboard) & {summary.method, summary.simplest}


def test_a_blend_that_is_saved_from_behind_names_the_first():
    boards = (lw.compare(frame(*straight(80, seed=seed)), "y", method=METHODS).leaderboard for seed in range(10))
    board = next(one for one in boards if one.saved == "blend" != one[0].method and "weight" not in one.why_saved)
    assert f"Saved: blend. The lead of {board[0].method} is not decisive" in repr(board)
    assert "tree" in worse(board)


def test_a_saved_baseline_says_that_nothing_is_better():
    random = np.random.default_rng(0)
    board = lw.compare(frame(random.normal(size=(400, 2)), random.normal(size=400)), "y", effort="quick").leaderboard
    assert "Saved: baseline. No method is surely better" in repr(board)


def test_the_marks_of_an_earlier_file_keep_their_meaning(compared):
    assert "clearly worse than the first" in repr(replace(compared.leaderboard, saved="", why_saved=""))
