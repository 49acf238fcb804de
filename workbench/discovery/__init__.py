"""The structure learners and the bootstrap."""
