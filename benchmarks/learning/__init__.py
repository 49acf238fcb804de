"""The structure-learning benchmarks. Run them with `python -m benchmarks.learning`."""
