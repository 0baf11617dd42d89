"""Writes descriptions with an instruction-tuned language model, which needs no training."""
