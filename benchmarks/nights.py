"""Runs a made-up site for a month with `copydesk retrain` each night, and measures its COPYDESK_HOME.

COPYDESK_HOME=NEW_FOLDER python -m benchmarks.nights [NIGHTS [FLAGS OF THE FIRST TRAINING]]
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from modeling.nrms.activity import PERIOD_S
from serve.db import tables
from serve.db.engine import Database
from serve.news.newsroom import Newsroom
from serve.news.schemas import Click, ItemFields
from serve.schemas import RecommendRequest
from workflows import environment
from workflows.commands.find import find_model
from workflows.news.demo_data import headlines

KEEP = ("--keep-log", "7", "--keep-versions", "3", "--keep-cache", "2")

_DAY_S = 86_400
_AT_LAUNCH = 100
_NEW_A_DAY = 10
_READERS = 150
_VISITS_A_DAY = 300


def copydesk(*arguments: str) -> dict:
    done = subprocess.run([sys.executable, "-m", "workflows", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def nights(count: int, flags: Sequence[str] = ()) -> Iterator[dict]:
    """Yields each night's result, with the megabytes on disk and the articles that are missing from the feed."""
    chance = random.Random(0)
    articles = chance.sample(headlines(), _AT_LAUNCH + count * _NEW_A_DAY)
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as launch:
        csv.writer(launch).writerows(
            [("id", "title", "category"), *((a.id, a.title, a.topic) for a in articles[:_AT_LAUNCH])]
        )
        launch.flush()
        copydesk("train", "nrms", "--articles", launch.name, *flags)

    with environment.database() as database:
        newsroom = Newsroom(database)
        newsroom.install(find_model("nrms", batch=False).load())
        for night in range(count):
            published = articles[: _AT_LAUNCH + (night + 1) * _NEW_A_DAY]
            new = published[-_NEW_A_DAY:]
            newsroom.catalogue.publish({each.id: ItemFields(title=each.title, category=each.topic) for each in new})
            _visit(newsroom, chance)
            result = copydesk("retrain", *KEEP)
            _let_a_day_pass(database)

            newsroom.install(find_model("nrms", batch=False).load())
            (feed,) = newsroom.predictor.answer([RecommendRequest(n=1000, log=False)])
            missing = {each.id for each in published} - {item.id for item in feed.items}
            yield result | {"megabytes": _megabytes(environment.home()), "missing": sorted(missing)}


def _visit(newsroom: Newsroom, chance: random.Random) -> None:
    """Lets a day's readers ask for feeds, and click mostly on their own topic."""
    topics = sorted({each.topic for each in headlines()})
    for _ in range(_VISITS_A_DAY):
        user, topic = f"u{(number := chance.randrange(_READERS))}", topics[number % len(topics)]
        (answer,) = newsroom.predictor.answer([RecommendRequest(user=user)])
        newsroom.log.write()
        liked = [item for item in answer.items if chance.random() < (0.3 if item.category == topic else 0.02)]
        if liked:
            newsroom.record([Click(user=user, item=liked[0].id, impression_id=answer.impression_id)])


def _let_a_day_pass(database: Database) -> None:
    """Makes the log, the published articles and every file a day older."""
    clicks, impressions, items = tables.clicks, tables.impressions, tables.items
    with database.transaction() as connection:
        connection.execute(impressions.update().values(time=impressions.c.time - _DAY_S))
        connection.execute(
            clicks.update().values(time=clicks.c.time - _DAY_S, period=clicks.c.period - _DAY_S // PERIOD_S)
        )
        connection.execute(items.update().values(published=items.c.published - _DAY_S))
    for path, facts in _files(environment.home()):
        os.utime(path, (time.time(), facts.st_mtime - _DAY_S))


def _files(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """Lists the files, and those that are links to one another once."""
    return list({path.stat().st_ino: (path, path.stat()) for path in folder.rglob("*") if path.is_file()}.values())


def _megabytes(folder: Path) -> float:
    return round(sum(facts.st_size for _, facts in _files(folder)) / 10**6, 1)


if __name__ == "__main__":
    environment.set_library_defaults()
    for number, each in enumerate(nights(int(sys.argv[1]) if sys.argv[1:] else 30, sys.argv[2:]), 1):
        print(
            number,
            each["outcome"],
            f"{each['megabytes']} MB",
            f"{len(each['missing'])} missing",
            each["reason"],
            flush=True,
        )
