"""What users stored with any release opens, whole, with this one."""

import shutil
import time
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, make_url, select

from modeling.bundle import Bundle
from modeling.manifest import read_json, write_json
from modeling.nrms.catalogue import Article
from modeling.training.checkpoint import load_checkpoint
from serve.db import export, tables
from serve.db.engine import VERSION_TABLE, Database, database_url
from serve.db.events import EventStore
from serve.db.experiments import ExperimentStore
from serve.db.items import ItemStore
from serve.db.records import ClickEvent
from tests.modeling.training.test_trainer import finish, trainer_of
from tests.serve.replicas import Replica
from tests.support import ROOT, ask, fixtures, load
from tests.workflows.saving import opened
from workflows.commands.specs import SPECS
from workflows.stages.prepared import find_prepared
from workflows.storage import Location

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


@every("instruct")
def test_an_instruct_bundle_keeps_its_voice_and_its_settings(stored, chat, tmp_path):
    bundle = shutil.copytree(stored, tmp_path / "bundle")
    config = bundle / "config.json"
    config.write_text(config.read_text().replace("http://127.0.0.1:1/v1", chat.url))
    chat.says("This wool hat is a lovely choice for a day out with friends.")

    assert ask(load(Bundle.seal(bundle, "kobe").folder), title="Wool hat").status == "ok"
    *_, example, question = chat.bodies[0]["messages"]
    assert example["content"].startswith("Say hello to the wool Dune Cap")
    assert "Tone: playful" in question["content"]


@every_release
def test_a_checkpoint_resumes_to_the_same_end(stored):
    trainer = trainer_of("nrms")
    load_checkpoint(trainer, stored / "checkpoint")
    assert trainer.progress.epochs == 1
    assert finish(trainer).progress.last_loss == pytest.approx(
        read_json(stored / "checkpoint.json")["last_loss"], rel=1e-3
    )


@every("newsroom*.db")
def test_a_database_keeps_its_catalogue_readers_and_log(stored, home, nrms_bundle):
    home.mkdir()
    shutil.copy(stored, home / "newsroom.db")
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


def test_a_database_of_revision_2_keeps_its_details_and_typed_clicks(home):
    home.mkdir()
    shutil.copy(*fixtures("format-3/newsroom.db"), home)
    replica = Replica(*fixtures("format-3/nrms-pretrained"))
    item = replica.get("/v1/items/lamp").json()
    assert (item["url"], item["tags"], item["attributes"]) == ("https://shop.example/lamp", ["light"], {"price": 9.5})
    with replica.database.transaction() as connection:
        assert connection.execute(select(*tables.clicks.c["reader", "type", "value"])).all()[-1] == (
            None,
            "purchase",
            9.5,
        )
    replica.database.close()


def test_a_stored_experiment_keeps_its_arms_and_deals_its_readers_as_it_did(home):
    home.mkdir()
    shutil.copy(*fixtures("format-3/newsroom-4.db"), home / "newsroom.db")
    with closing(Database.open(database_url(home))) as database:
        experiment = ExperimentStore(database).running()
    assert [(arm.model, arm.share) for arm in experiment.arms] == [("newest", 0.5), ("most-read", 0.5)]
    assert "".join(experiment.arm_of(f"u{number}").label[0] for number in range(16)) == "cpcpcpcpppppppcc"


@every("backup")
def test_a_backup_restores_with_its_readers_and_approved_texts(stored, cli, start, clock, either_database):
    clock.now = time.time()
    cli("restore", stored, "--json").json()
    answer = start().recommend(user="ann", candidates=["lamp"], describe=True, log=False)
    assert (answer["fallback"], answer["items"][0]["description"]) == (None, "A lamp for your desk.")


def test_the_upgrade_keeps_every_row_and_gives_no_erased_clicks_number_out_again(postgres, home):
    for url in (
        make_url(f"sqlite:///{home}.db"),
        make_url(postgres.new_database()).set(drivername="postgresql+psycopg"),
    ):
        with closing(Database(url)) as database, database.transaction() as connection:
            config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
            config.set_main_option("script_location", str(ROOT / "serve/db/migrations"))
            command.upgrade(config, "1")
            for statement in (
                "INSERT INTO newsroom_clicks (reader, item, time, period) VALUES ('ann', 'a', 1, 0), ('bo', 'b', 2, 0)",
                "DELETE FROM newsroom_clicks WHERE reader = 'bo'",
                "INSERT INTO newsroom_items VALUES ('a', 'Title', 'film', '', 5, 9, false, 1)",
            ):
                connection.exec_driver_sql(statement)

        with closing(Database.open(url)) as database:
            assert ItemStore(database).find(["a"])["a"].article == Article("a", "Title", "film", "", 5, 9)
            added = [
                EventStore(database).add_clicks([ClickEvent("ann", "a", 1, type=kind)]) for kind in ("cart", "click")
            ]
            assert added == [1, 0]
            assert [row.number for page in export.all_clicks(database, 10) for row in page] == [1, 3]


@every("prepared/*")
def test_prepared_data_gives_its_rows_and_can_be_scored_on(stored):
    release = stored.parent.parent
    prepared = find_prepared(Location.parse(release), stored.name)
    rows = [shards.read(range(len(shards.sizes))) for shards in (prepared.train, prepared.valid)]
    assert sum(map(len, rows)) == prepared.summary.rows

    spec = SPECS[stored.name]
    assert spec.evaluate_validation(load(release / stored.name), prepared).metrics[spec.main_metric] > 0


@every("newsroom*.db")
@pytest.mark.usefixtures("either_database")
def test_a_database_migrates_with_every_value(stored, tmp_path):
    released = create_engine(f"sqlite:///{shutil.copy(stored, tmp_path / 'stored.db')}")
    (layout := MetaData()).reflect(released)
    with released.connect() as connection:
        rows = {name: connection.execute(table.select()).mappings().all() for name, table in layout.tables.items()}
    ((revision,),) = (row.values() for row in rows.pop(VERSION_TABLE))
    assert all(rows[f"newsroom_{name}"] for name in ("items", "clicks", "impressions"))

    with closing(Database(database_url(tmp_path))) as database, database.transaction() as connection:
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(ROOT / "serve/db/migrations"))
        command.upgrade(config, revision)
        for name in filter(rows.get, rows):
            connection.execute(layout.tables[name].delete())
            connection.execute(layout.tables[name].insert(), list(map(dict, rows[name])))

    with closing(Database.open(database_url(tmp_path))) as database, database.transaction() as connection:
        for name, before in rows.items():
            after = connection.execute(select(*tables.metadata.tables[name].c[tuple(layout.tables[name].c.keys())]))
            assert sorted(map(repr, after.mappings())) == sorted(map(repr, before)), name
