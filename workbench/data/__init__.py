"""Table input: file readers, type inference, column screening and time series preparation."""
