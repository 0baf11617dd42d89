"""Turns a backbone's logits into text, by greedy, beam or nucleus search."""
