"""Speed and memory of every interface. Run `python -m benchmarks --help`."""
