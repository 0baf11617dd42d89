"""Writes made-up sites whose articles come and go, with the demo's headlines."""

import csv
import random
from datetime import UTC, datetime

from workflows.news.demo_data import headlines

HOUR = 3600
START = datetime(2024, 3, 4, tzinfo=UTC).timestamp()
TOPIC_NAMES = sorted({each.topic for each in headlines()})


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def dated_articles(count, start, step_s):
    """Lists the demo's articles, published one after another."""
    return [
        {"id": each.id, "title": each.title, "category": each.topic, "published_at": int(start + step_s * number)}
        for number, each in enumerate(headlines()[:count])
    ]


def clicks_on(articles, count, life_s, seed=0):
    """Lists clicks in time order. Each reader prefers one topic, and an article's appeal halves every `life_s`."""
    chance = random.Random(seed)
    appeal = [chance.lognormvariate(0, 1.5) for _ in articles]
    first, last = articles[10]["published_at"], articles[-1]["published_at"]
    read, clicks = set(), []
    for time in sorted(chance.randrange(first, last) for _ in range(count)):
        reader = chance.randrange(count // 8)
        weights = [
            (each["published_at"] <= time and (reader, each["id"]) not in read)
            and worth
            * (12 if each["category"] == TOPIC_NAMES[reader % 6] else 1)
            * 2 ** ((each["published_at"] - time) / life_s)
            for each, worth in zip(articles, appeal, strict=True)
        ]
        (article,) = chance.choices(articles, weights)
        read.add((reader, article["id"]))
        clicks.append({"user": f"u{reader}", "item": article["id"], "time": time})
    return clicks


def write_site(folder, life_s=3 * HOUR, clicks=1500):
    """Writes a site with all its clicks in `whole`, the first three quarters in `earlier` and the rest in `later`."""
    articles = dated_articles(300, START, life_s / 20)
    events = clicks_on(articles, clicks, life_s)
    for part, rows in ((folder / "whole", events), (folder / "earlier", events[: clicks * 3 // 4])):
        write_table(part / "articles.csv", articles)
        write_table(part / "events.csv", rows)
    write_table(folder / "later/articles.csv", articles)
    write_table(folder / "later/events.csv", events[clicks * 3 // 4 :])
    return articles, events
