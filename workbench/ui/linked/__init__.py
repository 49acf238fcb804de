"""Sections of the Linked tables page."""
