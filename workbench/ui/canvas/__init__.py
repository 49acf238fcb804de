"""Browser components for graphs: a read-only view and the interactive review editor."""
