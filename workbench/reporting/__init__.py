"""The report's HTML document and its charts."""
