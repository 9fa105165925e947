"""Huang et al.'s equations 1 to 6, each on an example worked out on paper."""

import numpy as np
import pytest
from scipy import ndimage
from views import view_of, wave

from wattwho.features import bitmap
from wattwho.features.bitmap import BitmapFeatures

RANGE = {"lowest": (0.0,) * 8, "highest": (1000.0, 1000.0, *(2.0,) * 6)}


def supplements(view, **settings):
    """Read the binary columns back, in W, var and A."""
    (image,) = BitmapFeatures(**RANGE, **settings)(view)
    return 0.5 ** np.arange(1, 33) @ image[0, :, 32:] * RANGE["highest"]


def test_equations_1_and_2_put_n1_points_after_each_sample():
    points = bitmap.interpolate(np.array([0.0, 4.0, 2.0]), n1=4)
    assert points.tolist() == [0, 1, 2, 3, 4, 4, 3.5, 3, 2.5, 2, 2]
    assert len(points) == 4 * 3 + 3 - 4  # n1·n0 + n0 − n1


def test_equations_3_and_4_span_0_to_1():
    assert bitmap.normalise(np.array([-2.0, 0.0, 6.0])).tolist() == [0, 0.25, 1]
    assert bitmap.normalise(np.array([3.0, 3.0])).tolist() == [0, 0]


def test_equation_5_floors_with_voltage_in_rows():
    matrix = bitmap.pixelise(u=np.array([0.0, 0.6, 1.0]), i=np.array([0.99, 0.3, 1.0]), m=4)
    assert np.argwhere(matrix).tolist() == [[0, 2], [1, 0], [3, 3]]


def test_equation_6_uses_the_training_range_and_clips():
    scaled = bitmap.scale_to_range(np.array([150.0, 5, -3, 7]), np.array([100.0, 0, 0, 2]), np.array([300.0, 4, 1, 2]))
    assert scaled.tolist() == [0.25, 1, 0, 0]


def test_binary_columns_have_the_highest_bit_on_top():
    columns = bitmap.binary_columns(np.array([0, 5 / 16, 0.5, 1]), m=4)
    assert ["".join(map(str, column.astype(int))) for column in columns.T] == ["0000", "0101", "1000", "1111"]
    assert bitmap.binary_columns(np.array([1.0]), m=32).all()


def test_a_resistor_draws_the_diagonal():
    (image,) = BitmapFeatures(hybrid=False)(view_of(wave(230) / 64))
    assert np.array_equal(image[0], np.eye(32))


def test_a_reactive_load_draws_one_closed_loop():
    (image,) = BitmapFeatures(hybrid=False)(view_of(wave(1, lag_deg=80)))
    assert ndimage.label(image[0], np.ones((3, 3)))[1] == 1
    assert ndimage.binary_fill_holes(image[0])[16, 16] > image[0, 16, 16]


def test_the_columns_hold_power_and_harmonics():
    view = view_of(wave(2, lag_deg=60) + wave(1.5, 3) + wave(0.5, 5) + wave(0.25, 15))
    assert supplements(view) == pytest.approx([230, 398.372, 0.5, 0, 0, 0, 0, 0.25], abs=1e-3)


@pytest.mark.parametrize(("rate_hz", "settings"), [(1600, {"rate_hz": 6400}), (6400, {})])
def test_a_harmonic_past_half_the_rate_is_zero(rate_hz, settings):
    view = view_of(wave(1) + wave(0.5, 13) + wave(0.25, 15), mains_hz=60.02, rate_hz=rate_hz)
    assert supplements(view, **settings)[-2:] == pytest.approx([0.5, 0], abs=1e-4)


def test_a_background_hides_the_load_from_v_i_and_not_from_v_delta_i():
    load, heater = wave(1) + wave(0.8, 3, 180), wave(9)
    alone, under = view_of(load), view_of(load, heater)
    assert np.array_equal(BitmapFeatures()(alone), BitmapFeatures()(under))
    assert not np.array_equal(BitmapFeatures(current="total")(alone), BitmapFeatures(current="total")(under))


def test_the_range_comes_from_the_training_views():
    features = BitmapFeatures().fitted([view_of(wave(1)), view_of(wave(3) + wave(0.5, 5))])
    assert (features.lowest[0], features.highest[0], features.highest[2]) == pytest.approx((230, 690, 0.5), rel=1e-5)
