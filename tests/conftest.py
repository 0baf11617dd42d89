import os
import re
import shutil
import tempfile
import uuid

import pytest
from hypothesis import settings

from workflows import environment

# Never the developer's own services, and never the hub.
os.environ["HF_HUB_OFFLINE"] = "1"
for variable in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "COPYDESK_STORAGE", "COPYDESK_DATABASE_URL", "COPYDESK_API_KEY"):
    os.environ.pop(variable, None)
os.environ.setdefault("MPLCONFIGDIR", f"{tempfile.gettempdir()}/copydesk-test-fonts")  # not in the checkout
environment.set_library_defaults()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COPYDESK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """The demo's data: `news`, `later_news` and `shop`."""
    from workflows.news.demo_data import write_click_log
    from workflows.products.demo_data import write_shop

    folder = tmp_path_factory.mktemp("made_up")
    write_click_log(folder / "news")
    write_click_log(folder / "later_news", impressions=300, seed=1)
    write_shop(folder / "shop")
    write_shop(folder / "later_shop", products=60, seed=1)
    return folder


@pytest.fixture(scope="session")
def nrms_bundle(made_up, tmp_path_factory):
    from tests.support import train_without_ray

    return train_without_ray(tmp_path_factory.mktemp("nrms"), "nrms", made_up / "news", {"train.epochs": 4})


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from tests.encoders import write_encoder

    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def pretrained_bundle(made_up, encoder, tmp_path_factory):
    from tests.encoders import small_pretrained
    from tests.support import train_without_ray

    folder = tmp_path_factory.mktemp("pretrained")
    return train_without_ray(folder, "nrms", made_up / "news", small_pretrained(encoder), preset="pretrained")


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import Postgres

    yield (server := Postgres())
    server.remove()


@pytest.fixture(scope="session")
def kobe_bundle(made_up, tmp_path_factory):
    from tests.support import train_without_ray

    shop = made_up / "shop"
    folder = tmp_path_factory.mktemp("kobe")
    return train_without_ray(folder, "kobe", shop / "products", {"train.epochs": 4}, shop / "encyclopedia.txt")


@pytest.fixture(scope="session")
def recommender(nrms_bundle):
    from tests.support import load

    return load(nrms_bundle)


@pytest.fixture(scope="session")
def describer(kobe_bundle):
    from tests.support import load

    return load(kobe_bundle)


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
