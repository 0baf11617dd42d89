"""Scores a describer's texts beside baselines."""
