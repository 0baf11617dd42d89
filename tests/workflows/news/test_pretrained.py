import random
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from modeling.errors import PretrainedError
from modeling.manifest import write_json
from modeling.nrms.pretrained import PretrainedEncoder, copy_encoder
from modeling.nrms.ranker import Ranker
from tests.encoders import reference_vectors, small_pretrained
from tests.modeling.toys import scores_of
from tests.support import CPU, FILM, SPACE, ask, evaluate, load, needs_model, prepare, train_without_ray, write
from tests.workflows.saving import opened
from workflows import environment
from workflows.commands.request import TrainRequest
from workflows.commands.setup import Setup
from workflows.commands.train import with_its_own_choices
from workflows.errors import InputError
from workflows.news.language import ENGLISH, MULTILINGUAL, encoder_for
from workflows.news.spec import NRMS
from workflows.stages.task import build_task

TEXTS = ["Lunar rover maps a giant crater", "Striker", "Bank shares climb after weak earnings and a merger bid"]


def train(folder, data, encoder, settings=None, init=None):
    settings = small_pretrained(encoder) | {"feed.enabled": False} | (settings or {})
    return train_without_ray(folder, "nrms", data, settings, init=init, preset="pretrained")


def test_before_training_the_score_is_plain_similarity(tmp_path, made_up, encoder):
    config, prepared, _ = prepare(tmp_path, "nrms", made_up / "news", small_pretrained(encoder), preset="pretrained")
    task, rows = build_task(NRMS, config, prepared), prepared.valid.read([0]).take(np.arange(20))
    history, shown = rows.lists["history"], rows.lists["candidates"]
    ranker = Ranker(task.model.eval(), task.encoder, task.valid_snapshot)
    scores = scores_of(ranker, history, shown, rows.numbers["time"])
    vectors = reference_vectors(encoder, task.valid_snapshot.catalogue.titles)
    for at in np.flatnonzero(history.lengths):
        mean = vectors[history[at]].mean(0)
        assert scores[at] / 4 == pytest.approx(vectors[shown[at]] @ mean / np.linalg.norm(mean), abs=1e-3)


def test_training_adds_to_similarity(pretrained_bundle, made_up):
    report = evaluate(load(pretrained_bundle), opened("nrms", made_up / "later_news"))
    assert report.metrics["auc"] > report.baselines["encoder_similarity"]["auc"] > 0.7
    assert report.details["auc_lead"]["encoder_similarity"][0] > 0


def test_the_bundle_needs_nothing_else(tmp_path, made_up, encoder):
    source = shutil.copytree(encoder, tmp_path / "source")
    bundle = shutil.move(train(tmp_path / "run", made_up / "later_news", source), tmp_path / "bundle")
    for folder in (source, tmp_path / "run"):
        shutil.rmtree(folder)
    unseen = [{"id": "film", "title": "Horror comedy"}, {"id": "space", "title": "Lunar space probe detects comet"}]
    assert ask(load(bundle), history=SPACE[:9], candidates=unseen).items[0].id == "space"
    child = train_without_ray(tmp_path / "child", "nrms", made_up / "news", {"train.epochs": 1}, init=bundle)
    assert ask(load(child), history=FILM[:9], candidates=unseen).items[0].id == "film"


@pytest.mark.slow
def test_a_tuned_encoder_is_stored_with_its_own_vectors(tmp_path, made_up, encoder):
    settings = {"model.tune_encoder": True, "model.encoder_rate": 1e-2, "model.category": False}
    bundle = train(tmp_path, made_up / "news", encoder, settings)
    model = load(bundle)
    titles, stored = model.ranker.catalogue.titles[:5], model.ranker.articles.vectors(np.arange(5))
    assert stored == pytest.approx(model.ranker.articles.texts.encoder.encode(titles), abs=1e-3)
    assert stored != pytest.approx(reference_vectors(encoder, titles), abs=1e-2)
    assert not any(name.startswith("news") for name in load_file(bundle / "weights.safetensors"))
    assert evaluate(model, opened("nrms", made_up / "later_news")).metrics["auc"] > 0.95


@pytest.mark.parametrize("signal", ["abstract", "category", "recency", "age", "exposure", "click_rate"])
@pytest.mark.slow
def test_each_signal_learns_what_only_it_can_see(tmp_path, encoder, signal):
    planted_log(tmp_path / "log", signal)
    off = {f"model.{name}": False for name in ("category", "recency", "age", "exposure", "click_rate")}
    off |= {"model.signal_rate": 0.1, "train.batch_size": 32, "train.keep_start": False}
    scores = []
    for on in (False, True):
        bundle = train(tmp_path / str(on), tmp_path / "log", encoder, off | {f"model.{signal}": on})
        report = evaluate(load(bundle), opened("nrms", tmp_path / "log"))
        scores.append(report.details.get("with_live_clicks", report.metrics)["auc"])
    assert scores[0] < 0.62 and scores[1] > 0.8


