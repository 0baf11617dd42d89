"""Splits headlines into lower-case words, or into characters where they are Chinese."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from modeling.rows import Ragged
from modeling.scripts import UNSPACED

_UNKNOWN_WORD = "<unk>"


class WordTokenizer:
    """The tokenizer of the paper's news encoder. Token 0 stands for every unknown word."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    @classmethod
    def train(cls, titles: Iterable[str], size: int, parent: "WordTokenizer | None" = None) -> "WordTokenizer":
        """Learns the `size` most frequent words, and one token for all others. A parent's words keep their tokens."""
        splitter = cls._with_words([])._tokenizer
        counts = Counter(
            word
            for title in titles
            for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(title))
        )

        known = parent.vocabulary if parent else {}
        kept = sorted(known, key=known.__getitem__)[1:]
        added = sorted(counts.keys() - known.keys(), key=lambda word: (-counts[word], word))
        return cls._with_words(kept + added[: max(size - len(kept), 0)])

    @classmethod
    def _with_words(cls, words: list[str]) -> "WordTokenizer":
        vocabulary = {word: token for token, word in enumerate([_UNKNOWN_WORD, *words])}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, _UNKNOWN_WORD))
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
        word = Regex(rf"[^\W{UNSPACED}]+|\S")
        tokenizer.pre_tokenizer = pre_tokenizers.Split(word, "removed", invert=True)
        return cls(tokenizer)

    @classmethod
    def load(cls, path: Path) -> "WordTokenizer":
        return cls(Tokenizer.from_file(str(path)))

    def save(self, path: Path) -> None:
        self._tokenizer.save(str(path), pretty=False)

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    @property
    def vocabulary(self) -> dict[str, int]:
        return self._tokenizer.get_vocab()

    def encode(self, titles: Sequence[str], limit: int) -> Ragged:
        """Returns the first `limit` tokens of each title. A title without words becomes one unknown word."""
        return Ragged.of(title.ids[:limit] or [0] for title in self._tokenizer.encode_batch_fast(list(titles)))
