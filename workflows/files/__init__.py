"""Turns a file, however it was saved, into chunks of rows that any worker can read, and rows back into a file."""
