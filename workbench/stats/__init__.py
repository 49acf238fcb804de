"""Counting, family scores, edge weights and independence tests."""
