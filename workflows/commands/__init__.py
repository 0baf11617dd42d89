"""What each command does, one verb to a file. Flags and printing are in `workflows.cli`."""
