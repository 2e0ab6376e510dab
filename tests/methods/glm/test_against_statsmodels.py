"""`glm` without fixed effects, against statsmodels and SciPy's distributions."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from simulated_outcomes import outcomes, without_negative_variances
from statsmodels.stats import sandwich_covariance

import leastwise as lw

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")

TABLE = outcomes()
LOG = sm.families.links.Log()
# The target, the peer's family, and our options.
FAMILIES = {
    "normal": ("y", sm.families.Gaussian(), {}),
    "poisson": ("count", sm.families.Poisson(), {"exposure": "years"}),
    "gamma": ("amount", sm.families.Gamma(LOG), {"exposure": "years"}),
    "tweedie": ("cost", sm.families.Tweedie(LOG, var_power=1.4), {"exposure": "years", "power": 1.4}),
    "binomial": ("won", sm.families.Binomial(), {}),
}
LINKED = [name for name in FAMILIES if name != "normal"]
TERMS = "kind + x + z"


def ours(family, table=TABLE, **options):
    target, _, own = FAMILIES[family]
    return lw.glm(f"{target} ~ {TERMS}", table, family=family, **own, **options)


def theirs(family, weight=None, terms=TERMS, **options):
    target, peer, own = FAMILIES[family]
    given = {"offset": np.log(TABLE["years"])} if "exposure" in own else {}
    if weight:
        given["freq_weights" if weight == "frequency" else "var_weights"] = TABLE[weight]
    model = smf.glm(f"{target} ~ {terms}", TABLE, family=peer, **given)
    options.setdefault("use_t", family not in ("poisson", "binomial"))
    return model.fit(tol=1e-13, tol_criterion="params", **options)


def assert_same(found, peer):
    assert_allclose(
        [found.coef, found.standard_errors, found.p_values], [peer.params, peer.bse, peer.pvalues], 1e-7, atol=1e-100
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weight", [None, "precision", "frequency"])
class TestClassical:
    def test_estimates(self, family, weight):
        found, peer = ours(family, weight=weight, weight_kind=weight), theirs(family, weight)
        assert_same(found, peer)
        assert_allclose(found.conf_int, peer.conf_int(), 1e-7)

    def test_deviance_and_dispersion(self, family, weight):
        found, peer = ours(family, weight=weight, weight_kind=weight), theirs(family, weight)
        null_deviance = theirs(family, weight, terms="1").deviance
        assert_allclose(
            [found.deviance, found.null_deviance, found.dispersion, found.df_residual],
            [peer.deviance, null_deviance, peer.scale, peer.df_resid],
            1e-7,
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weight", [None, "precision"])
class TestRobust:
    def test_clustered(self, family, weight):
        peer = theirs(family, weight, cov_type="cluster", cov_kwds={"groups": TABLE["firm"]}, use_t=True)
        assert_same(ours(family, weight=weight, cluster="firm"), peer)

    def test_newey_west(self, family, weight):
        peer = theirs(family, weight, cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True})
        assert_same(ours(family, weight=weight, errors="hac", lags=3), peer)

    def test_two_way(self, family, weight):
        """The peer corrects each of the three parts by its own number of clusters, and we all by the fewest."""
        peer = theirs(family, weight)
        groups = TABLE["region"].to_numpy(), TABLE["year"].to_numpy()
        uncorrected, *_ = sandwich_covariance.cov_cluster_2groups(peer, *groups, use_correction=False)
        correction = 12 / 11 * (len(TABLE) - 1) / peer.df_resid
        found = ours(family, weight=weight, cluster=["region", "year"])
        assert_allclose(found.covariance, correction * without_negative_variances(uncorrected), 1e-7)

    def test_hc3(self, family, weight):
        """What the peer calls HC3 is HC0 for a GLM, so this is put together from its scores, leverage and Hessian."""
        peer = theirs(family, weight)
        scores = peer.model.score_obs(peer.params) / (1 - peer.get_hat_matrix_diag())[:, None]
        bread = np.linalg.inv(peer.model.hessian(peer.params))
        assert_allclose(ours(family, weight=weight, errors="hc3").covariance, bread @ scores.T @ scores @ bread, 1e-7)


@pytest.mark.parametrize("family", LINKED)
@pytest.mark.parametrize(
    "options",
    [{}, {"errors": "hc3"}, {"cluster": "firm"}, {"cluster": ["firm", "year"]}, {"errors": "hac", "time": "year"}],
)
def test_frequency_weights_are_repeated_rows(family, options):
    counted = ours(family, weight="frequency", weight_kind="frequency", **options)
    repeated = ours(family, TABLE.loc[TABLE.index.repeat(TABLE["frequency"])], **options)
    assert_allclose([*counted.p_values, counted.bic], [*repeated.p_values, repeated.bic], 1e-7)


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("weight", [None, "precision"])
def test_likelihood(family, weight):
    found, peer = ours(family, weight=weight), theirs(family, weight)
    assert_allclose([found.log_likelihood, found.aic, found.bic], [peer.llf, peer.aic, peer.bic_llf], 1e-7)


def test_shares_with_their_trials():
    found = lw.glm("share ~ x + z", TABLE, family="binomial", weight="trials")
    successes = np.rint(TABLE["share"] * TABLE["trials"])
    counts = np.column_stack([successes, TABLE["trials"] - successes])
    peer = sm.GLM(counts, sm.add_constant(TABLE[["x", "z"]]), sm.families.Binomial()).fit(tol=1e-13)
    assert_same(found, peer)
    assert_allclose([found.deviance, found.pearson_test.statistic], [peer.deviance, peer.pearson_chi2], 1e-7)
    assert_allclose(found.log_likelihood, stats.binom.logpmf(successes, TABLE["trials"], peer.mu).sum(), 1e-7)


@pytest.mark.parametrize("family", LINKED)
class TestWhatFollows:
    def test_predictions(self, family):
        new = TABLE.head(5).assign(years=[1, 2, 3, 4, 5])
        offset = {"offset": np.log(new["years"])} if family != "binomial" else {}
        peer = theirs(family).get_prediction(new, **offset).summary_frame(alpha=0.1)
        found = ours(family).predict(new, level=0.9)
        assert_allclose(np.column_stack(list(found.values())), peer, 1e-7)

    def test_ratios(self, family):
        assert_allclose(ours(family).ratio_conf_int, np.exp(theirs(family).conf_int()), 1e-7)

    def test_a_term(self, family):
        peer = theirs(family)
        expected = peer.wald_test(np.eye(5)[1:3], use_f=peer.use_t, scalar=True)
        found = ours(family).term_tests["kind"]
        assert_allclose([found.statistic, found.p_value], [expected.statistic, expected.pvalue], 1e-7)

    def test_cooks_distance(self, family):
        assert_allclose(ours(family).cooks_distance, theirs(family).get_influence(False).cooks_distance[0], 1e-6)
