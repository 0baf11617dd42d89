"""The data that a server keeps in SQL: the live catalogue, readers' clicks, and what was shown."""
