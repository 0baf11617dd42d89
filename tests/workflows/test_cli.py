"""Tests the commands that do not start Ray."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from tests.support import ROOT, ask, train_without_ray, write, write_log
from workflows.news.demo_data import headlines
from workflows.products.evaluation.descriptions import _with_other_titles

pytestmark = pytest.mark.usefixtures("empty_registry")

TITLES = {article.id: article.title for article in headlines()}


def test_help_imports_nothing_heavy():
    code = "import sys, workflows.cli; print({'torch', 'ray', 'mlflow', 'polars', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_evaluate_equals_an_independent_computation_from_predicts_file(cli, nrms_bundle, made_up, tmp_path):
    log, unlabelled = made_up / "later_news", tmp_path / "unlabelled"
    shutil.copytree(log, unlabelled)
    lines = (log / "behaviors.tsv").read_text().splitlines()
    write(unlabelled / "behaviors.tsv", *(re.sub(r"-[01]\b", "", line) for line in lines))
    assert cli("predict", nrms_bundle, "--data", unlabelled, "--output", tmp_path / "out.txt").code == 0
    scores = []
    for line, predicted in zip(lines, (tmp_path / "out.txt").read_text().splitlines(), strict=True):
        name, ranks = predicted.split(" ")
        assert name == line.split("\t")[0]
        labels, inverse = (
            np.array([int(shown[-1]) for shown in line.split("\t")[4].split()]),
            1 / np.array(json.loads(ranks)),
        )
        ndcgs = [ndcg_score([labels], [inverse], k=k) for k in (5, 10)]
        scores.append([roc_auc_score(labels, inverse), inverse[labels == 1].mean(), *ndcgs])
    metrics = cli("evaluate", nrms_bundle, "--data", log, "--json").json()["metrics"]
    assert [metrics[name] for name in ("auc", "mrr", "ndcg_at_5", "ndcg_at_10")] == pytest.approx(np.mean(scores, 0))


def test_each_evaluation_reads_its_own_file_and_headlines(cli, nrms_bundle, tmp_path):
    def auc(first, second):
        log = write_log(tmp_path, [("N1", "N2-1 N3-0")], {"N1": "Lunar rover maps a crater", "N2": first, "N3": second})
        return cli("evaluate", nrms_bundle, "--data", log, "--json").json()["metrics"]["auc"]

    space, football = "Mars orbiter detects an icy comet", "Striker shines in the cup final"
    assert (auc(space, football), auc(football, space)) == (1, 0)


def test_ties_do_not_favour_the_clicks_that_a_log_lists_first(cli, nrms_bundle, tmp_path):
    titles = {f"X{number}": "One headline" for number in range(400)}
    log = write_log(tmp_path, [("N1", f"X{at}-1 X{at + 200}-0") for at in range(200)], titles)
    outcome = cli("evaluate", nrms_bundle, "--data", log, "--json")
    assert outcome.json()["metrics"]["auc"] == pytest.approx(0.5, abs=0.07)
    assert "no better than chance" in outcome.err


def test_unknown_candidates_are_ranked_last(cli, nrms_bundle, tmp_path):
    log = write_log(tmp_path, [("gone N1", "what N2"), ("", "what")], TITLES)
    cli("predict", nrms_bundle, "--data", log, "--output", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "1 [2,1]\n2 [1]\n"


def test_kobe_predicts_in_order_without_references(cli, kobe_bundle, describer, made_up, tmp_path):
    titles = (made_up / "later_shop/products.title").read_text().splitlines()[:9]
    cli("predict", kobe_bundle, "--data", write(tmp_path / "new.title", *titles), "--output", tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    answers = [ask(describer, title=title).model_dump() for title in titles]
    assert [row["title"] for row in rows] == titles
    assert [(row["description"], row["facts"]) for row in rows] == [
        (a["descriptions"][0]["text"], a["facts"]) for a in answers
    ]


def test_kobe_is_scored_beside_its_shuffled_outputs(cli, kobe_bundle, made_up):
    report = cli("evaluate", kobe_bundle, "--data", made_up / "later_shop", "--json").json()
    assert report["metrics"]["bleu"] > 90  # The references' chance rewordings allow 92.6 at best.
    assert report["baselines"]["shuffled_outputs"]["bleu"] < 50
    assert report["warnings"] == []


def test_int8_keeps_the_score(cli, kobe_bundle, made_up):
    command = ["evaluate", kobe_bundle, "--data", made_up / "later_shop", "--json"]
    exact, rounded = (cli(*command, *flags).json()["metrics"]["bleu"] for flags in ([], ["--int8"]))
    assert rounded > max(90, exact - 2)


@pytest.mark.slow
def test_recommend_and_describe_import_no_ray(nrms_bundle, kobe_bundle):
    for command in (["recommend", nrms_bundle], ["describe", kobe_bundle, "cap"]):
        program = [sys.executable, "-X", "importtime", "-m", "workflows", *command]
        imports = subprocess.run(program, cwd=ROOT, text=True, capture_output=True, check=True).stderr
        assert {"torch", "ray"} & set(imports.split()) == {"torch"}


def test_text_that_ignores_the_title_gets_a_warning(cli, tmp_path):
    raw = write(tmp_path / "raw", *(f"cap {number}\tA very fine cap indeed." for number in range(100)))
    assert "no better than chance" in cli("evaluate", train_without_ray(tmp_path, "kobe", raw), "--data", raw).err


def test_shuffling_never_leaves_an_output_with_its_own_title():
    titles = np.array(list("aaabbcdddde"))
    partners = _with_other_titles(titles.tolist())
    assert sorted(partners) == list(range(len(titles)))
    assert (titles[partners] != titles).all()


def test_recommend_and_describe_print_the_routes_bodies(cli, nrms_bundle, kobe_bundle, recommender, describer):
    body = cli("recommend", nrms_bundle, "--history", "N1, N2", "-n", 3, "--json").json()
    assert body["items"] == ask(recommender, history=["N1", "N2"], n=3).model_dump()["items"]
    assert body["items"][0]["title"] in cli("recommend", nrms_bundle, "--history", "N1,N2").out
    expected = ask(describer, title="[red] cap", aspect="texture").descriptions[0].text
    assert cli("describe", kobe_bundle, "[red] cap", "--aspect", "texture").out == f"{expected}\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nrms --data missing", "missing does not exist"),
        ("train nrms --data {news} --set train.epoch=1", "Did you mean train.epochs?"),
        ("train nrms --data {news} --preset papr", "Did you mean paper?"),
        ("train nrms --data {news} --name a/b", "--name 'a/b' will not do"),
        ("train nrms --data {news} --config missing.yaml", "missing.yaml does not exist"),
        ("train nrms --data {news} --knowledge dump", "takes no knowledge"),
        ("train kobe --data {shop} --knowledge missing", "missing does not exist"),
        ("train kobe --data {shop} --test new.title", "line 1: the product has no description"),
        ("evaluate nrms --data {news}", "There is no model nrms@champion"),
        ("evaluate {kobe} --data new.title", "`copydesk predict` does not"),
        ("predict {nrms} --data {news} --output out.csv", "ends in .txt"),
        ("predict {kobe} --data bad.txt --output out.jsonl", "bad.txt, line 2"),
        ("recommend {kobe}", "is a kobe model"),
        ("describe {kobe} cap --aspect smell", "Use one of"),
        ("describe {kobe} cap -n 99", "n: Input should be less than or equal to 10"),
        ("serve --nrms {nrms} --int8", "--int8 is for a KOBE model"),
        ("describe {kobe}", "give a title, attributes or both"),
        ("describe {kobe} --attribute red", "Write KEY=VALUE"),
        ("check kobe new.title --column titel=x", "Did you mean title?"),
        ("check kobe new.title --encoding klingon", "--encoding klingon is unknown"),
        ("check nrms {news} --timezone Mars", "--timezone Mars is unknown"),
        ("init kobe {shop} --output new.title", "already exists"),
        ("serve", "No model is registered"),
        ("serve --nrms {kobe}", "is a kobe model"),
    ],
)
def test_bad_input_gets_one_message_exit_2_and_no_output(
    cli, made_up, nrms_bundle, kobe_bundle, tmp_path, monkeypatch, command, message
):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "new.title", "cap")
    write(tmp_path / "bad.txt", "cap\tx", "a\tb\tc", "hat\ty")
    words = command.format(news=made_up / "news", shop=made_up / "shop", nrms=nrms_bundle, kobe=kobe_bundle).split()
    outcome = cli(*words)
    assert (outcome.code, outcome.out, outcome.err.count("Error:")) == (2, "", 1)
    assert message in outcome.err
    assert {path.name for path in tmp_path.iterdir()} <= {"home", "new.title", "bad.txt"}
