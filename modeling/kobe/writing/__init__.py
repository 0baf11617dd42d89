"""Writes verified descriptions, with a trained KOBE or with an instruction-tuned model."""
