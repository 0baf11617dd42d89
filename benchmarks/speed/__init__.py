"""Compares copydesk's speed with its peers' for `make bench`. Each side runs in its own process, on the same cores."""
