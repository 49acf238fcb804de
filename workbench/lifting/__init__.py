"""Causal link prediction by causal lifting: estimates the outcomes of pairs that were not probed."""
