"""Stores experiments. One runs at a time, and a name is never used again, since the log goes by it."""

import time
from dataclasses import asdict

import sqlalchemy as sa

from serve.db.engine import Database
from serve.db.tables import experiments
from serve.errors import RequestError
from serve.experiments.design import Arm, Experiment


class ExperimentStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def start(self, experiment: Experiment) -> None:
        insert = self.database.insert(experiments).on_conflict_do_nothing().returning(experiments.c.name)
        with self.database.transaction() as connection:
            if connection.scalar(insert, {**asdict(experiment), "running": True}):
                return
        if running := self.running():
            raise RequestError(f"{running.name} is running. First run `copydesk experiment stop {running.name}`.")
        raise RequestError(f"There has been an experiment named {experiment.name}. Choose another name.")

    def stop(self, name: str) -> Experiment:
        """Stops an experiment, unless it has stopped already."""
        running = experiments.update().where(experiments.c.name == name, experiments.c.running)
        with self.database.transaction() as connection:
            connection.execute(running.values(running=None, stopped=time.time()))
        return self.find(name)

    def find(self, name: str) -> Experiment:
        if found := self._where(experiments.c.name == name):
            return found[0]
        raise RequestError(f"The database {self.database} has no experiment {name}. See `copydesk experiment list`.")

    def running(self) -> Experiment | None:
        return next(iter(self._where(experiments.c.running)), None)

    def every(self) -> list[Experiment]:
        return self._where(sa.true())

    def counts(self, name: str) -> list[dict] | None:
        """Returns each arm's totals, if they have been kept."""
        with self.database.transaction() as connection:
            return connection.scalar(sa.select(experiments.c.counts).filter_by(name=name))

    def keep_counts(self, name: str, counts: list[dict]) -> None:
        with self.database.transaction() as connection:
            connection.execute(experiments.update().filter_by(name=name).values(counts=counts))

    def _where(self, condition: sa.ColumnElement[bool]) -> list[Experiment]:
        with self.database.transaction() as connection:
            rows = connection.execute(experiments.select().where(condition).order_by(experiments.c.started)).all()
        return [Experiment(row.name, tuple(Arm(**arm) for arm in row.arms), row.started, row.stopped) for row in rows]
