"""The settings of a writer over an instruction-tuned model."""

from dataclasses import dataclass

from modeling.config import require_at_least

KEY = "COPYDESK_INSTRUCT_KEY"  # OPENAI_API_KEY is not read, since it would go to whichever URL a model names.


@dataclass(frozen=True)
class InstructConfig:
    tone: str | None = None  # This holds for the requests that name none, and so does the language.
    language: str | None = None  # None stands for that of each product.
    examples: int = 2  # The model is shown at most this many of the shop's own texts.
    attempts: int = 4  # At most this many drafts are written for each text.
    scored_products: int = 12  # `train` scores the writer on about this many products.
    # The rest are for a model behind a URL.
    served_model: str | None = None  # None stands for the server's only model.
    timeout: float = 60.0  # This is in seconds, for each try.
    retries: int = 2
    concurrency: int = 8

    def __post_init__(self) -> None:
        require_at_least(self, 0, "examples", "retries")
        require_at_least(self, 1, "attempts", "concurrency", "scored_products")
        require_at_least(self, 0.01, "timeout")


def is_url(backbone: str | None) -> bool:
    return bool(backbone) and str(backbone).lower().startswith(("http://", "https://"))
