"""NRMS's settings. The defaults are the paper's."""

from dataclasses import dataclass

from modeling.config import require_at_least, require_share


@dataclass(frozen=True)
class NrmsConfig:
    """The sizes of an NRMS model, its text encoder, and the signals that it uses beside the text."""

    embedding_size: int = 300
    heads: int = 16
    head_size: int = 16
    query_size: int = 200
    dropout: float = 0.2
    shared_word_dropout: bool = False  # If set, all of a word's places in a batch share one mask, which is faster.
    negatives: int = 4
    title_tokens: int = 30
    history_clicks: int = 50
    vocabulary_size: int = 100_000  # This is an upper limit.
    # This is a Hugging Face model's name or folder, or "auto" to choose by the titles' language.
    encoder: str | None = None
    tune_encoder: bool | None = False  # None tunes the encoder where there are GPUs and enough clicks.
    encoder_rate: float = 2e-5  # This is the learning rate of a tuned encoder.
    signal_rate: float = 1e-2  # This is the learning rate of the few weights that must move far, such as the signals'.
    abstract: bool = False
    abstract_tokens: int = 64
    category: bool = False
    recency: bool = False
    age: bool = False
    exposure: bool = False
    click_rate: bool = False

    def __post_init__(self) -> None:
        require_at_least(self, 1, "embedding_size", "heads", "head_size", "query_size", "negatives")
        require_at_least(self, 1, "title_tokens", "history_clicks", "vocabulary_size", "abstract_tokens")
        require_at_least(self, 0, "encoder_rate", "signal_rate")
        require_share(self, "dropout")

    @property
    def text_tokens(self) -> int:
        if self.abstract:
            return self.title_tokens + self.abstract_tokens
        return self.title_tokens

    @property
    def counts_activity(self) -> bool:
        return self.exposure or self.click_rate