def planted_log(folder, signal):
    """Writes a click log in which only the given signal predicts the clicks.

    Each hour has its own articles. Titles tell nothing, except that for `recency` they tell the two sides apart.
    """
    chance, words, articles, lines = random.Random(0), ("lunar rover", "bank shares"), [], []
    for hour in range(30):
        start, kinds = 1_700_002_800 + 7200 * hour, ("read", "offered")
        name = {(kind, side): f"{chance.getrandbits(40)}" for kind in kinds for side in (0, 1)}
        for (_, side), article in name.items():
            shown = {"title": words[side * (signal == "recency")], "category": side * (signal == "category")}
            published = start - 86_400 * side * (signal == "age")
            articles.append(f"{article},{shown['title']},{shown['category']},{words[side]},{published}")
        for minute in range(0, 120, 6):
            side = chance.randrange(2) if signal in ("abstract", "category", "recency") else 0
            history = [name["read", 1 - side]] * (signal == "recency") + [name["read", side]]
            other = name["offered", 1 - side]
            if signal == "exposure":  # The article that is not clicked has never been shown before.
                articles.append(f"{(other := f'{other}x{minute}')},{words[0]},0,,{start}")
            shown = f"{name['offered', side]}-1 {other}-0"
            lines.append(f"{len(lines)}\tU{len(lines)}\t{start + 60 * minute}\t{' '.join(history)}\t{shown}")
    write(folder / "news.csv", "id,title,category,abstract,published_at", *articles)
    write(folder / "behaviors.tsv", *lines)


def test_changing_the_future_or_the_labels_changes_no_prediction(cli, tmp_path, encoder):
    planted_log(tmp_path / "log", "exposure")
    bundle = train(tmp_path, tmp_path / "log", encoder, {"train.keep_start": False})
    lines = (tmp_path / "log/behaviors.tsv").read_text().splitlines()

    def predicted(lines):
        write(tmp_path / "log/behaviors.tsv", *lines)
        assert cli("predict", bundle, "--data", tmp_path / "log", "--output", tmp_path / "out.txt").code == 0
        return sorted((tmp_path / "out.txt").read_text().splitlines(), key=lambda line: int(line.split()[0]))

    whole, unlabelled = predicted(lines), [line.replace("-1", "").replace("-0", "") for line in lines]
    assert predicted(unlabelled) == predicted(lines[::-1]) == whole
    other_future = [line.rpartition("\t")[0] + "\t" + lines[299].rpartition("\t")[2] for line in lines[300:]]
    assert predicted(lines[:300] + other_future)[:300] == predicted(lines[:300]) == whole[:300]
    write(tmp_path / "log/behaviors.tsv", *lines)
    auc = cli("evaluate", bundle, "--data", tmp_path / "log", "--json").json()["metrics"]["auc"]
    assert auc == pytest.approx(np.mean([line.endswith("[1,2]") for line in whole]))
    assert auc > 0.8


def test_a_log_of_clicks_alone_teaches_nothing_about_exposure(tmp_path, encoder):
    write(tmp_path / "log/articles.csv", "id,title", *(f"{name},Striker" for name in "abcdef"))
    clicks = (f"u{at},{'abcdef'[at % 6]},{1_700_000_000 + at}" for at in range(40))
    write(tmp_path / "log/events.csv", "user,item,time", *clicks)
    config = prepare(tmp_path, "nrms", tmp_path / "log", small_pretrained(encoder), preset="pretrained")[0]
    assert (config.model.exposure, config.model.click_rate) == (False, True)


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["Why the Fed waits", "Snow hits Ohio", "Stocks fall"], ENGLISH),
        (["Derfor venter banken at sænke renten", "To biler i uheld"], MULTILINGUAL),
        (["股市上涨", "NBA 决赛"], MULTILINGUAL),
    ],
)
def test_the_encoder_suits_the_language(titles, expected):
    assert encoder_for(titles) == expected


