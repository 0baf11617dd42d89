"""Times other projects' code at the same work. These modules run in the peers' environment, without copydesk."""
