"""copydesk beside its peers: `make bench`. Each side runs in a process of its own, on the same cores."""
