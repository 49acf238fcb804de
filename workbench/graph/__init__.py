"""Causal graphs: background knowledge, equivalence classes, d-separation and layout."""
