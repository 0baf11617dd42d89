"""Reads products of any format as one table, and knowledge dumps as entries."""
