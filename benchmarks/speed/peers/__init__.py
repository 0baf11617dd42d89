"""Other projects' code at the same work. These modules run in the peers' environment, and import no copydesk."""
