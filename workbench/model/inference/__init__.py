"""Exact and sampled inference in a discrete Bayesian network."""
