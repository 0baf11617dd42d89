"""Checks a description against its product: every checkable claim needs a source."""
