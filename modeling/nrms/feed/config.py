"""The feed's settings."""

from dataclasses import dataclass

from modeling.config import require_at_least


@dataclass(frozen=True)
class FeedConfig:
    """How the feed is trained, and the rules that it keeps to when it is served."""

    enabled: bool = True  # Without it, NRMS's own score ranks the whole catalogue.
    examples: int = 8000  # The second stage learns from at most this many feeds, the newest.
    exploration: float = 0.4  # This share of feeds of ten gives one place to a new story.
    sink_after: int = 3  # An article sinks once a reader has passed over it this often. With 0 it never does.
    hold_back_rewrites: bool = True
    second_interest: bool = True  # A category that a reader follows gets one place, if it would have none.
    # A reader's strongest event on an article counts as this many clicks.
    view_weight: float = 1.0
    read_weight: float = 2.0
    cart_weight: float = 3.0
    purchase_weight: float = 5.0

    def __post_init__(self) -> None:
        require_at_least(self, 1, "examples")
        require_at_least(self, 0, "exploration", "sink_after")
        require_at_least(self, 0, "view_weight", "read_weight", "cart_weight", "purchase_weight")
        if self.exploration > 1:
            raise ValueError(f"exploration is {self.exploration}; it must be at most 1")

    @property
    def event_weights(self) -> dict[str, float]:
        """Gives each type of event its weight. An imported history has no times, so it makes nothing popular."""
        return {
            "history": 0.0,
            "click": 1.0,
            "view": self.view_weight,
            "read": self.read_weight,
            "cart": self.cart_weight,
            "purchase": self.purchase_weight,
        }
