"""NRMS's settings. The defaults are the paper's."""

from dataclasses import dataclass

from modeling.config import require_at_least, require_share


@dataclass(frozen=True)
class NrmsConfig:
    embedding_size: int = 300
    heads: int = 16
    head_size: int = 16
    query_size: int = 200
    dropout: float = 0.2
    shared_word_dropout: bool = False  # one mask for all of a word's places in a batch, which is faster
    negatives: int = 4
    title_tokens: int = 30
    history_clicks: int = 50
    vocabulary_size: int = 100_000  # at most

    def __post_init__(self) -> None:
        require_at_least(self, 1, "embedding_size", "heads", "head_size", "query_size", "negatives")
        require_at_least(self, 1, "title_tokens", "history_clicks", "vocabulary_size")
        require_share(self, "dropout")
