"""Project files: persistence, edits, cached results, staleness and background jobs."""
