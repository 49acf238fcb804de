"""Relational causal models over linked tables, and relational blocking for clustered data."""
