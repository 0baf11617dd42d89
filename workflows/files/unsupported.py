"""Recognises the kinds of file that copydesk does not read, so that the message can name the true cause."""

import re

from workflows.errors import InputError
from workflows.files.streams import Stream

_BY_FIRST_BYTES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as xlsx or CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip or zip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip or zip",
    b"7z\xbc\xaf": "packed with 7-Zip. Unpack it, or use gzip or zip",
    b"BZh91AY": "packed with bzip2. Unpack it, or use gzip or zip",
    b"SQLite format 3": "a SQLite database. Export its table as CSV",
}
_BY_FIRST_LINE = {
    rb"(?:#.*\n\s*)*(?:<\w+:[^\s<>]+>\s+<\w+:|@prefix )": "RDF (N-Triples or Turtle)",
    rb"(?i)<(?:\?xml|!doctype|html|table|[\w:-]+ xmlns|(?!(?:[abipu]|em|strong|span)>)[a-z][\w:-]+>\s*<\w)": (
        "XML or HTML (and no RSS or Atom feed)"
    ),
}
_OTHER_SEPARATORS = (b"::", b"<sep>", b"<SEP>", b"|||")


def refuse_binary(stream: Stream) -> None:
    head = stream.head(16)
    for start, advice in _BY_FIRST_BYTES.items():
        if head.startswith(start):
            raise InputError(f"{stream} is {advice}.")


def refuse_text(name: str, head: bytes) -> None:
    """Raises an error if a text in which no header was found is neither a table nor plain lines."""
    head = head.removeprefix(b"\xef\xbb\xbf").strip()
    for pattern, kind in _BY_FIRST_LINE.items():
        if re.match(pattern, head):
            raise InputError(f"{name} is {kind}, which copydesk does not read. Convert it to CSV or JSON Lines.")
    lines = [line for line in head.splitlines()[:20] if line.strip()]
    for separator in _OTHER_SEPARATORS:
        if lines and all(separator in line.strip(b"|\r") and b"\t" not in line for line in lines):
            raise InputError(f"{name} has {separator.decode()!r} as its separator. Replace that with a tab.")
