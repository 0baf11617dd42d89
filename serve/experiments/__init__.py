"""Online experiments: which reader gets which ranker, and which one readers click more."""
