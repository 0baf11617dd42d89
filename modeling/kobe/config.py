"""KOBE's settings. The defaults are the paper's."""

import re
from dataclasses import dataclass
from typing import Literal

from modeling.config import require_at_least, require_share
from modeling.kobe.instruct.config import KEY, is_url

Mode = Literal["baseline", "attributes", "knowledge", "full"]


@dataclass(frozen=True)
class KobeConfig:
    """The sizes of a KOBE model, its backbone, and the inputs that it reads."""

    mode: Mode | None = None  # None stands for whatever the data allows, which is settled before training.
    width: int = 512
    heads: int = 8
    feed_forward: int = 2048
    title_layers: int = 6
    knowledge_layers: int = 6
    decoder_layers: int = 6
    dropout: float = 0.1
    label_smoothing: float = 0.1
    vocabulary_size: int = 12_000  # This is an upper limit.
    title_tokens: int = 64
    description_tokens: int = 150
    facts: int = 5
    fact_tokens: int = 50
    keep_by: Literal["loss", "bleu"] = "loss"  # This validation metric chooses the kept epoch.
    copy: bool = False  # If set, the model may copy a token of the title or the attributes.
    # This is a Hugging Face model's name or folder, "auto" to choose by the language, or a chat server's URL.
    backbone: str | None = None
    judge: str | None = None  # This entailment model scores the texts' claims. It is a name, a folder or "auto".

    def __post_init__(self) -> None:
        require_at_least(self, 1, "width", "heads", "feed_forward", "title_layers", "knowledge_layers")
        require_at_least(self, 1, "decoder_layers", "title_tokens", "description_tokens", "facts", "fact_tokens")
        require_at_least(self, 400, "vocabulary_size")
        require_share(self, "dropout", "label_smoothing")
        if self.width % self.heads or self.width % 2:
            raise ValueError(f"width is {self.width}; it must be even and a multiple of heads ({self.heads})")
        if is_url(self.backbone) and re.search("[@?#]", str(self.backbone)):
            raise ValueError(f"backbone is stored, so its URL must hold no password or query. Put the key in {KEY}")
        if self.facts > 5:
            raise ValueError(f"facts is {self.facts}; it must be at most 5")

    @property
    def uses_attributes(self) -> bool:
        return self.mode in ("attributes", "full")

    @property
    def uses_knowledge(self) -> bool:
        return self.mode in ("knowledge", "full")


@dataclass(frozen=True)
class DecodeConfig:
    """The settings of the search that writes a description."""

    search: Literal["greedy", "beam", "nucleus"] = "beam"
    beams: int = 10
    length_penalty: float = 1.0  # A finished beam scores log P / length ** length_penalty.
    top_p: float = 0.9
    temperature: float = 0.8
    min_tokens: int | None = 0  # None stands for the lower quartile of the training descriptions' lengths.
    max_tokens: int = 150
    no_repeat_ngram: int = 4  # No run of this many tokens comes twice. With 0, any run may.
    guard: bool = False  # If set, unsupported claims and banned phrases are refused.
    strike: bool = False  # If set, past the opening the guard strikes out a clause rather than have it rewritten.
    revise: bool = False  # If set, the guard also strikes out the clauses that the verifier flags.
    tidy: bool = False  # If set, stutter and loops are refused, and the text ends on a whole sentence.
    fallback: bool = False  # If set, a product that is beyond the model gets its facts, stated plainly.
    mention_bonus: float = 0.0  # This is added to the log probability of an attribute's value that is still unsaid.

    def __post_init__(self) -> None:
        require_at_least(self, 1, "beams", "max_tokens")
        require_at_least(self, 0, "length_penalty", "min_tokens", "no_repeat_ngram", "mention_bonus")
        require_at_least(self, 0.01, "temperature", "top_p")
        if self.top_p > 1:
            raise ValueError(f"top_p is {self.top_p}; it must be at most 1")
        if (self.min_tokens or 0) > self.max_tokens:
            raise ValueError(f"min_tokens is {self.min_tokens}; it must be at most max_tokens ({self.max_tokens})")
