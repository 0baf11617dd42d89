"""A made-up newspaper, in MIND's layout. Each reader follows one or two topics."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

_TOPICS = {
    "football": (
        ["Striker", "Goalkeeper", "Young winger", "Veteran defender", "Team captain"],
        ["scores twice in", "limps out of", "is sent off in", "shines in"],
        ["the cup final", "the league derby", "a penalty shoot-out", "the relegation match"],
    ),
    "markets": (
        ["Bank shares", "Bond yields", "Oil futures", "Tech stocks", "House prices"],
        ["climb after", "slide after", "rally despite", "stall before"],
        ["the rate decision", "weak earnings", "the inflation report", "a merger bid"],
    ),
    "space": (
        ["Space telescope", "Lunar rover", "Mars orbiter", "Solar probe", "Radio observatory"],
        ["photographs", "detects", "maps", "measures"],
        ["a distant galaxy", "an icy comet", "a giant crater", "a new exoplanet"],
    ),
    "cooking": (
        [
            "Easy recipes for",
            "A chef's guide to",
            "Kitchen tricks for",
            "Weeknight ideas for",
            "The secret of",
        ],
        ["roasted", "grilled", "spicy", "slow-cooked"],
        ["chicken", "aubergine", "noodles", "salmon"],
    ),
    "weather": (
        ["Heavy snow", "Flash floods", "Gale-force winds", "Thunderstorms", "Freezing rains"],
        ["to hit", "to sweep", "expected along", "forecast for"],
        ["the northern coast", "mountain roads", "river valleys", "the islands"],
    ),
    "film": (
        ["Horror sequel", "Animated comedy", "Indie drama", "Spy thriller", "Music documentary"],
        ["tops", "flops at", "charms", "stuns"],
        ["the box office", "the film festival", "its premiere", "the awards night"],
    ),
}
_START = datetime(2024, 3, 4, 6)
_SHOWN = 8


@dataclass(frozen=True)
class Headline:
    id: str
    topic: str
    title: str


def headlines() -> list[Headline]:
    """Returns every article of the newspaper, always in the same order."""
    titles = [(topic, " ".join(words)) for topic, parts in _TOPICS.items() for words in product(*parts)]
    random.Random(0).shuffle(titles)
    return [Headline(f"N{number}", topic, title) for number, (topic, title) in enumerate(titles, 1)]


def interests_of(reader: int) -> list[str]:
    return random.Random(reader).sample(list(_TOPICS), 1 + reader % 2)


def write_click_log(folder: Path, impressions: int = 2000, seed: int = 0) -> None:
    """Writes `behaviors.tsv` and `news.tsv` into the folder."""
    chance = random.Random(seed)
    articles = headlines()
    lines = []
    for number in range(impressions):
        reader = chance.randrange(300)
        interests = interests_of(reader)
        liked = [article.id for article in articles if article.topic in interests]
        others = [article.id for article in articles if article.topic not in interests]

        *history, click = chance.sample(liked, 1 if chance.random() < 0.02 else chance.randint(3, 12))
        shown = [f"{click}-1", *(f"{article}-0" for article in chance.sample(others, _SHOWN - 1))]
        chance.shuffle(shown)
        time = (_START + timedelta(minutes=3 * number)).strftime("%m/%d/%Y %I:%M:%S %p")
        lines.append(f"{number + 1}\tU{reader}\t{time}\t{' '.join(history)}\t{' '.join(shown)}\n")

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "behaviors.tsv").write_text("".join(lines), encoding="utf-8")
    news = (f"{article.id}\t{article.topic}\t\t{article.title}\t\t\t[]\t[]\n" for article in articles)
    (folder / "news.tsv").write_text("".join(news), encoding="utf-8")
