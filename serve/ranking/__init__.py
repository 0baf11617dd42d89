"""From scores to the list that a reader sees."""
