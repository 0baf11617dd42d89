"""From prepared shards, through Ray Train, to a registered model."""
