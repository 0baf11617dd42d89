"""Trains on prepared shards with Ray Train and Ray Tune: the launcher, workers, checkpoints, resuming and progress."""
