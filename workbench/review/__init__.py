"""Expert review: the decision log, the reviewed graph, and checks of verdicts against the data."""
