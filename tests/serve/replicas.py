"""Runs the HTTP routes over a newsroom of their own, without Ray."""

import time

from fastapi.testclient import TestClient

from serve.db.engine import Database, database_url
from serve.news.newsroom import Newsroom
from tests.support import app_of, load
from workflows import environment


class Clock:
    def __init__(self):
        self.now = time.time() // 600 * 600 - 86_400 + 60  # The clock starts early in one of yesterday's periods.

    def __call__(self):
        self.now += 0.001
        return self.now


class Replica(TestClient):
    """Stores each impression as soon as it is answered, unless `logs_at_once` is turned off."""

    logs_at_once = True

    def __init__(self, bundle, clock=time.time):
        self.database = Database.open(database_url(environment.home()))
        self.newsroom = Newsroom(self.database, clock)
        self.newsroom.install(load(bundle))
        super().__init__(app_of(newsroom=self.newsroom))

    def request(self, *arguments, **options):
        response = super().request(*arguments, **options)
        if self.logs_at_once and not self.newsroom.problem:
            self.newsroom.log.write()
        return response

    def recommend(self, **body):
        return self.post("/v1/recommend", json=body).raise_for_status().json()

    def ids(self, **body):
        return [item["id"] for item in self.recommend(**body)["items"]]

    def publish(self, name, title, **more):
        return self.put(f"/v1/items/{name}", json={"title": title, **more}).raise_for_status().json()

    def click(self, user, item, **more):
        return self.post("/v1/clicks", json={"user": user, "item": item, **more}).raise_for_status().json()
