"""Interventional answers: question -> identification (graph alone) -> estimator (rows) -> diagnostics."""
