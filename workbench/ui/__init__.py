"""The Streamlit shell, canvas, charts and shared widgets."""
