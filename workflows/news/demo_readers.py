"""Made-up readers of the made-up newspaper, who visit a server and click in their feeds."""

import random
from collections.abc import Callable
from typing import Any

from workflows.news.demo_data import headlines, interests_of

_READERS = 320
_AT_ONCE = 64
_VISITS = 2
_CLICKS_BEFORE = 3
_CHANCE_IF_FOLLOWED, _CHANCE_OTHERWISE = 0.2, 0.03

Post = Callable[[str, dict[str, Any]], Any]


def visit(post: Post, name: str) -> None:
    """Lets each reader click a few articles on the site, and then in feeds. Their ids begin with `name`."""
    chance = random.Random(0)
    articles = headlines()
    for first in range(0, _READERS, _AT_ONCE):
        readers = {f"{name}-{number}": interests_of(number) for number in range(first, first + _AT_ONCE)}
        earlier = [
            {"user": user, "item": article.id}
            for user, topics in readers.items()
            for article in chance.sample([each for each in articles if each.topic in topics], _CLICKS_BEFORE)
        ]
        post("clicks/batch", {"clicks": earlier})

        for _ in range(_VISITS):
            feeds = post("recommend/batch", {"requests": [{"user": user, "placement": "home"} for user in readers]})
            clicks = [
                {"user": user, "item": item["id"], "impression_id": feed["impression_id"]}
                for (user, topics), feed in zip(readers.items(), feeds["results"], strict=True)
                for item in feed["items"]
                if chance.random() < (_CHANCE_IF_FOLLOWED if item["category"] in topics else _CHANCE_OTHERWISE)
            ]
            post("clicks/batch", {"clicks": clicks})
