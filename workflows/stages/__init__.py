"""What both models' workflows share: the spec's type, configs, data profiles, shards, scores and the report."""
