"""What the physics features must and must not depend on."""

import numpy as np
import pytest
from views import view_of, wave

from wattwho.features.physics import GROUPS, PhysicsFeatures

EDGES = np.cumsum([0, *GROUPS.values()])
PARTS = {name: slice(EDGES[n], EDGES[n + 1]) for n, name in enumerate(GROUPS)}
RECTIFIER = wave(1) + wave(0.9, 3, 170) + wave(0.7, 5, -20) + wave(0.1, 2, 40)


def features(amps, **changes):
    (vector,) = PhysicsFeatures()(view_of(amps, **changes))
    return vector


def test_a_load_looks_the_same_at_half_the_voltage_and_another_frequency():
    there = features(2 * RECTIFIER, volts=wave(115), mains_hz=60.0, direction="off")
    assert there == pytest.approx(features(RECTIFIER, direction="off"), abs=0.01)


def test_the_plug_may_face_either_way():
    assert features(-np.roll(RECTIFIER, 64)) == pytest.approx(features(RECTIFIER), abs=0.01)


def test_a_resistance_has_no_harmonics_of_its_own_on_a_flat_topped_grid():
    volts = wave(230) + wave(8, 3) + wave(7, 5, 180)
    own = features(volts / 50, volts=volts)[PARTS["harmonics"]][:30]
    assert abs(own).max() < 0.01
    assert abs(features(wave(4.6), volts=volts)[PARTS["harmonics"]][:30]).max() > 1


def test_harmonics_that_the_rate_cannot_carry_are_ignored():
    slow = {"rate_hz": 1600.0, "mains_hz": 60.0}
    with_more, without = (features(each, **slow)[PARTS["harmonics"]] for each in (wave(1) + wave(0.2, 15), wave(1)))
    assert with_more == pytest.approx(without, abs=0.01)


def test_only_a_start_has_start_features():
    inrush = {
        "trace_w": np.array([0, 0, 900, 400] + 30 * [230], np.float32),
        "trace_var": np.zeros(34),
        "start_cycle": 2,
    }
    assert features(wave(1), **inrush)[PARTS["start"]][:3] == pytest.approx(
        np.arcsinh([670 / 18.4, 170 / 18.4, 0]), abs=0.01
    )
    assert not features(wave(1), **inrush, direction="off")[PARTS["start"]].any()


@pytest.mark.parametrize("amps", [wave(0), wave(1, lag_deg=90), wave(-1), wave(1, 3), wave(5000)])
def test_strange_currents_give_finite_features(amps):
    vector = features(amps, background_amps=np.zeros((1, 128), np.float32))
    assert vector.shape == (EDGES[-1],)
    assert np.isfinite(vector.astype(np.float16)).all()
