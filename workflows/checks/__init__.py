"""What is wrong with a data set, found in one pass. `check` prints it, and `train` heeds it before any training."""