def test_the_default_is_pretrained_unless_its_encoder_is_out_of_reach(made_up, encoder, monkeypatch, capsys):
    log = opened("nrms", made_up / "news")
    for name, preset in ((str(encoder), "pretrained"), ("nobody/nothing", "paper")):
        monkeypatch.setattr("workflows.news.spec.encoder_for", lambda _, name=name: name)
        assert NRMS.usable_preset(log, [], has_gpus=False) == preset
    assert "Cannot download nobody/nothing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lacking", "said"),
    [
        ("model.safetensors", "Cannot load the encoder"),
        ("tokenizer*", "Cannot load the tokenizer"),
        ("*", "Cannot load"),
    ],
)
def test_a_folder_that_is_no_encoder_is_refused(tmp_path, encoder, lacking, said):
    source = shutil.copytree(encoder, tmp_path / "source", ignore=shutil.ignore_patterns(lacking))
    with pytest.raises(PretrainedError, match=said):
        copy_encoder(str(source), tmp_path / "copy")


def test_settings_that_cannot_go_together_are_refused(tmp_path, made_up, encoder, nrms_bundle):
    with pytest.raises(PretrainedError, match="does not exist"):
        train(tmp_path, made_up / "news", tmp_path / "missing")
    with pytest.raises(InputError, match=r"takes no data\.word_vectors"):
        train(tmp_path, made_up / "news", encoder, {"data.word_vectors": "glove.txt"})
    with pytest.raises(InputError, match=r"model\.encoder is .* has None"):
        prepare(tmp_path, "nrms", made_up / "news", {"model.encoder": str(encoder)}, init=nrms_bundle)


def test_an_encoder_is_pooled_as_it_was_trained_and_takes_texts_of_any_length(tmp_path, encoder):
    source = shutil.copytree(encoder, tmp_path / "source")
    (source / "1_Pooling").mkdir()
    vectors = []
    for first_token in (False, True):
        write_json(source / "1_Pooling/config.json", {"pooling_mode_cls_token": first_token})
        copy_encoder(str(source), tmp_path / str(first_token))
        vectors.append(PretrainedEncoder(tmp_path / str(first_token), 999, CPU).encode([*TEXTS, "", "rover " * 999]))
    assert vectors[0][:3] == pytest.approx(reference_vectors(encoder, TEXTS), abs=1e-3)
    assert vectors[1] != pytest.approx(vectors[0], abs=1e-2)


@needs_model(ENGLISH)
def test_the_real_english_encoder_matches_transformers_and_knows_meaning(tmp_path):
    copy_encoder(ENGLISH, tmp_path)
    vectors = PretrainedEncoder(tmp_path, 48, CPU).encode([*TEXTS, "Spacecraft explores the Moon"])
    torch.testing.assert_close(vectors[:3], reference_vectors(ENGLISH, TEXTS), atol=1e-3, rtol=0)
    assert (vectors[:3] @ vectors[3]).argmax() == 0


def test_a_large_log_gets_fewer_epochs_unless_they_are_set_or_a_run_began_with_more(
    made_up, encoder, tmp_path, monkeypatch, empty_registry
):
    monkeypatch.setattr("workflows.news.prepare._ROWS_WITHOUT_GPU", 700)
    settings = small_pretrained(encoder) | {"train.epochs": 3}
    assert prepare(tmp_path, "nrms", made_up / "later_news", settings, preset="pretrained")[0].train.epochs == 3
    del settings["train.epochs"]
    config, prepared, _ = prepare(tmp_path, "nrms", made_up / "later_news", settings, preset="pretrained")
    assert config.train.epochs == 2

    registry = environment.models().registry()
    registry.runs.start("nrms", {"train.epochs": "4"})
    setup = Setup(TrainRequest("nrms", "nrms", ""), registry, None, None, None, "pretrained", config, prepared, [])
    assert with_its_own_choices(setup, *registry.runs.unfinished("nrms")).config.train.epochs == 4


def test_products_titles_count_as_english_too():
    assert encoder_for(["Shampoo for Dry Hair 8 oz", "Nail Polish Red", "Eau de Toilette by Acme"]) == ENGLISH
    assert encoder_for(["Ny bro åbner for trafik", "Færre søger ind", "Stor dag for Aarhus"]) == MULTILINGUAL


def test_a_good_share_of_other_languages_needs_the_multilingual_encoder():
    english = ["Council votes on the new budget", "Storm closes the harbour bridge", "Rovers win the cup final"]
    assert encoder_for(english * 3) == ENGLISH
    assert (
        encoder_for([*english * 2, "市议会通过新的预算案", "Der Sturm legt den Hafen lahm", "暴风雨导致大桥关闭"])
        == MULTILINGUAL
    )
