"""Relational blocking: tests of associations and edges within clusters of rows."""
