"""Sensors and replays, each as an endless run of chunks."""
