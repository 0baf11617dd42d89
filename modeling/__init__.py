"""The two models in plain PyTorch, with their tokenizers, training loop and bundle format."""
