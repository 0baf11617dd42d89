"""The files that commands write for people."""
