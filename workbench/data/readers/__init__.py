"""Reading files into cells, and typing their columns."""
