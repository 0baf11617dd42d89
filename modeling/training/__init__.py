"""The training loop that both models share, with its sampler and checkpoints."""
