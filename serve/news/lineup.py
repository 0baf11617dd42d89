"""The recommenders that are in service together: the served model, and those of a running experiment's arms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from serve.experiments.design import Arm, Experiment
from serve.news.catalogue_view import CatalogueView
from serve.news.online import OnlineRecommender, Treatment
from serve.schemas import ModelCard, ModelId, RecommendRequest, RecommendResponse


@dataclass(frozen=True)
class Lineup:
    """A predictor that hands each request to its reader's arm. A change of any member makes a new one."""

    served: OnlineRecommender  # It also ranks for the baselines' arms, and for requests that name no user.
    experiment: Experiment | None = None
    arms: Mapping[str, OnlineRecommender] = field(default_factory=dict)  # These are by `Arm.model`.
    problem: str | None = None  # This says why an experiment that is running is not followed here.

    request_type = RecommendRequest

    @property
    def identity(self) -> ModelId:
        return self.served.identity

    @property
    def view(self) -> CatalogueView:
        return self.served.view

    @property
    def members(self) -> list[OnlineRecommender]:
        """Lists each recommender once, the served one first."""
        return list(dict.fromkeys([self.served, *self.arms.values()]))

    @property
    def card(self) -> ModelCard:
        state = {"experiment": self.experiment and self.experiment.name, "problem": self.problem}
        return self.served.card.model_copy(update={name: value for name, value in state.items() if value})

    def warm_up(self) -> list[str]:
        return self.served.warm_up()

    def check(self, request: RecommendRequest) -> None:
        """Refuses nothing, since a server can answer every well-formed request."""

    def answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse | Exception]:
        if not self.experiment:
            return self.served.answer(requests)
        places: dict[Arm | None, list[int]] = defaultdict(list)
        for at, request in enumerate(requests):
            places[self.experiment.arm_of(request.user) if request.user else None].append(at)

        answers: dict[int, RecommendResponse | Exception] = {}
        for arm, its_places in places.items():
            recommender = self.arms[arm.model] if arm and not arm.baseline else self.served
            treatment = Treatment(self.experiment.name, arm.label, arm.baseline) if arm else Treatment()
            answers |= zip(its_places, recommender.answer([requests[at] for at in its_places], treatment), strict=True)
        return [answers[at] for at in range(len(requests))]
