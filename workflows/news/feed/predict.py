"""`predict --feed`: writes the feed that a server would have given at each visit of a log."""

import json
from functools import partial

import numpy as np

from serve.news.recommender import Recommender
from serve.predictors import Predictor
from workflows.errors import InputError
from workflows.news.feed.replay import Replay
from workflows.news.readers.discovery import ClickLog
from workflows.storage import Location
from workflows.terminal import tracked


def write_feeds(model: Predictor, log: ClickLog, since: float | None, output: Location) -> int:
    """Writes a line for each visit from `since` on, in time order, and returns their number."""
    assert isinstance(model, Recommender)
    replay = Replay(model, partial(log.tables, "Reading"), log.catalogue.records, log.catalogue.hidden)
    timeline = replay.timeline
    visits = np.flatnonzero(timeline.times >= (-np.inf if since is None else since))
    if not len(visits):
        raise InputError(f"{log.rows.label} has no rows from that time on. Give an earlier --since.")

    ids = replay.ranker.catalogue.ids
    with output.create() as file:
        for moment in tracked(replay.moments(visits), "Replaying", len(visits)):
            user, impression = timeline.visits["user"][moment.visit], timeline.visits["impression"][moment.visit]
            line = {
                "user": user,
                "time": int(moment.now) if moment.now.is_integer() else moment.now,
                "items": [ids[row] for row in replay.feed(moment).tolist()],
            }
            # Where a log has no ids, those that begin with the user were made up as it was read.
            if impression and not impression.startswith(f"{user}@"):
                line["impression"] = impression
            file.write(f"{json.dumps(line, ensure_ascii=False)}\n".encode())
    return len(visits)
