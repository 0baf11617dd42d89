"""The stored descriptions of the catalogue's items: writing them, reviewing them, and choosing one for a reader."""
