"""The workflows that a person runs: the command line, configs, readers, Ray Data jobs and the Ray Train launcher."""
