"""The work of each command, one verb to a file. Flags and printing are in `workflows.cli`."""
