import numpy as np
import pytest
from scipy import stats

from leastwise.evaluation.paired import CLEAR, SURE, PairedTest
from leastwise.methods.families.laplace import LAPLACE
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.student import normal_equivalent, t_equivalent


def paired(actual, groups=None, family=NORMAL):
    return PairedTest(actual=actual, weights=np.ones(len(actual)), groups=groups, family=family)


@pytest.mark.parametrize("freedom", [3, 5, 11, 100])
@pytest.mark.parametrize("z", [0.5, 1.645, 2.5])
def test_students_t_is_near_scipys(z, freedom):
    t = stats.t.ppf(stats.norm.cdf(z), freedom)
    assert t_equivalent(z, freedom) == pytest.approx(t, rel=0.04)
    assert normal_equivalent(-t, freedom) == pytest.approx(-z, rel=0.02)


def test_the_standard_error_is_that_of_a_paired_t_test():
    actual, first, second = np.random.default_rng(0).normal(size=(3, 80))
    lead = paired(actual, family=LAPLACE).lead(0.3 * first, second)
    expected = stats.ttest_rel(np.abs(second - actual), np.abs(0.3 * first - actual))
    assert lead.size / lead.standard_error == pytest.approx(expected.statistic)


def test_rows_of_one_group_are_one_observation():
    actual, first, second = np.random.default_rng(0).normal(size=(3, 9))
    once = paired(actual).lead(first, second)
    repeated = paired(actual.repeat(30), np.arange(9).repeat(30)).lead(first.repeat(30), second.repeat(30))
    assert repeated.standard_error == pytest.approx(once.standard_error)


def test_a_few_huge_gains_do_not_hide_a_lead():
    actual = np.append(np.random.default_rng(0).normal(size=100), 300)
    lead = paired(actual).lead(0.7 * actual, np.full(101, actual.mean()))
    assert lead.size < 1.5 * lead.standard_error
    assert lead.evidence > SURE


def test_one_wild_miss_is_not_forgiven():
    actual = np.random.default_rng(0).normal(size=100)
    assert paired(actual).lead(np.append(50, actual[1:]), np.zeros(100)).evidence < 0


@pytest.mark.parametrize("rows", [10, 300])
@pytest.mark.parametrize("skewed", [False, True])
def test_equally_good_predictions_are_seldom_told_apart(rows, skewed):
    random, claims = np.random.default_rng(0), []
    for _ in range(1000):
        actual = random.lognormal(0, 1.5, rows) if skewed else random.normal(size=rows)
        first, second = actual.mean() + 0.3 * random.normal(size=(2, rows))
        claims.append(paired(actual).lead(first, second).evidence > CLEAR)
    assert np.mean(claims) < 0.04  # a plain one-sided test at this level claims 2.3%
