"""Measures what each part of the feed adds, and how fresh a feed is on a site's first day.

python -m benchmarks.feed parts MODEL TRAINING_LOG LATER_LOG [SINCE]
python -m benchmarks.feed first-day MIND_FOLDER
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from modeling.nrms.feed.fitting import Example, fit
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.feed.ranker import SOURCES, Pool
from workflows import environment
from workflows.commands.find import find_model
from workflows.files.context import ReadContext
from workflows.news.feed.replay import Replay
from workflows.news.spec import NRMS

_FEATURES = ("nrms", "similarity", "category", "together", "clicks", "showings", "first_click", "passed_over")
_FEEDS = 3000


def _replay(model: str, path: str) -> Replay:
    log = NRMS.open_screened(path, ReadContext())
    return Replay(find_model(model, "nrms", batch=True).load(), partial(log.tables, "Reading"), log.catalogue.records)


def _spread(visits: np.ndarray) -> np.ndarray:
    return visits[:: 1 + len(visits) // (_FEEDS + 1)]


def _pools(replay: Replay, visits: np.ndarray) -> Iterator[tuple]:
    """Yields each visit's moment, its pool, and which of the pool's articles were clicked."""
    for moment in replay.moments(visits):
        allowed = moment.is_live.copy()
        allowed[moment.reader.history] = False
        pool = replay.recommender.view.feed.pool(moment.reader, allowed, moment.now)
        yield moment, pool, np.isin(pool.rows, replay.timeline.clicked[moment.visit])


def _hit_rate(model: FeedModel, feeds: Sequence[tuple[Pool, np.ndarray, bool]], without: str = "") -> float:
    """Scores the ten best of each pool, before any rule, without the articles that only one source offered."""
    hits = []
    for pool, clicked, is_cold in feeds:
        offered = np.isin(pool.rows, np.concatenate([rows for name, rows in pool.sources.items() if name != without]))
        hits.append(clicked[offered][np.argsort(-model.score(pool.features, is_cold)[offered])[:10]].any())
    return float(np.mean(hits))


def _blanked(example: Example, groups: tuple[str, ...]) -> Example:
    return replace(example, features=example.features * [not name.startswith(groups) for name in example.names])


def parts(model: str, training_log: str, later_log: str, since: str = "1970-01-01") -> None:
    """Refits the second stage without each group of features, and ranks without each source and each rule."""
    replay = _replay(model, training_log)
    visits = replay.timeline.scorable
    cutoff = replay.timeline.times[visits[len(visits) * 9 // 10]]  # NRMS was not trained on the last tenth.
    pools = _pools(replay, _spread(visits[len(visits) * 2 // 3 :] if len(visits) > 3 * _FEEDS else visits))
    examples = [Example.of(pool, clicked, moment.now >= cutoff) for moment, pool, clicked in pools if clicked.any()]

    replay = _replay(model, later_log)
    feed = replay.recommender.view.feed
    visits = replay.timeline.scorable
    visits = _spread(
        visits[replay.timeline.times[visits] >= datetime.fromisoformat(since).replace(tzinfo=UTC).timestamp()]
    )
    feeds, places = [], []
    for moment, pool, clicked in _pools(replay, visits):
        feeds.append((pool, clicked, not len(moment.reader.history)))
        places.append(np.append(np.isin(replay.feed(moment), replay.timeline.clicked[moment.visit]), True).argmax())
    print(f"{len(feeds):,} feeds; the pool holds the click in {np.mean([each[1].any() for each in feeds]):.3f}")
    print(f"As served: {np.mean(np.less(places, 10)):.4f}; before any rule: {_hit_rate(feed.model, feeds):.4f}")
    cost = feed.config.exploration * np.mean(np.equal(places, 9)) / np.mean(np.less(places, 10))
    print(f"If there were always new stories and none were ever clicked, exploration would cost {cost:.1%} of that")
    for source in SOURCES:
        print(f"Without the source {source}: {_hit_rate(feed.model, feeds, without=source):.4f}")

    start = FeedModel.untrained(feed.model.half_life)
    print(f"Untrained: {_hit_rate(start, feeds):.4f}; refitted: {_hit_rate(fit(start, examples), feeds):.4f}")
    for groups in (*((name,) for name in _FEATURES), ("nrms", "similarity")):
        rest = replace(start, weights={name: w for name, w in start.weights.items() if not name.startswith(groups)})
        refitted = fit(rest, [_blanked(each, groups) for each in examples])
        print(f"Refitted without {' and '.join(groups)}: {_hit_rate(refitted, feeds):.4f}", flush=True)


def first_day(mind: str) -> None:
    """Serves 4,000 of MIND's headlines, dated over 35 days, to 200 of its readers, and then publishes 40 more."""
    from workflows.cluster.ports import free_port
    from workflows.commands.serve import serving

    chance = random.Random(0)
    log = NRMS.open_data(mind, ReadContext())
    histories = [each[-10:] for each in log.rows.chunks[0].read()["history"].to_list() if len(each) >= 3][:200]
    read = sorted({article for history in histories for article in history})
    others = log.articles.filter(~pl.col("id").is_in(read)).sample(4040 - len(read), seed=0, shuffle=True)
    articles = pl.concat([log.articles.filter(pl.col("id").is_in(read)), others[40:]])
    dates = [int(time.time() - 35 * 86_400 * chance.random()) for _ in range(len(articles))]

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COPYDESK_HOME"] = scratch
        articles.with_columns(published_at=pl.Series(dates)).write_csv(file := Path(scratch) / "articles.csv")
        subprocess.run([sys.executable, "-m", "workflows", "train", "nrms", "--articles", file], check=True)
        with (
            serving({"nrms": "nrms"}, "127.0.0.1", free_port()) as url,
            httpx.Client(base_url=f"{url}/v1", trust_env=False) as client,
        ):

            def feeds() -> list[list[dict]]:
                return [client.post("/recommend", json={"history": each}).json()["items"] for each in histories]

            before = feeds()
            stories = others[:40].select("id", "title", "category").to_dicts()
            client.post("/items", json={"items": stories}).raise_for_status()
            reached = {item["id"] for feed in feeds() for item in feed} & {story["id"] for story in stories}

    items = [item for feed in before for item in feed]
    days = [(time.time() - datetime.fromisoformat(item["published_at"]).timestamp()) / 86_400 for item in items]
    print(f"{len(articles):,} articles: the median age of a top 10 is {statistics.median(days):.2f} days")
    print(f"{len(before)} readers saw {len({item['id'] for item in items})} different articles")
    print(f"{len(reached)} of {len(stories)} new stories reached one of them")
    titles = dict(log.articles.select("id", "title").rows())
    for history, feed in list(zip(histories, before, strict=True))[:3]:
        print(
            "", *(f"read: {titles[each]}" for each in history), *(f"feed: {item['title']}" for item in feed), sep="\n"
        )


if __name__ == "__main__":
    environment.set_library_defaults()
    {"parts": parts, "first-day": first_day}[sys.argv[1]](*sys.argv[2:])
