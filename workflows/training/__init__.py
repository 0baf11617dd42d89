"""Trains on prepared shards, in this process or with Ray Train and Ray Tune, with checkpoints and resuming."""
