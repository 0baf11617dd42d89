"""Encyclopedia entries, the stores that hold them, and retrieval of the few that explain a title."""
