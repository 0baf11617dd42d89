"""A pretrained model's tokenizer, with our four special tokens before its own."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from modeling.kobe.tokenizer import FIRST_BYTE, TextTokenizer
from modeling.rows import Ragged
from modeling.scripts import UNSPACED

# Byte-level BPE writes a byte as its own character if that is visible, and otherwise as one from 256 on.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + at): byte for at, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}
# WordPiece records no spaces. A word gets one after another word, or after the punctuation that closes one.
_WANTS_SPACE = re.compile(rf"[^\W_{UNSPACED}][.,:;!?%)]*\Z")
_WITHIN_NUMBER = re.compile(rb"\d[.,:] \d")
_SENTINEL = re.compile(r"▁?<extra_id_\d+>")  # mT5 was trained to write these, and does not mark them as special.


class PretrainedTokenizer(TextTokenizer):
    """A pretrained tokenizer that leaves out what it does not know, since a model cannot learn to write that."""

    def __len__(self) -> int:
        return FIRST_BYTE + super().__len__()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        spellings = self.spellings
        return [
            [token + FIRST_BYTE for token in text if spellings[token + FIRST_BYTE]] for text in super().encode(texts)
        ]

    def encode_many(self, texts: Sequence[str]) -> Ragged:
        return Ragged.of(self.encode(texts))  # Here a token may span several Chinese characters.

    def piece(self, written: bytes, token: int) -> bytes:
        piece = super().piece(written, token)
        if not (piece.startswith(b" ") and "WordPiece" in self._decoder):
            return piece
        follows_word = _WANTS_SPACE.search(written[-16:].decode(errors="ignore"))
        return piece if follows_word and not _WITHIN_NUMBER.fullmatch(written[-2:] + piece[:2]) else piece[1:]

    def framed(self, tokens: list[int]) -> list[int]:
        before, after = self._frame
        return [*before, *tokens, *after]

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """Returns the special tokens that the tokenizer puts before a text, and those that it puts after."""
        sample = self._tokenizer.encode("a")
        tokens = [token + FIRST_BYTE for token in sample.ids]
        is_special = sample.special_tokens_mask
        return tokens[: is_special.index(0)], tokens[len(tokens) - is_special[::-1].index(0) :]

    @cached_property
    def _decoder(self) -> str:
        """Returns the settings of the tokenizer's decoder, as JSON."""
        return json.dumps(json.loads(self._tokenizer.to_str())["decoder"])

    @cached_property
    def spellings(self) -> list[bytes]:
        special = {token for token, added in self._tokenizer.get_added_tokens_decoder().items() if added.special}
        pieces = (
            "" if token in special else self._tokenizer.id_to_token(token) or ""
            for token in range(len(self) - FIRST_BYTE)
        )
        return [b""] * FIRST_BYTE + [_spelt(piece, self._decoder) if piece else b"" for piece in pieces]


def _spelt(piece: str, decoder: str) -> bytes:
    """Returns the bytes that a vocabulary piece stands for, given the tokenizer's decoder settings as JSON."""
    if _SENTINEL.fullmatch(piece):
        return b""
    if "ByteLevel" in decoder and all(character in _BYTE_OF for character in piece):
        return bytes(map(_BYTE_OF.__getitem__, piece))
    if "WordPiece" in decoder:
        begins_word = re.match(rf"[^\W{UNSPACED}]", piece)
        return (f" {piece}" if begins_word else piece.removeprefix("##")).encode()
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", piece):
        return bytes.fromhex(byte[1])
    return piece.replace("▁", " ").encode()
