"""Shortcuts that several test modules share."""

import json
import os
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
import torch
from fastapi.testclient import TestClient
from huggingface_hub import try_to_load_from_cache

from modeling.training.checkpoint import save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler
from modeling.training.trainer import Trainer
from serve.http.app import Service, create_app
from serve.http.key import ApiKey
from serve.predictors import load_predictor
from serve.runtime.backends import LocalBackend
from serve.runtime.metrics import Metrics
from serve.schemas import ModelId
from workflows.commands.request import TrainRequest
from workflows.commands.specs import SPECS
from workflows.files.context import ReadContext
from workflows.news.demo_data import headlines
from workflows.stages.bundling import make_bundle
from workflows.stages.config import Override
from workflows.stages.inputs import Resources
from workflows.stages.task import build_task
from workflows.storage import Location

CPU = torch.device("cpu")
ROOT = Path(__file__).parent.parent
SAMPLES = Path(os.environ.get("COPYDESK_TEST_SAMPLES", ROOT.parent / "shared" / "data"))
_NOTHING_MAY_BE_MISSING = bool(os.environ.get("COPYDESK_TEST_REQUIRE_SERVICES"))
TOPICS = {article.id: article.topic for article in headlines()}
SPACE, FILM = ([article for article, topic in TOPICS.items() if topic == wanted] for wanted in ("space", "film"))

needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the real samples may not be redistributed")


def needs_model(name):
    """Skips a test if the model is not downloaded. CI runs the test regardless, so that it fails there."""
    is_missing = not any(try_to_load_from_cache(name, f"model.safetensors{end}") for end in ("", ".index.json"))
    return pytest.mark.skipif(is_missing and not _NOTHING_MAY_BE_MISSING, reason="run `make models` first")


def fixtures(pattern):
    """Gives the stored fixtures that match. There must be some, or pytest would skip the tests that take them."""
    found = sorted((ROOT / "tests/fixtures").glob(pattern))
    assert found, f"no fixture matches {pattern}"
    return found


def client_of(nrms=None, kobe=None, newsroom=None, **service):
    """Gives the real routes and queues over these predictors, without Ray."""
    return TestClient(app_of(nrms, kobe, newsroom, **service))


def app_of(nrms=None, kobe=None, newsroom=None, key=None, **service):
    metrics, given = Metrics(), {"nrms": nrms, "kobe": kobe}
    backends = {kind: LocalBackend(kind, lambda each=each: each, metrics) for kind, each in given.items() if each}
    if newsroom:
        backends["nrms"] = LocalBackend("nrms", lambda: newsroom.predictor, metrics)
        newsroom.on_click = metrics.count_click
        service["database"] = newsroom.events.database
    return create_app(Service(backends, newsroom=newsroom, metrics=metrics, key=key and ApiKey.of(key), **service))


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def prepare(folder, kind, data, settings=None, knowledge=None, valid=None, preset="tiny", init=None, read=None):
    """Prepares data in this process, and returns the final config, the prepared data and the inputs."""
    settings = ({"feed.examples": 200} if kind == "nrms" else {}) | (settings or {})
    overrides = [Override(key, value, "test") for key, value in settings.items()]
    valid, knowledge, init = (path and str(path) for path in (valid, knowledge, init))
    request = TrainRequest(kind, kind, str(data), valid, None, knowledge, preset, init, overrides)
    with mock.patch.dict(os.environ, COPYDESK_HOME=str(folder)):
        inputs = request.open(ReadContext(read))
        return *request.prepare(preset, inputs, Resources(Location.parse(folder))), inputs


def train_without_ray(folder, kind, data, settings=None, knowledge=None, init=None, preset="tiny"):
    """Trains a model in this process, and returns its bundle's folder."""
    spec, checkpoint = SPECS[kind], folder / "checkpoint"
    config, prepared, inputs = prepare(folder, kind, data, settings, knowledge, preset=preset, init=init)
    sampler = BatchSampler(prepared.train, config.train.batch_size, config.train.seed)
    trainer = Trainer(build_task(spec, config, prepared), sampler, config.train, DistributedContext(CPU))
    trainer.run(lambda _: None, lambda: None)
    checkpoint.mkdir()
    save_checkpoint(trainer, checkpoint)
    resources = Resources(Location.parse(folder))
    return make_bundle(spec, folder / "bundle", checkpoint, preset, config, prepared, inputs, resources).folder


def evaluate(predictor, data, bertscore=None):
    return SPECS[predictor.card.kind].evaluate(predictor, data, bertscore)


def load(bundle, knowledge=None):
    return load_predictor(bundle, ModelId(name="test", version=1), knowledge)


def ask(predictor, **fields):
    return predictor.answer([predictor.request_type(**fields)])[0]


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["detail"]


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_log(folder, impressions, titles):
    """`impressions` are (history, candidates) as MIND spells them, an hour apart."""
    write(folder / "news.tsv", *(f"{name}\tnews\t\t{title}\t\t\t[]\t[]" for name, title in titles.items()))
    lines = (
        f"{at + 1}\tU1\t11/{9 + at // 10}/2019 {1 + at % 10}:00:00 PM\t{history}\t{shown}"
        for at, (history, shown) in enumerate(impressions)
    )
    return write(folder / "behaviors.tsv", *lines).parent


def missing_service(reason):
    """A developer may skip the tests that need a real server. CI may not."""
    (pytest.fail if _NOTHING_MAY_BE_MISSING else pytest.skip)(reason)


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.locator("html").evaluate("root => root.scrollWidth") <= 360
