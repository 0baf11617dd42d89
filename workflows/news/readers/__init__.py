"""Reads a click log of any format as one table of impressions and one of articles."""
