"""From runs to e-bike alarms: raised by the waveform, then confirmed or withdrawn by behaviour."""
