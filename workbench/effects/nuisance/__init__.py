"""Cross-fitted models of outcomes and treatments given covariates."""
