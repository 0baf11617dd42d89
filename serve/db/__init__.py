"""The data that a server keeps in SQL: the live catalogue, clicks, impressions, experiments and descriptions."""
