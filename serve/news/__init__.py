"""Recommends articles with an NRMS bundle, from a catalogue that may change while it is served."""
