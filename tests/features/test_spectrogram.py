import numpy as np
import pytest
from views import view_of, wave

from wattwho.features.spectrogram import PAPER_BLOCKS, SpectrogramFeatures


def test_frames_are_locked_to_the_voltage():
    background, mixed = SpectrogramFeatures(exponent=1)(view_of(wave(2, 3, lag_deg=-90), background=wave(5)))
    expected = np.zeros((2, 96, 4))
    expected[1, 6] = -5  # a sine, in the fundamental's bin of every frame
    assert background == pytest.approx(expected, abs=1e-5)
    expected[0, 18] = 2  # a cosine, in the third harmonic's
    assert mixed == pytest.approx(expected, abs=1e-5)


def test_compression_keeps_the_phase():
    _, mixed = SpectrogramFeatures()(view_of(wave(16, lag_deg=-30)))
    assert mixed[:, 6, 0] == pytest.approx([2, -np.sqrt(12)], abs=1e-4)


def test_centring_leaves_the_load_alone_in_the_mix():
    features = SpectrogramFeatures(centred=True, exponent=1)
    background, mixed = features(view_of(wave(0.1, 5), background=wave(9) + wave(1, 5)))
    assert background == pytest.approx(0, abs=1e-5)
    assert mixed == pytest.approx(features(view_of(wave(0.1, 5)))[1], abs=1e-5)


def test_a_load_of_one_power_gives_the_same_blocks_on_120_v():
    features = SpectrogramFeatures(exponent=1)
    assert features(view_of(wave(2), volts=wave(115)))[1] == pytest.approx(features(view_of(wave(1)))[1], abs=1e-5)


def test_the_mix_opens_with_the_transient_of_a_start_only():
    features = SpectrogramFeatures(exponent=1, onset_cycles=6)
    for direction, first in (("on", -8), ("off", -3)):
        view = view_of(wave(1), wave(2), onset_amps=np.array([wave(6)] * 12), direction=direction)
        assert features(view)[1][1, 6] == pytest.approx([first, -3, -3, -3], abs=1e-4)
        assert np.array_equal(view.mixed_amps[0], view.mixed_amps[-1])


def test_the_papers_blocks_are_cut_at_the_event_and_stop_at_1_khz():
    load = wave(4) + wave(1, 19) + wave(1, 20)
    context = np.array([wave(1)] * 175 + [wave(1) + load] * 175)
    background, mixed = PAPER_BLOCKS(view_of(load, wave(1), context_amps=context))
    assert background.shape == mixed.shape == (2, 224, 50)
    assert background[1, 11] == pytest.approx(-1, abs=1e-4)
    assert mixed[1, [11, 19 * 11, 20 * 11]].mean(1) == pytest.approx([-np.sqrt(5), -1, 0], abs=1e-4)


def test_an_off_event_mirrors_its_on_event():
    context = np.array([wave(1)] * 175 + [wave(1 + n / 100) for n in range(175)])
    on = view_of(wave(1), context_amps=context)
    off = view_of(wave(1), context_amps=context[::-1], direction="off")
    assert np.array_equal(PAPER_BLOCKS(on), PAPER_BLOCKS(off))


@pytest.mark.parametrize("features", [SpectrogramFeatures(), PAPER_BLOCKS])
def test_a_few_cycles_give_the_blocks_of_many(features):
    few = np.array([wave(3)] * 5)
    short = view_of(wave(3), direction="running", mixed_amps=few, background_amps=few[:0])
    assert np.array_equal(features(short), features(view_of(wave(3))))
