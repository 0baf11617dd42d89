"""Keeps a gateway in step with the experiment that is running."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from serve.db.experiments import ExperimentStore
from serve.errors import DatabaseError
from serve.experiments.design import Experiment
from serve.news.newsroom import Newsroom
from serve.predictors import Predictor
from serve.runtime.logs import logger
from serve.runtime.reloading import RETRY_BROKEN_S

_POLL_S = 1


class ExperimentFollower:
    """Has a newsroom join each experiment that starts, and leave it when it stops."""

    def __init__(self, newsroom: Newsroom, load: Callable[[str], Predictor]) -> None:
        self._newsroom = newsroom
        self._load = load
        self._store = ExperimentStore(newsroom.events.database)
        self._broken: Experiment | None = None
        self._retry_at = 0.0

    def follow(self) -> None:
        """Catches up now, so that a restart moves no reader out of their arm, and then keeps up in a thread."""

        def poll() -> None:
            while True:
                time.sleep(_POLL_S)
                with suppress(DatabaseError):  # Readers keep their arms until the database is back.
                    self.refresh()

        self.refresh()
        threading.Thread(target=poll, daemon=True).start()

    def refresh(self) -> None:
        experiment = self._store.running()
        lineup = self._newsroom.predictor
        is_waiting = experiment == self._broken and time.monotonic() < self._retry_at
        if is_waiting or (experiment == lineup.experiment and not lineup.problem):
            return

        self._newsroom.leave()  # The last experiment's models are freed first.
        self._broken, self._retry_at = None, 0
        if not experiment:
            return
        try:
            self._newsroom.join(experiment, self._load)
        except DatabaseError:
            raise
        except Exception as error:  # With one arm missing, the others' results would mean nothing.
            self._broken, self._retry_at = experiment, time.monotonic() + RETRY_BROKEN_S
            logger.warning(problem := f"An arm of {experiment.name} did not load, so no reader is in it: {error}")
            self._newsroom.leave(problem)
