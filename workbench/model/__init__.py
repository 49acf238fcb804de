"""Discrete Bayesian networks: discretization, CPT estimation, inference and sensitivity analysis."""
