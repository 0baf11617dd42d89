"""Fits and scores the verifier of descriptions."""
