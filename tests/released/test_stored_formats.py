"""What users stored with any release opens, whole, with this one."""

import shutil

import pytest

from modeling.manifest import read_json, write_json
from modeling.training.checkpoint import load_checkpoint
from tests.modeling.training.test_trainer import finish, trainer_of
from tests.serve.replicas import Replica
from tests.support import ask, fixtures, load
from tests.workflows.saving import opened

RELEASES = fixtures("format-*")

every_release = pytest.mark.parametrize("stored", RELEASES, ids=lambda path: path.name)


def every(pattern):
    found = fixtures(f"format-*/{pattern}")
    return pytest.mark.parametrize("stored", found, ids=lambda path: f"{path.parent.name}/{path.name}")


@every("nrms*.json")
def test_nrms_gives_the_same_answers(stored):
    recommender = load(stored.with_suffix(""))
    for case in read_json(stored):
        items = ask(recommender, **case["request"]).model_dump(include={"items": {"__all__": {"id", "title", "score"}}})
        assert items["items"] == [
            pytest.approx({name: item[name] for name in ("id", "title", "score")}, abs=2e-3)
            for item in case["answer"]["items"]
        ]


@every("kobe*.json")
def test_kobe_gives_the_same_answers(stored):
    describer = load(stored.with_suffix(""))
    for case in read_json(stored):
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


@every("newsroom.db")
def test_a_database_keeps_its_catalogue_readers_and_log(stored, home, nrms_bundle):
    home.mkdir()
    shutil.copy(stored, home)
    replica = Replica(nrms_bundle)
    assert replica.get("/v1/items/moon").json()["published_at"] == "2024-03-04T06:00:00Z"
    assert (replica.get("/v1/items/N1").status_code, replica.get("/v1/users/ann").json()["history"]) == (404, ["moon"])
    (impression,) = opened("nrms", "served").rows.chunks[0].read().to_dicts()
    assert dict(zip(impression["candidates"], impression["labels"], strict=True)) == {"moon": 1, "N2": 0}
    replica.database.close()


def test_a_bad_checksum_and_a_newer_format_are_refused_clearly(cli, tmp_path):
    bundle = shutil.copytree(RELEASES[0] / "kobe", tmp_path / "bundle")
    with (bundle / "knowledge.sqlite").open("ab") as file:
        file.write(b"x")
    outcome = cli("describe", bundle, "cap")
    assert (outcome.code, "knowledge.sqlite is missing or does not match its checksum" in outcome.err) == (2, True)
    write_json(bundle / "manifest.json", read_json(bundle / "manifest.json") | {"format": 99})
    outcome = cli("describe", bundle, "cap")
    assert (outcome.code, "Upgrade copydesk" in outcome.err) == (2, True)
