"""pqopen-lib, set up as its README shows. It measures power and harmonics, and names nothing."""

from daqopen.channelbuffer import AcqBuffer
from pqopen.powersystem import PowerSystem

HARMONICS = 15
"""As many as the e-bike paper uses, and less work than its default of 50. At 1.6 kHz its FFT holds only 11."""


def run_pqopen(waveform, mains_hz=50):
    """Per-cycle power and ten-cycle harmonics, fed in 1 s blocks. Returns the last cycle's power."""
    block = round(waveform.rate)
    volts, amps = AcqBuffer(size=4 * block), AcqBuffer(size=4 * block)
    system = PowerSystem(zcd_channel=volts, input_samplerate=waveform.rate, nominal_frequency=mains_hz)
    system.add_phase(u_channel=volts, i_channel=amps)
    system.enable_harmonic_calculation(HARMONICS if waveform.rate >= 3200 else 11)
    for start in range(0, waveform.samples, block):
        volts.put_data(waveform.volts[start : start + block])
        amps.put_data(waveform.amps[start : start + block])
        system.process()
    return float(system.output_channels["P1_1p"].last_sample_value)
