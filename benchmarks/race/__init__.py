"""The race against peers: `python -m benchmarks.race --help`."""
