"""Far above any real data. They keep a damaged or hostile file from taking all the memory or disk."""

LINE_BYTES = 4 * 2**20
CANDIDATES = 10_000  # in one impression
JSON_DEPTH = 64

_EXPANSION, _ALWAYS_UNPACKED = 200, 64 * 2**20


def unpacked_bytes(stored_bytes: int) -> int:
    """How far a packed file of this size may expand."""
    return max(_EXPANSION * stored_bytes, _ALWAYS_UNPACKED)
