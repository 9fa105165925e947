"""From samples to cycles: synchronisation, power, harmonics and signal quality."""
