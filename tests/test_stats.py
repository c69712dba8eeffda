import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from evalkit import EvalkitError, stats

counts = st.integers(0, 200)


def test_reference_values():
    """The table [[59, 6], [16, 80]], as the R package contingencytables gives it."""
    assert stats.tango(16, 6, 161) == pytest.approx((-0.1240, -0.0054), abs=5e-5)
    assert stats.mcnemar(16, 6) == pytest.approx(0.034690, abs=1e-6)
    assert stats.mcnemar(16, 6, mid_p=False) == pytest.approx(0.052479, abs=1e-6)
    assert stats.mcnemar(1, 0, mid_p=False) == 1
    assert stats.mcnemar(5, 0, mid_p=False) > 0.05 > stats.mcnemar(6, 0, mid_p=False)


def test_wilson_covers_94_percent_at_20_items_and_98_percent():
    covered = [passed for passed in range(21) if stats.wilson(passed, 20)[0] <= 0.98 <= stats.wilson(passed, 20)[1]]
    assert round(scipy.stats.binom.pmf(covered, 20, 0.98).sum(), 2) == 0.94


@given(counts, counts.filter(bool))
def test_against_scipy(a, b):
    assert stats.wilson(a, a + b) == pytest.approx(
        tuple(scipy.stats.binomtest(a, a + b).proportion_ci(method="wilson"))
    )
    exact = scipy.stats.binomtest(a, a + b).pvalue
    assert stats.mcnemar(a, b, mid_p=False) == pytest.approx(exact)
    assert stats.mcnemar(a, b) == pytest.approx(1 if a == b else exact - scipy.stats.binom.pmf(a, a + b, 0.5))


@given(counts, counts, counts.filter(bool), st.floats(0.01, 100))
def test_paired_is_tango_on_flips_and_scales_with_the_unit(worse, better, same, scale):
    flips = np.array([-1] * worse + [1] * better + [0] * same)
    test = stats.paired(flips)
    assert test.interval == pytest.approx(stats.tango(worse, better, len(flips)))
    assert -1 <= test.interval[0] <= test.difference <= test.interval[1] <= 1
    assert stats.paired(-flips).interval == pytest.approx([-bound for bound in test.interval[::-1]], abs=1e-7)
    assert stats.paired(flips * scale, unit=scale).interval == pytest.approx(np.array(test.interval) * scale, abs=1e-7)


@pytest.mark.parametrize("kind", ["repeats", "skewed latency"])
def test_paired_raises_few_false_alarms(kind):
    dice = np.random.default_rng(1)
    chances = np.r_[np.ones(40), dice.uniform(0.5, 0.95, 20)]

    def sample():
        return dice.binomial(3, chances) / 3 if kind == "repeats" else dice.lognormal(size=30)

    tests = [stats.paired(sample() - sample(), unit=float(kind == "repeats")) for _ in range(600)]
    assert np.mean([test.p_value < 0.05 for test in tests]) <= 0.06
    assert np.mean([test.interval[0] <= 0 <= test.interval[1] for test in tests]) >= 0.93


def test_the_items_needed_do_show_the_difference():
    n = stats.items_needed(0.05, noise=0.06)
    draws = np.random.default_rng(2).multinomial(n, [0.08, 0.03, 0.89], 3000)
    assert np.mean([stats.mcnemar(worse, better) < 0.05 for worse, better, _ in draws]) == pytest.approx(0.8, abs=0.025)
    assert stats.smallest_difference(n, noise=0.06) == pytest.approx(0.05, abs=0.001)
    assert math.isnan(stats.smallest_difference(3))


def one_item(passed_before, before, passed_after, after):
    return stats.Samples(*(np.array([count]) for count in (passed_before, before, passed_after, after)))


@given(*[st.integers(0, 12)] * 4)
def test_one_items_exact_test_is_fishers(passed_before, failed_before, passed_after, failed_after):
    samples = one_item(passed_before, passed_before + failed_before, passed_after, passed_after + failed_after)
    fisher = scipy.stats.hypergeom.cdf(
        passed_after, (samples.before + samples.after)[0], passed_before + passed_after, samples.after[0]
    )
    assert samples.p_of_item_drops()[0] == pytest.approx(np.nan_to_num(fisher, nan=1), abs=1e-9)


def test_exact_tests_of_many_items():
    (old, new), once = np.repeat([[1, 0], [0, 1], [1, 1]], [16, 6, 100], axis=0).T, np.ones(122, int)
    assert stats.Samples(old, once, new, once).p_of_drop() == pytest.approx(stats.mcnemar(16, 6) / 2)
    fives = np.full(4, 5)
    samples = stats.Samples(np.array([5, 3, 5, 4]), fives, np.array([0, 2, 5, 5]), fives)
    assert samples.p_of_item_drops()[0] == pytest.approx(1 - (1 - 1 / 252) ** 2)  # only two items could fall so far


def test_evidence_of_a_drop_has_a_mean_of_one_if_nothing_changed():
    """Two of an item's six results are failures, so the candidate's is one with a chance of a third."""
    failed, passed = (math.exp(one_item(*counts).evidence_of_drop()) for counts in ((4, 5, 0, 1), (3, 5, 1, 1)))
    assert failed > 1
    assert failed / 3 + passed * 2 / 3 == pytest.approx(1)


def test_failures_to_confirm():
    assert [stats.failures_to_confirm(s, 5, 0.025 / (2 * n)) for n in (100, 1000) for s in (5, 4)] == [9, 18, 16, 35]


@given(counts, counts.filter(bool))
def test_the_interval_of_a_mean_is_wilsons_on_passes(passed, failed):
    interval = stats.mean_interval([1] * passed + [0] * failed, bounds=(0, 1))
    assert interval == pytest.approx(stats.wilson(passed, passed + failed), abs=1e-8)


def test_holm():
    assert stats.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def corrected_in_simulation(truth, trials):
    dice, rates, covered = np.random.default_rng(3), [], []
    for _ in range(trials):
        good = dice.random(1000) < truth
        judged = dice.random(1000) < np.where(good, 0.95, 0.30)
        rate, (low, high) = stats.corrected_rate(judged, judged[:50], good[:50])
        rates.append(rate)
        covered.append(low <= truth <= high)
    return np.mean(rates) - truth, np.mean(covered)


@pytest.mark.parametrize("truth", [0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
def test_the_corrected_rate_is_nearly_unbiased_and_its_interval_covers(truth):
    bias, coverage = corrected_in_simulation(truth, trials=2000)
    assert abs(bias) <= 0.015
    assert coverage >= 0.93


def test_one_failed_repeat_does_not_narrow_the_interval():
    assert stats.paired([0] * 39 + [-0.1]).interval[0] < 0.95 * stats.paired([0] * 40).interval[0]


def test_kappa_takes_any_number_of_classes():
    assert stats.kappa("aaabbbccc", "abcabcabc") == 0
    assert stats.kappa([1, 2, 3], np.array([1, 2, 3])) == 1
    assert stats.kappa([True, True, False, False], [1, 0, 0, 0]) == 0.5
    assert math.isnan(stats.kappa([True], [True]))
    for other in ([1], [1, None], [1, math.nan]):
        with pytest.raises(EvalkitError, match="both ratings"):
            stats.kappa([1, 2], other)
