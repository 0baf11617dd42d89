"""A tour of the whole workflow on made-up data."""
