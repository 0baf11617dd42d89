"""The manual is true: its links lead somewhere, and its commands and flags exist."""

import json
import re

import pytest
import typer.main

from serve.news.schemas import Click, Item
from serve.schemas import DescribeResponse, RecommendResponse
from tests import manual
from workflows.cli import app
from workflows.commands.specs import SPECS
from workflows.stages.config import flatten


@pytest.mark.parametrize("page", manual.PAGES.values(), ids=manual.PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", manual.prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in manual.anchors(target)


def test_every_command_and_flag_exists():
    documented = [words[1:] for page in manual.PAGES for words in manual.commands(page) if words[0] == "copydesk"]
    assert len(documented) > 15
    for words in documented:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("copydesk", words)


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_every_setting_has_a_meaning(spec):
    meanings = dict(
        re.findall(r"^\| `(\S+)` \|[^|]+\|(.*)\|$", manual.PAGES["configuration"].read_text(), re.MULTILINE)
    )
    assert [key for key in flatten(spec.resolve("tiny")) if not meanings.get(key, "").strip()] == []


def test_the_whole_answers_have_every_field():
    bodies = (RecommendResponse, Click, Item, DescribeResponse)
    for body, block in zip(bodies, manual.blocks("answers", "json"), strict=False):
        assert body.model_validate_json(block).model_dump(mode="json") == json.loads(block)
