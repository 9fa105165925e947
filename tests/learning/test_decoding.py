"""The decoder and the fit, on minutes that are drawn from the model itself."""

import itertools

import numpy as np
import pytest
from scipy.stats import multivariate_t

from wattwho.learning import decoding
from wattwho.learning.fitting import are_on, moments, refit
from wattwho.learning.loads import LoadModel
from wattwho.learning.past import STEP
from wattwho.learning.segments import Segments
from wattwho.learning.stored_loads import entry_of, model_in
from wattwho.mains.matrices import inverse
from wattwho.mains.signature import LENGTH
from wattwho.records import Run
from wattwho.tracking.likelihood import DEGREES_OF_FREEDOM, log_density
from wattwho.tracking.outputs import Track


def signature(*parts):
    return np.pad(np.array(parts, float), (0, LENGTH - len(parts)))


LOADS = [
    LoadModel.of(signature(100, -80), "inductive"),
    LoadModel.of(signature(60), "resistive"),
    LoadModel.of(signature(40, 5, 0, 0, -36, -8, 30, 10), "pulsed"),
    LoadModel.of(signature(15, 2, 0, 0, -12), "pulsed"),
]


def segments_of(path, loads, seed=0):
    rng, on = np.random.default_rng(seed), are_on(np.array(path), len(loads))
    draws = np.array([rng.multivariate_normal(load.mean, load.covariance, len(path)) for load in loads])
    signatures, nothing = np.einsum("tk,kta->ta", on, draws), np.zeros(0)
    levels, minutes = np.zeros(len(path), int), np.full(len(path), 3.0)
    steps = np.zeros(0, STEP)
    return Segments(nothing, signatures, 0 * signatures, levels, minutes, steps, nothing, nothing, nothing.astype(int))


def test_the_density_is_scipy_s():
    covariance, residual = LOADS[2].covariance, np.linspace(-3, 3, LENGTH)
    expected = multivariate_t(shape=covariance, df=DEGREES_OF_FREEDOM).logpdf(residual)
    assert log_density(residual, covariance) == pytest.approx(expected)
    assert inverse(covariance) == pytest.approx(np.linalg.inv(covariance))


@pytest.mark.parametrize("seed", range(3))
def test_the_beam_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    segments, (means, covariances) = segments_of([3, 3, 2, 6], LOADS, seed), moments(LOADS)
    costs = rng.uniform(2, 10, (4, 4, 2))
    on = are_on(np.arange(8), 4)
    fits = [
        [log_density(y - own @ means, np.tensordot(own, covariances, 1)) - decoding.RENT * own.sum() for own in on]
        for y in segments.signatures
    ]

    def score(path):
        flips = [(t + 1, a ^ b, a) for t, (a, b) in enumerate(itertools.pairwise(path)) if a != b]
        if any(flip.bit_count() > 1 for _, flip, _ in flips):
            return -np.inf
        paid = sum(costs[flip.bit_length() - 1, t, int(bool(was & flip))] for t, flip, was in flips)
        return 3 * decoding.TEMPER * sum(fit[state] for fit, state in zip(fits, path, strict=True)) - paid

    path, _ = decoding.decode(segments, decoding.Factors(means, covariances, costs), np.zeros(4, int))
    assert tuple(path) == max(itertools.product(range(8), repeat=4), key=score) == (3, 3, 2, 6)


def test_a_guide_leads_through_switchings_that_the_beam_cannot_make_at_once():
    truth = [1] * 5 + [6] * 2 + [1] * 5
    segments, factors = segments_of(truth, LOADS), decoding.Factors(*moments(LOADS), np.full((4, 12, 2), 1.0))
    alone, guided = (decoding.decode(segments, factors, np.array(guide)) for guide in ([0] * 12, truth))
    assert alone.states.tolist() != truth == guided.states.tolist()
    assert guided.score > alone.score


def test_the_search_from_the_end_pays_for_the_same_switchings():
    truth, costs = [1] * 5 + [3] * 5 + [1] * 5, np.full((4, 15, 2), 1e3)
    costs[1, 5, 0] = costs[1, 10, 1] = 1.0
    factors = decoding.Factors(*moments(LOADS), costs)
    assert decoding.decode_backwards(segments_of(truth, LOADS), factors, np.zeros(15, int)).tolist() == truth


def test_decoding_a_part_again_without_a_load_leaves_the_rest_and_scores_less():
    truth = [1] * 5 + [3] * 5 + [1] * 5
    segments, costs = segments_of(truth, LOADS), np.full((4, 15, 2), 3.0)
    whole = decoding.decode(segments, decoding.Factors(*moments(LOADS), costs), np.zeros(15, int))
    costs[1] = np.inf
    barred, is_free = decoding.Factors(*moments(LOADS), costs), abs(np.arange(15) - 7) < 5
    guide = whole._replace(states=whole.states & ~2)
    part = decoding.redecode(segments, barred, guide, is_free, np.inf)
    assert whole.states.tolist() == truth
    assert not (part.states & 2).any()
    assert part.scores[~is_free].tolist() == whole.scores[~is_free].tolist()
    assert part.score == pytest.approx(decoding.decode(segments, barred, guide.states).score)
    assert part.score < whole.score - 40 * decoding.TEMPER
    assert decoding.redecode(segments, barred, guide, is_free, 1.0).score == -np.inf


def test_refitting_finds_means_that_were_off():
    path = np.random.default_rng(1).integers(8, size=600)
    segments = segments_of(path, LOADS)
    fitted = [
        LoadModel.of(load.mean * scale, load.circuit) for load, scale in zip(LOADS, (1.1, 0.95, 1.2, 0.9), strict=True)
    ]
    for _ in range(4):
        fitted = refit(fitted, segments, path)
    assert [load.mean[0] for load in fitted] == pytest.approx([100, 60, 40, 15], abs=2.5)


def test_a_load_comes_back_from_an_appliance_as_it_was():
    run = Run(id=1, appliance="", type="motor", on_s=0, off_s=9, energy_wh=1, power_w=9, phase="B", appliance_id=0)
    track = Track(run=run, circuit="inductive", signature=LOADS[0].mean, example=(*LOADS[0].mean, 230.0), sigma_w=1)
    phase, model = model_in(entry_of(track, LOADS[0]))
    assert (phase, model.circuit) == (1, "inductive")
    assert model.covariance == pytest.approx(LOADS[0].covariance, abs=0.02)
    assert model_in(entry_of(track, None)) is None
