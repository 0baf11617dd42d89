"""Tells how a text file is encoded.

General detectors guess wildly on short files. This one knows four encodings, and refuses what fits none.
"""

import codecs
import re

from workflows.errors import InputError
from workflows.files.streams import Stream

UTF_8 = "utf-8"
NAMES = {"gb18030": "GB18030 (GBK)", "cp1252": "Windows-1252"}

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: UTF_8,
}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as xlsx or CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip or zip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip or zip",
    b"7z\xbc\xaf": "packed with 7-Zip. Unpack it, or use gzip or zip",
    b"BZh91AY": "packed with bzip2. Unpack it, or use gzip or zip",
}
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 2000
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c]")


def detect_encoding(stream: Stream, given: str | None) -> str:
    """Returns a file's encoding. `given` is used only if the file has no byte order mark and is not UTF-8 or UTF-16."""
    head = stream.head(_SAMPLE_BYTES)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for start, advice in _OTHER_FORMATS.items():
        if head.startswith(start):
            raise InputError(f"{stream} is {advice}.")
    if b"\0" in head and (wide := _unmarked_utf16(head)):
        return wide
    if len(_CONTROL.findall(head)) > max(len(head) / 50, 2):
        raise InputError(f"{stream} is not text, Parquet or xlsx. Give CSV, TSV, JSON or one of those.")
    lines = _first_lines_beyond_ascii(stream)
    if _is_utf8(lines):
        return UTF_8
    if given:
        return given

    sample = b"\n".join(lines)
    if _is_chinese(sample):
        return "gb18030"
    if _is_western(sample):
        return "cp1252"
    raise InputError(f"{stream} is not in UTF-8, UTF-16, GB18030 or Windows-1252. Name its encoding with --encoding.")


def _unmarked_utf16(head: bytes) -> str | None:
    """Returns the UTF-16 byte order in which the text has separators and no control characters, if there is one."""
    for encoding in ("utf-16-le", "utf-16-be"):
        text = head[: len(head) // 2 * 2].decode(encoding, "ignore")
        separators = len(re.findall(r"[\t\n,;]", text))
        if separators > head.count(b"\n") / 2 and not re.search(r"[\x00-\x08]", text):
            return encoding
    return None


def _first_lines_beyond_ascii(stream: Stream) -> list[bytes]:
    with stream.open() as file:
        block = next((block for block in iter(lambda: file.read(2**20), b"") if not block.isascii()), b"")
        block += file.readline(2**20)  # Finish the line, or a character could be cut in two.
    found = [line for line in block.splitlines() if not line.isascii()]
    return [line for line in found[:_SAMPLE_LINES] if len(line) < _SAMPLE_BYTES] or found[:1]


def _is_utf8(lines: list[bytes]) -> bool:
    """Tells whether a file with these lines is UTF-8. Its invalid lines then become bad rows.

    A short line in GBK can pass for UTF-8 by chance, but a long one cannot.
    """
    extra_bytes = [len(line) - len(line.decode(errors="ignore")) for line in lines if _is_valid_utf8(line)]
    return len(extra_bytes) >= len(lines) / 2 or sum(extra >= 8 for extra in extra_bytes) > len(lines) / 50


def _is_valid_utf8(line: bytes) -> bool:
    try:
        codecs.getincrementaldecoder(UTF_8)().decode(line, final=len(line) < _SAMPLE_BYTES)
    except UnicodeDecodeError:
        return False
    return True


def _is_chinese(sample: bytes) -> bool:
    """Tells whether a sample is Chinese. Nearly any bytes are GBK, but only Chinese is mostly common characters."""
    characters = [each for each in sample[:_SAMPLE_BYTES].decode("gb18030", "replace") if not each.isascii()]
    leads = [each.encode("gb18030")[0] for each in characters]
    could_be_korean = len(leads) > 50 and 0xB0 <= max(leads) <= 0xC8
    return sum(map(_is_common, characters)) >= 0.7 * len(characters) and not could_be_korean


def _is_common(character: str) -> bool:
    """Tells whether a character is common in simplified or traditional Chinese text."""
    simplified = character.encode("gb2312", "ignore")
    traditional = character.encode("big5", "ignore")
    if simplified:
        return simplified[0] in (0xA1, 0xA2, 0xA3, 0xA8) or 0xB0 <= simplified[0] <= 0xD7
    code = character.encode("gb18030")
    is_rare_sign = (len(code) == 4 and character != "\ufffd") or character in "—–€·"
    # A Western letter and the ASCII one after it read as a traditional character, whose second byte is then low.
    return is_rare_sign or (b"\xa4" <= traditional < b"\xc7" and (code[0] < 0xC0 or code[1] > 0x7F))


def _is_western(sample: bytes) -> bool:
    """Tells whether a sample is Windows-1252 text, in which accented letters stand among plain ones."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    undefined = len(re.findall(rb"[\x81\x8d\x8f\x90\x9d]", sample))
    return (
        undefined <= sum(runs) / 100
        and sum(run for run in runs if run > 2) <= sum(runs) / 5
        and (sum(runs) <= len(sample) / 3 or len(sample) < 20)
    )
