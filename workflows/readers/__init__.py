"""From the files that users bring to one table schema per task."""
