"""Replays a log in time order, to train the feed, to score it and to write it out."""
