import os
import re
import shutil
import tempfile
import uuid

import pytest
from filelock import FileLock
from hypothesis import settings

from workflows import environment

# Never the developer's own services, and never the hub.
os.environ["HF_HUB_OFFLINE"] = "1"
for variable in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "COPYDESK_STORAGE", "COPYDESK_DATABASE_URL", "COPYDESK_API_KEY"):
    os.environ.pop(variable, None)
os.environ.pop("COPYDESK_PUBLIC_KEY", None)
os.environ.setdefault("MPLCONFIGDIR", f"{tempfile.gettempdir()}/copydesk-test-fonts")  # not in the checkout
if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already use every core.
    os.environ.update(OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1", TOKENIZERS_PARALLELISM="false")
environment.set_library_defaults()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Counts every test that drives a browser as slow."""
    for item in items:
        if "page" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COPYDESK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Gives a function that fills a named folder once for all of a run's workers, and returns it."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def once(name, fill):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return once


@pytest.fixture(scope="session")
def made_up(shared):
    """Holds the demo's data: `news`, `later_news`, `shop` and `later_shop`."""
    from workflows.news.demo_data import write_click_log
    from workflows.products.demo_data import write_shop

    def write(folder):
        write_click_log(folder / "news")
        write_click_log(folder / "later_news", impressions=300, seed=1)
        write_shop(folder / "shop")
        write_shop(folder / "later_shop", products=60, seed=1)

    return shared("made_up", write)


@pytest.fixture(scope="session")
def trained(shared):
    """Gives a function that trains a named model once for all of a run's workers, and returns its bundle."""
    from tests.support import train_without_ray

    def train(name, *arguments, **options):
        return shared(name, lambda folder: train_without_ray(folder, *arguments, **options)) / "bundle"

    return train


@pytest.fixture(scope="session")
def encoder(shared):
    from tests.encoders import write_encoder

    return shared("encoder", write_encoder)


@pytest.fixture(scope="session")
def nrms_bundle(trained, made_up):
    return trained("nrms", "nrms", made_up / "news", {"train.epochs": 4})


@pytest.fixture(scope="session")
def pretrained_bundle(trained, made_up, encoder):
    from tests.encoders import small_pretrained

    return trained("pretrained", "nrms", made_up / "news", small_pretrained(encoder), preset="pretrained")


@pytest.fixture(scope="session")
def one_stage_bundle(shared, pretrained_bundle):
    """Holds the pretrained model without its feed, so that NRMS's own score ranks the whole catalogue."""
    from modeling import bundle as files

    def copy(folder):
        without_feed = shutil.ignore_patterns(files.FEED, files.EVENTS)
        files.Bundle.seal(shutil.copytree(pretrained_bundle, folder / "bundle", ignore=without_feed), "nrms")

    return shared("one_stage", copy) / "bundle"


@pytest.fixture(scope="session")
def kobe_bundle(trained, made_up):
    return trained("kobe", "kobe", made_up / "shop/products", {"train.epochs": 4}, made_up / "shop/encyclopedia.txt")


@pytest.fixture(scope="session")
def migrated_mlflow(shared):
    from serve.registry.store import ModelStore

    return shared("mlflow", lambda folder: ModelStore(folder).registry()) / "mlflow.db"


@pytest.fixture
def empty_registry(home, migrated_mlflow):
    """Puts an MLflow database into the test's home, since migrating a new one takes seconds."""
    home.mkdir(exist_ok=True)
    shutil.copy(migrated_mlflow, home)


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import Postgres

    yield (server := Postgres())
    server.remove()


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def either_database(request, monkeypatch):
    if request.param == "PostgreSQL":
        monkeypatch.setenv("COPYDESK_DATABASE_URL", request.getfixturevalue("postgres").new_database())


@pytest.fixture
def clock():
    from tests.serve.replicas import Clock

    return Clock()


@pytest.fixture
def start(pretrained_bundle, clock):
    """Starts a replica on this test's database."""
    from tests.serve.replicas import Replica

    started = []

    def replica(bundle=pretrained_bundle):
        started.append(Replica(bundle, clock))
        return started[-1]

    yield replica
    for each in started:
        each.database.close()


@pytest.fixture(scope="session")
def recommender(nrms_bundle):
    from tests.support import load

    return load(nrms_bundle)


@pytest.fixture(scope="session")
def describer(kobe_bundle):
    from tests.support import load

    return load(kobe_bundle)


@pytest.fixture
def chat():
    from tests.chat_server import ChatServer

    with ChatServer() as server:
        yield server


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""
    from tests.support import Outcome
    from workflows.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def search_url():
    """A name of its own on the real server, cleared away afterwards."""
    from knowledge.address import Address
    from knowledge.connection import JOB_RETRIES, Connection
    from tests.support import missing_service

    if not (server := os.environ.get("COPYDESK_TEST_SEARCH_URL")):
        missing_service("no search server: set COPYDESK_TEST_SEARCH_URL, or run under .ci/with-opensearch")
    alias = f"copydesk-test-{uuid.uuid4().hex[:8]}"
    yield f"{server.rstrip('/')}/{alias}"
    connection = Connection(Address.parse(server), JOB_RETRIES)
    for index in connection.request("GET", f"/{alias}*/_alias"):
        connection.request("DELETE", f"/{index}")


@pytest.fixture
def page():
    """A page in the system's Chromium. A script's error, or a request to another host, fails the test."""
    from playwright.sync_api import expect, sync_playwright

    from tests.support import missing_service

    if not (chromium := shutil.which("chromium")):
        missing_service("no browser: put `chromium` on PATH")
    faults = []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda each: re.match("http://127.0.0.1:|file:|data:", each.url) or faults.append(each.url))
        yield page
    assert faults == []


@pytest.fixture
def short_folder():
    """A folder whose path is short enough for Ray's sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder
