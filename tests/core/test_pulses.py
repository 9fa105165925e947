"""The alarm's compiled arithmetic gives what its equations give in NumPy."""

import numpy as np
import pytest

from wattwho.alarms import pulses
from wattwho.alarms.line import lower_envelope
from wattwho.mains.signature import LENGTH


@pytest.fixture
def moves():
    return np.random.default_rng(0).normal(0, 5, (57, LENGTH))


def test_a_template_is_found_at_its_power_and_the_others_share_is_taken_out(moves):
    others, step = pulses.covariance(moves, False), np.zeros(LENGTH)
    step[pulses.HARMONICS] = 200 * pulses._TEMPLATES[500]
    exact, moved = (pulses.fit_pulses(each, others) for each in (step, step + 3 * moves[0]))

    assert exact.power_w == pytest.approx(200, rel=1e-4)
    assert exact.misfit == pytest.approx(0, abs=2e-3)
    assert exact.harmonics == pytest.approx(step, abs=0.05)
    assert np.linalg.norm(moved.harmonics - exact.harmonics) < 3 * np.linalg.norm(moves[0, pulses.HARMONICS])


def test_large_moves_are_cut_down_to_the_usual_one(moves):
    moves[3] *= 100
    sizes = np.linalg.norm(moves[:, pulses.HARMONICS], axis=1)
    cut = moves * np.minimum(np.sort(sizes)[48] / sizes, 1)[:, None]
    cut *= pulses.IN_HARMONICS
    assert pulses.covariance(moves, True) == pytest.approx(cut.T @ cut / len(cut), rel=1e-4)


def test_the_nulling_filter_reads_its_shape_and_not_the_others_move(moves):
    shape, other = moves[:2]
    weights = pulses.nulling_filter(shape, pulses.covariance(100 * other[None], False), loading=1e-6)
    assert [weights @ shape, weights @ other] == pytest.approx([1, 0], abs=0.01)


def test_the_lower_envelope_is_the_median_of_the_lowest_quarter(moves):
    assert lower_envelope(moves).tolist() == np.median(moves[moves[:, 0].argsort()[:15]], axis=0).tolist()
