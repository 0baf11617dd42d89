"""Scores a recommender's rankings beside baselines."""
