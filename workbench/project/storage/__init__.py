"""The project file: its SQL schema, value schemas and transactions."""
