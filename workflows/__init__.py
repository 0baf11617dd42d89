"""What a person runs: the command line, config, readers, Ray Data jobs and the Ray Train launcher."""
