"""Import and export of graphs: interchange formats and images."""
