"""Tokenises Chinese by character, other scripts by subword, and anything unseen by byte, so every text round-trips."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from modeling.rows import Ragged
from modeling.scripts import UNSPACED

# No text maps to these: punctuation never merges with letters, so a title may say "<eos>" and mean it.
_SPECIALS = ("<bos>", "<eos>", "<sep>", "<none>")
BOS, EOS, SEPARATOR, NOTHING = range(len(_SPECIALS))
FIRST_BYTE = len(_SPECIALS)
FIRST_PIECE = FIRST_BYTE + 256

_FIRST_CHINESE, _LAST_CHINESE = 0x4E00, 0x9FFF
_TEXTS_AT_ONCE = 500  # The library's results take a hundred bytes for each token.


class TextTokenizer:
    """The BPE tokenizer of a model that is trained from scratch. Its special tokens and the 256 bytes come first."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A "</s>" in a title is ordinary text.

    @classmethod
    def train(cls, texts: Sequence[str], size: int) -> "TextTokenizer":
        counts: Counter[str] = Counter()
        for text in texts:
            counts.update(text)
        alphabet = sorted(counts, key=lambda character: (-counts[character], character))[: size - FIRST_PIECE]

        learner = _tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(
            vocab_size=size - FIRST_PIECE,
            min_frequency=5,
            initial_alphabet=alphabet,
            limit_alphabet=len(alphabet),
            show_progress=False,
        )
        learner.train_from_iterator(texts, trainer)
        learnt = json.loads(learner.to_str())["model"]

        pieces = [*_SPECIALS, *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
        vocabulary = {piece: token for token, piece in enumerate(pieces)}
        return cls(_tokenizer(models.BPE(vocabulary, list(map(tuple, learnt["merges"])), byte_fallback=True)))

    @classmethod
    def load(cls, path: Path) -> "TextTokenizer":
        return cls(Tokenizer.from_file(str(path)))

    def save(self, path: Path) -> None:
        self._tokenizer.save(str(path), pretty=False)

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        parts = (list(texts[at : at + _TEXTS_AT_ONCE]) for at in range(0, len(texts), _TEXTS_AT_ONCE))
        return [
            text.ids for part in parts for text in self._tokenizer.encode_batch_fast(part, add_special_tokens=False)
        ]

    def encode_many(self, texts: Sequence[str]) -> Ragged:
        """Gives the tokens that `encode` does, but faster for a batch of Chinese.

        A unit is one Chinese character, or a run of anything else. The library sees each distinct unit only once.
        """
        joined = "".join(texts)
        codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
        edges = np.cumsum([0, *map(len, texts)])
        is_chinese = (codes >= _FIRST_CHINESE) & (codes <= _LAST_CHINESE)
        is_start = np.append(is_chinese, True) | np.append(True, is_chinese)
        is_start[edges] = True
        bounds = np.flatnonzero(is_start)

        units = codes[bounds[:-1]].astype(np.int64)  # A character stands for itself, and a run gets a higher number.
        others = np.flatnonzero(~is_chinese[bounds[:-1]])
        spans = zip(bounds[others].tolist(), bounds[others + 1].tolist(), strict=True)
        runs: dict[str, int] = defaultdict(count(_LAST_CHINESE + 1).__next__)
        units[others] = [runs[joined[start:end]] for start, end in spans]

        is_used = np.bincount(units, minlength=1) > 0
        characters = map(chr, np.flatnonzero(is_used[: _LAST_CHINESE + 1]).tolist())
        spelt = Ragged.of(self.encode([*characters, *runs]))
        return spelt.joined(Ragged((is_used.cumsum() - 1)[units], bounds.searchsorted(edges)))

    def framed(self, tokens: list[int]) -> list[int]:
        """Returns a title's tokens as the encoder expects them. An empty title becomes the token NOTHING."""
        return tokens or [NOTHING]

    def encode_starts(self, texts: Sequence[str], limit: int) -> Ragged:
        """Returns the first `limit` tokens of each text.

        A Chinese character is at least one token, so no more than `limit` of those are read.
        """
        enough = re.compile(f"(?:[^{UNSPACED}]*+[{UNSPACED}]){{{limit}}}")
        starts = [found.group() if (found := enough.match(text)) else text for text in texts]
        return self.encode_many(starts).first(limit)

    def decode(self, tokens: Sequence[int]) -> str:
        """Turns tokens into text, leaving out any bytes that a model wrote and that spell no character."""
        written = b""
        for token in tokens:
            written += self.piece(written, token)
        return written.decode(errors="ignore")

    def piece(self, written: bytes, token: int) -> bytes:
        """Returns the bytes that a token adds to the text written so far."""
        return self.spellings[token] if token < len(self.spellings) else b""

    @cached_property
    def spellings(self) -> list[bytes]:
        """Returns the bytes that each token spells. A special token spells nothing."""
        pieces = (str(self._tokenizer.id_to_token(token)).encode() for token in range(FIRST_PIECE, len(self)))
        return [*(b"" for _ in _SPECIALS), *(bytes([byte]) for byte in range(256)), *pieces]


def _tokenizer(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    # A unit is a word or a run of digits, with the space before it. Any other character stands alone.
    unit = Regex(rf" ?[\p{{L}}\p{{M}}&&[^{UNSPACED}]]+| ?\p{{N}}+|[\s\S]")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(unit, "isolated")
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer
