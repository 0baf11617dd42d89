"""Everything about Ray itself: starting or joining it, checking its nodes, and sending it work."""
