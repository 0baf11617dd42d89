"""Tests promotion, rollback, fine-tuning, and a server that follows them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.manifest import write_json
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.feed.events import Events
from serve.runtime.reloading import HotReloader, PlainSlot, ReplicaConfig
from tests.chat_server import instruct_bundle
from tests.support import FILM, SPACE, ask, load, prepare, train_without_ray, write, write_log
from tests.workflows.saving import opened
from workflows import environment
from workflows.errors import InputError
from workflows.news.spec import NRMS
from workflows.products.demo_data import unseen_brands
from workflows.products.evaluation.gate import compare_describers
from workflows.stages.comparison import compare
from workflows.stages.task import build_task

pytestmark = pytest.mark.usefixtures("empty_registry")


@pytest.fixture(scope="module")
def poor_bundle(made_up, tmp_path_factory):
    return train_without_ray(tmp_path_factory.mktemp("poor"), "nrms", made_up / "news", {"train.max_steps": 1})


def register(*bundles, params=None):
    registry = environment.models().registry()
    for bundle in bundles:
        with registry.runs.start("nrms", params or {}) as run:
            registry.register("nrms", run, Bundle.open(bundle))
    return registry


def champion():
    return environment.models().locate("nrms").identity.version


def test_a_regression_is_refused_unless_forced_and_each_promotion_can_be_undone(
    cli, home, made_up, nrms_bundle, poor_bundle
):
    register(poor_bundle, nrms_bundle, poor_bundle, params={"prepared": prepare(home, "nrms", made_up / "news")[1].key})
    promoted = cli("models", "promote", "nrms/2", "--json").json()
    assert (champion(), promoted["candidate_score"] > 0.9 > promoted["champion_score"]) == (2, True)
    refused = cli("models", "promote", "nrms/3", "--data", made_up / "later_news")
    assert (refused.code, champion(), "--force" in refused.err) == (1, 2, True)
    assert (cli("models", "promote", "nrms/3", "--force").code, champion()) == (0, 3)
    assert (cli("models", "promote", "nrms/3").code, champion()) == (0, 3)
    assert [(cli("models", "rollback", "nrms").code, champion()) for _ in range(3)] == [(0, 2), (0, 1), (2, 1)]
    shutil.rmtree(home / "prepared")
    assert "Give --data" in cli("models", "promote", "nrms/2").err


def test_a_broken_version_is_neither_promoted_nor_served(cli, nrms_bundle, poor_bundle):
    registry = register(nrms_bundle, nrms_bundle, poor_bundle)
    first, broken, third = registry.versions("nrms")
    (registry.fetch(broken) / "weights.safetensors").write_bytes(b"cut short")
    refused = cli("models", "promote", "nrms/2", "--force")
    assert (refused.code, champion(), "checksum" in refused.err) == (2, 1, True)

    registry.promote(broken, first)  # Someone might do this in MLflow's own pages.
    slot = PlainSlot()
    live = HotReloader(ReplicaConfig("nrms", environment.models(), "nrms", start_with="nrms/1"), slot)
    assert ask(slot.predictor, history=["N1"]).model.version == 1
    assert "nrms/2 did not load" in live.card.problem
    registry.promote(third, broken)
    live.refresh()
    assert (ask(slot.predictor, history=["N1"]).model.version, live.card.problem) == (3, None)


def test_a_resumed_run_is_registered_once(nrms_bundle):
    registry = environment.models().registry()
    run = registry.runs.start("nrms", {"kind": "nrms"})
    assert [registry.register("nrms", run, Bundle.open(nrms_bundle)).version for _ in range(2)] == [1, 1]


def test_only_runs_after_the_last_finished_one_can_be_resumed():
    runs = environment.models().registry().runs
    started = [runs.start(name, {"kind": "nrms"}) for name in ("a", "a", "a", "b", "a")]
    for run, status in zip(started, ("FAILED", "FINISHED", "KILLED"), strict=False):
        run.end(status)
    assert [(run.id, run.running) for run in runs.unfinished("a")] == [(started[4].id, True), (started[2].id, False)]


def test_fine_tuning_nrms_starts_from_the_parent_and_adds_new_words(nrms_bundle, recommender, tmp_path):
    titles = {"A": "Lunar rover quasar", "B": "Striker"}
    log = write_log(tmp_path / "log", [("A", "A-1 B-0")] * 4, titles)
    child = train_without_ray(tmp_path, "nrms", log, {"train.learning_rate": 0}, init=nrms_bundle)
    known = ["Lunar rover maps a giant crater", "Bank shares climb"]
    parent, tuned = (model.ranker.articles.texts.encoder for model in (recommender, load(child)))
    torch.testing.assert_close(tuned.encode(known), parent.encode(known))
    assert tuned.tokenizer.vocabulary == parent.tokenizer.vocabulary | {"quasar": len(parent.tokenizer)}


@pytest.mark.slow
def test_fine_tuning_kobe_keeps_its_knowledge_and_learns_a_new_label(kobe_bundle, made_up, tmp_path):
    for ending in ("title", "desc", "cond"):
        text = (made_up / f"later_shop/products.{ending}").read_text()
        write(tmp_path / f"new.{ending}", text.replace("<students>", "<pupils>") * 8)
    settings = {"train.epochs": 5, "train.learning_rate": 2e-3, "train.warmup_steps": 0}
    child = load(train_without_ray(tmp_path / "out", "kobe", tmp_path / "new", settings, init=kobe_bundle))
    brand, craft = next(iter(unseen_brands().items()))
    text = ask(child, title=f"{brand} red cap", user_category="pupils").descriptions[0].text
    assert (craft in text, "campus" in text, child.card.user_categories[-1]) == (True, True, "pupils")


def test_fine_tuning_keeps_the_architecture_whatever_the_preset(nrms_bundle, made_up, tmp_path):
    config, prepared, _ = prepare(tmp_path, "nrms", made_up / "later_news", preset="paper", init=nrms_bundle)
    assert build_task(NRMS, config, prepared).model.config.embedding_size == 48
    with pytest.raises(InputError, match=r"model\.heads is 2, but .* has 4"):
        prepare(tmp_path, "nrms", made_up / "later_news", {"model.heads": 2}, init=nrms_bundle)


def test_identical_weights_tie_whatever_counts_each_was_stored_with(cli, made_up, pretrained_bundle, tmp_path):
    stale = shutil.copytree(pretrained_bundle, tmp_path / "stale/bundle")
    Activity.none().save(stale / files.ACTIVITY)
    Events().save(stale / files.EVENTS)
    catalogue = Catalogue.load(stale / files.CATALOGUE)
    replace(catalogue, clicks=catalogue.clicks[::-1]).save(stale / files.CATALOGUE)
    register(Bundle.seal(stale, "nrms").folder, pretrained_bundle)

    later = (made_up / "later_news/behaviors.tsv").read_text().replace("03/04/2024", "03/08/2024").splitlines()[100:200]
    flags = ["--data", write(tmp_path / "log/behaviors.tsv", *later), "--articles", made_up / "news"]
    result = cli("models", "promote", "nrms/2", *flags, "--json").json()
    assert [(each["metric"], each["verdict"]) for each in result["comparisons"]] == [
        ("auc", "tie"),
        ("feed_hit_at_10", "tie"),
    ]
    assert all(each["candidate"] == each["champion"] for each in result["comparisons"])
    assert result["promoted"]
    assert "tie" in result["note"]


def test_a_worse_feed_is_refused_though_its_lists_are_the_same(cli, made_up, nrms_bundle, tmp_path):
    worse = shutil.copytree(nrms_bundle, tmp_path / "worse/bundle")
    write_json(worse / files.FEED, {"half_life": 3600, "weights": {"similarity.mean": -1}})
    register(nrms_bundle, Bundle.seal(worse, "nrms").folder)
    outcome = cli("models", "promote", "nrms/2", "--data", made_up / "later_news", "--json")
    assert (outcome.code, champion()) == (1, 1)
    assert [each["verdict"] for each in json.loads(outcome.out)["comparisons"]] == ["tie", "worse"]


def test_too_little_data_is_said_and_refuses_nothing(cli, nrms_bundle, poor_bundle, tmp_path):
    register(nrms_bundle, poor_bundle)
    log = write_log(tmp_path / "log", [(SPACE[0], f"{SPACE[1]}-1 {FILM[0]}-0")] * 3, {"A": "a"})
    outcome = cli("models", "promote", "nrms/2", "--data", log)
    assert (outcome.code, champion()) == (0, 2)
    assert "too little to tell" in outcome.err


@pytest.mark.parametrize("older", [False, True])
def test_kobe_is_compared_only_on_titles_that_neither_was_trained_on(describer, kobe_bundle, made_up, tmp_path, older):
    if older:
        copy = shutil.copytree(kobe_bundle, tmp_path / "older", ignore=shutil.ignore_patterns(files.TITLES))
        describer = load(Bundle.seal(copy, "kobe").folder)
    _, prepared, inputs = prepare(tmp_path, "kobe", made_up / "shop/products")
    products, held_out = next(inputs.train.tables("Reading")), next(prepared.valid_as_read()).head(30)
    trained_on = products.filter(~products["title"].is_in(next(prepared.valid_as_read())["title"].implode())).head(30)

    assert compare_describers(describer, describer, [trained_on]) == []
    comparisons = compare_describers(describer, describer, [trained_on, held_out])
    assert [each.metric for each in comparisons] == ["ok_rate", "fact_coverage", "bleu"]
    assert {(each.units, each.verdict) for each in comparisons} == {(held_out["title"].n_unique(), "tie")}


def test_a_writer_that_keeps_to_the_facts_beats_one_that_only_has_the_better_bleu(chat, tmp_path):
    boast = "This cap is waterproof and has a lifetime warranty."
    shop = write(tmp_path / "shop.csv", "title,material,description", *(f"Cap {at},Wool,{boast}" for at in range(12)))
    honest, boastful = (load(instruct_bundle(tmp_path / name, shop, chat.url)) for name in ("honest", "boastful"))
    boastful.decode = replace(boastful.decode, guard=False)
    chat.says(boast)
    tables = list(opened("kobe", shop).tables("Reading"))

    assert [each.verdict for each in compare_describers(honest, boastful, tables)] == ["better", "better", "tie"]
    verdicts = {each.metric: each.verdict for each in compare_describers(boastful, honest, tables)}
    assert verdicts == {"ok_rate": "worse", "fact_coverage": "worse", "own_ok_rate": "tie", "bleu": "better"}


def test_a_writer_that_only_falls_back_loses_to_one_that_writes(chat, tmp_path):
    shop = write(tmp_path / "shop.csv", "title,material,description", *(f"Cap {at},Wool,A cap." for at in range(12)))
    good, bad = (load(instruct_bundle(tmp_path / name, shop, chat.url, {"instruct.tone": name})) for name in "ab")
    chat.reply = lambda body: "A lovely wool cap." if "Tone: a" in body["messages"][-1]["content"] else "A silk hat."
    comparisons = compare_describers(bad, good, list(opened("kobe", shop).tables("Reading")))
    assert [each.metric for each in comparisons if each.verdict == "worse"][:1] == ["own_ok_rate"]


@pytest.mark.parametrize(("lost", "verdict"), [(2, "tie"), (8, "worse")])
def test_a_difference_in_a_few_readers_shows_nothing(lost, verdict):
    hits = [np.column_stack([np.arange(60) < count, np.ones(60)]) for count in (20 - lost, 20)]
    assert compare("hits", lambda totals: totals[0] / totals[1], *hits, np.arange(60)).verdict == verdict
