"""The Link probes page."""
