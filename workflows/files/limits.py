"""Limits that keep a damaged or hostile file from taking all the memory or disk. Real data stays far below them."""

LINE_BYTES = 4 * 2**20
CANDIDATES = 10_000  # One impression may have this many candidates.
JSON_DEPTH = 64
DECODED = 4  # Parquet's values, once decoded, may take this many times what a file may unpack to.

_EXPANSION = 200
_ALWAYS_UNPACKED = 64 * 2**20


def unpacked_bytes(stored_bytes: int) -> int:
    """Returns the number of bytes to which a packed file of this size may expand."""
    return max(_EXPANSION * stored_bytes, _ALWAYS_UNPACKED)
