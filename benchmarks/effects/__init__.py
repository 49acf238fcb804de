"""Coverage, accuracy and speed of effects: `python -m benchmarks.effects`."""
