"""What users stored with any release opens, whole, with this one."""

import shutil

import pytest

from modeling.checkpoint import load_checkpoint
from modeling.manifest import read_json, write_json
from tests.modeling.test_loop import finish, trainer_of
from tests.support import ROOT, ask, load

RELEASES = sorted((ROOT / "tests/fixtures").glob("format-*"))

every_release = pytest.mark.parametrize("stored", RELEASES, ids=lambda path: path.name)


@every_release
def test_nrms_gives_the_same_answers(stored):
    recommender = load(stored / "nrms")
    for case in read_json(stored / "nrms.json"):
        items = ask(recommender, **case["request"]).model_dump(include={"items": {"__all__": {"id", "title", "score"}}})
        assert items["items"] == [pytest.approx(item, abs=1e-4) for item in case["answer"]["items"]]


@every_release
def test_kobe_gives_the_same_answers(stored):
    describer = load(stored / "kobe")
    for case in read_json(stored / "kobe.json"):
        answer, expected = ask(describer, **case["request"]).model_dump(), case["answer"]
        assert [each["text"] for each in answer["descriptions"]] == [each["text"] for each in expected["descriptions"]]
        assert answer["facts"] == expected["facts"]


@every_release
def test_a_checkpoint_resumes_to_the_same_end(stored):
    trainer = trainer_of("nrms")
    load_checkpoint(trainer, stored / "checkpoint")
    assert trainer.progress.epochs == 1
    assert finish(trainer).progress.last_loss == pytest.approx(
        read_json(stored / "checkpoint.json")["last_loss"], rel=1e-3
    )


def test_a_bad_checksum_and_a_newer_format_are_refused_clearly(cli, tmp_path):
    bundle = shutil.copytree(RELEASES[0] / "kobe", tmp_path / "bundle")
    with (bundle / "knowledge.sqlite").open("ab") as file:
        file.write(b"x")
    outcome = cli("describe", bundle, "cap")
    assert (outcome.code, "knowledge.sqlite is missing or does not match its checksum" in outcome.err) == (2, True)
    write_json(bundle / "manifest.json", read_json(bundle / "manifest.json") | {"format": 99})
    outcome = cli("describe", bundle, "cap")
    assert (outcome.code, "Upgrade copydesk" in outcome.err) == (2, True)
