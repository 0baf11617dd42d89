"""The manual's commands run as they are written."""

import json
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import openpyxl
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests import manual
from tests.processes import Command
from tests.sites import write_site
from tests.support import FILM, SPACE, needs_model, write
from workflows.cluster.ports import free_port
from workflows.news.demo_data import write_click_log
from workflows.products.demo_data import write_shop


class Reader:
    """Types the manual's commands in a folder. Only the port and an impression's id are filled in."""

    def __init__(self, folder, servers):
        self.folder, self.port, self.answers, self._servers = folder, free_port(), [], servers

    def follow(self, commands):
        for program, *arguments in commands:
            if program == "curl":
                self._curl(arguments)
            elif arguments[0] == "serve":
                self._servers.enter_context(Command(self.folder, *arguments, "--port", self.port)).wait_for("Serving")
            else:
                with Command(self.folder, *arguments) as command:
                    outcome = command.outcome()
                assert outcome.code == 0, outcome.err
                self.answers.append(outcome.out)

    def _curl(self, arguments):
        filled = [each.replace("localhost:8000", f"127.0.0.1:{self.port}") for each in arguments]
        if "FROM THAT ANSWER" in filled[-1]:
            filled[-1] = filled[-1].replace("FROM THAT ANSWER", json.loads(self.answers[-1])["impression_id"])
        self.answers.append(subprocess.check_output(["curl", "-sS", "--fail", "--noproxy", "*", *filled], text=True))


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.delenv("COPYDESK_HOME")
    with ExitStack() as servers:
        yield Reader(tmp_path, servers)


def let_readers_click(port):
    chance = random.Random(0)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False) as client:
        for number in range(60):
            read, clicked = chance.sample(SPACE, 2)
            answer = client.post("/recommend", json={"history": [read], "candidates": [clicked, FILM[number]]}).json()
            click = {"user": f"u{number}", "item": clicked, "impression_id": answer["impression_id"]}
            client.post("/clicks", json=click).raise_for_status()


@pytest.mark.slow
@pytest.mark.timeout(1800)
@needs_model("sentence-transformers/all-MiniLM-L6-v2")
def test_from_public_data_to_a_newsroom_and_a_release(reader, tmp_path, monkeypatch):
    # With NRMS's encoder alone at hand, KOBE falls back to a model from scratch.
    encoder = "models--sentence-transformers--all-MiniLM-L6-v2"
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub" / encoder).symlink_to(Path(HF_HUB_CACHE, encoder))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    write_click_log(tmp_path / "mind/train", impressions=200)
    write_click_log(tmp_path / "mind/dev", impressions=50, seed=1)
    write_shop(tmp_path / "taodescribe", products=200)
    for file in tmp_path.glob("taodescribe/products.*"):
        file.rename(file.with_stem("train"))
    shutil.move(tmp_path / "taodescribe/encyclopedia.txt", tmp_path / "baike_triples.txt")

    reader.follow(manual.commands("datasets"))
    recommended, described = map(json.loads, reader.answers[-2:])
    assert (len(recommended["items"]), len(described["descriptions"])) == (5, 1)
    reader.follow(manual.commands("http"))
    assert "copydesk_answers_total" in reader.answers[-1]

    *morning, train, promote = manual.commands("newsroom")
    reader.follow(morning)
    let_readers_click(reader.port)
    reader.follow([train])
    releasing = [words for words in manual.commands("serving") if words[1] == "models"]
    assert promote in releasing
    reader.follow(releasing)
    (pyfunc,) = manual.blocks("serving", "python")
    printing = "{}\nprint(len({}[0]))".format(*pyfunc.strip().rsplit("\n", 1))
    assert subprocess.check_output([sys.executable, "-c", printing], cwd=tmp_path, text=True).strip() == "3"


@needs_model("sentence-transformers/all-MiniLM-L6-v2")
@pytest.mark.slow
def test_from_articles_alone_to_a_replayed_feed(cli, tmp_path, monkeypatch, empty_registry):
    write_site(tmp_path, clicks=200)
    for file in (tmp_path / "earlier").iterdir():
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)

    for _, *arguments in manual.commands("feed"):
        outcome = cli(*arguments)
        assert outcome.code == 0, outcome.err
    assert len((tmp_path / "feeds.jsonl").read_text().splitlines()) == 50


def write_workbook(path, *rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@needs_model("google/flan-t5-small")
@needs_model("HuggingFaceTB/SmolLM2-1.7B-Instruct")
def test_from_a_spreadsheet_to_a_described_catalogue(reader, tmp_path):
    texts = ("It has an elegant look.", "It feels soft.", "It is durable.")
    products = ((f"Shirt {number}", "slim", texts[number % 3]) for number in range(30))
    write_workbook(tmp_path / "products.xlsx", ("Title", "Fit", "Description"), *products)
    write_workbook(tmp_path / "new_products.xlsx", ("Title", "Fit"), ("Red cap", "loose"))
    export = write(
        tmp_path / "products_export.csv", "Handle,Title,Body (HTML)", "cap,Red cap,<p>A red cap.</p>", "hat,Hat,"
    )

    reader.follow(manual.commands("descriptions") + manual.commands("data"))
    header, row = openpyxl.load_workbook(tmp_path / "described.xlsx").active.values
    assert (header[:3], row[:2], row[-2]) == (("Title", "Fit", "description"), ("Red cap", "loose"), "fast/1")
    assert (tmp_path / "import.csv").read_text().splitlines()[:2] == export.read_text().splitlines()[:2]
    assert len((tmp_path / "verified.jsonl").read_text().splitlines()) == 30
    assert (tmp_path / "kobe.yaml").exists()
    assert "an instruction-tuned model writes" in (tmp_path / ".copydesk/reports/kobe/1.html").read_text()
