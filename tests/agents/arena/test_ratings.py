import itertools

import numpy as np
import pytest

from agents.arena.ratings import fit_ratings
from agents.arena.sprt import Sprt
from agents.utils.statistics import compute_t_quantile


def compute_pair_probabilities(elo, draw_rate, seat_bias):
    """Each opening favours one seat. Neither that bias nor draws change the expected score."""
    score = 1 / (1 + 10 ** (-elo / 400))
    advantage = seat_bias * min(score, 1 - score)

    def compute_game_probabilities(mean):
        draw = draw_rate * 2 * min(mean, 1 - mean)
        return [1 - mean - draw / 2, draw, mean - draw / 2]

    return np.convolve(
        compute_game_probabilities(score + advantage), compute_game_probabilities(score - advantage)
    )


def test_consistent_results_fit_exactly():
    half_points = [3, 3, 3] * 40 + [3, 4, 3] * 60
    pairings = [(0, 1), (0, 2), (1, 2)]
    assert fit_ratings(pairings, half_points, prior=0).elo.round().tolist() == [191, 0, -191]
    anchored = fit_ratings(pairings, half_points, anchor=2, prior=0)
    assert (anchored.elo.round().tolist(), anchored.margin[2]) == ([382, 191, 0], 0)


@pytest.mark.parametrize("half_points", [[4] * 500, [2] * 50, [4], []])
def test_extreme_results_have_finite_intervals(half_points):
    elo, margin = fit_ratings([(0, 1)], half_points, anchor=1)
    assert 10 < margin[0] < 1000
    assert (elo[0] - margin[0] > 0) == (len(half_points) == 500)


def test_t_quantiles_match_table():
    table = {1: 12.706, 3: 3.182, 4: 2.776, 10: 2.228, 100: 1.984}
    assert {n: compute_t_quantile(n) for n in table} == pytest.approx(table, rel=0.01)


def test_even_match_margin_matches_t_interval():
    scores = np.array([0, 1, 2, 4, 3]) / 4
    error = 2.776 * scores.std(ddof=1) / np.sqrt(5)
    elo_per_score = 4 * 400 / np.log(10)  # The logistic curve's slope at an even score.
    _, margin = fit_ratings([(0, 1)], 4 * scores, anchor=1, prior=0)
    assert margin[0] == pytest.approx(elo_per_score * error, rel=1e-3)


def test_duplicate_opponents_do_not_shrink_margin():
    half_points = np.random.default_rng(0).integers(5, size=100)
    single_match = fit_ratings([(0, 1)], half_points, anchor=0)
    gauntlet = fit_ratings([(0, n) for n in range(1, 7)], half_points.repeat(6))
    # Against the mean of seven, the first agent has six sevenths of the difference.
    assert gauntlet.margin[0] * 7 / 6 == pytest.approx(single_match.margin[1], rel=0.02)


ROUND_ROBIN = [150, 40, -20, -170], list(itertools.combinations(range(4), 2))
GAUNTLET = [60, 40, 20, -10, -20, -40, -50], [(0, n) for n in range(1, 7)]
LADDER = list(range(-90, 91, 20)), list(itertools.combinations(range(10), 2))


@pytest.mark.parametrize(("true_elo", "pairings"), [ROUND_ROBIN, GAUNTLET, LADDER])
@pytest.mark.parametrize(
    ("opening_count", "draw_rate", "seat_bias", "correlation"),
    [(15, 0.1, 0.2, 0), (50, 0.5, 0, 0.5), (100, 0.1, 0.8, 0.9)],
)
def test_interval_coverage_is_95_percent(
    true_elo, pairings, opening_count, draw_rate, seat_bias, correlation
):
    """With probability `correlation`, a pair uses its opening's shared random number."""
    rng = np.random.default_rng(0)
    covered = []
    probabilities = [
        compute_pair_probabilities(true_elo[a] - true_elo[b], draw_rate, seat_bias)
        for a, b in pairings
    ]
    thresholds = np.cumsum(probabilities, axis=1)[:, :4]
    shape = (opening_count, len(pairings))
    for _ in range(500):
        samples = np.where(
            rng.random(shape) < correlation, rng.random((opening_count, 1)), rng.random(shape)
        )
        elo, margin = fit_ratings(pairings, (samples[..., None] > thresholds).sum(axis=2).ravel())
        covered.append(abs(elo - true_elo) <= margin)
    assert 0.935 < np.mean(covered) < 0.975
    assert np.mean(covered, axis=0).min() > 0.915


@pytest.mark.parametrize(("elo", "wrong_verdict"), [(0, "better"), (40, "not better")])
@pytest.mark.parametrize("seat_bias", [0, 0.8])
def test_sprt_error_rates(elo, wrong_verdict, seat_bias):
    rng = np.random.default_rng(0)
    sprt = Sprt(0, 40)
    verdicts = []
    for _ in range(400):
        cumulative_counts = rng.multinomial(
            1, compute_pair_probabilities(elo, 0.2, seat_bias), 2000
        ).cumsum(axis=0)
        interim_verdicts = (sprt.compute_verdict(counts.tolist()) for counts in cumulative_counts)
        verdicts.append(next(verdict for verdict in interim_verdicts if verdict != "undecided"))
    assert 0.005 < verdicts.count(wrong_verdict) / len(verdicts) < 0.075


def test_llr_of_all_wins_matches_fishtest():
    assert Sprt(0, 20).compute_llr([0, 0, 0, 0, 15]) == pytest.approx(0.84, abs=0.005)


def test_llr_without_draws_is_binomial():
    score = 1 / (1 + 10 ** (-20 / 400))
    binomial = 70 * np.log(2 * score) + 50 * np.log(2 - 2 * score)
    assert Sprt(0, 20).compute_llr([50, 0, 0, 0, 70]) == pytest.approx(binomial, abs=0.001)


@pytest.mark.parametrize(
    ("bounds", "counts", "verdict"),
    [
        ((-20, 0), [0, 0, 500, 0, 0], "not worse"),
        ((-20, 0), [500, 0, 0, 0, 0], "worse"),
        ((0, 20), [0, 0, 500, 0, 0], "not better"),
        ((0, 20), [0, 0, 0, 0, 500], "better"),
        ((-1000, 1000), [0, 0, 500, 0, 0], "undecided"),
    ],
)
def test_sprt_verdict(bounds, counts, verdict):
    assert Sprt(*bounds).compute_verdict(counts) == verdict
