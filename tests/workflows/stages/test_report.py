"""Tests a run's report in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from modeling.kobe.metrics import Scorer, bleu_of
from tests.support import evaluate, fits_a_phone, write
from tests.workflows.saving import opened
from workflows.commands.specs import SPECS
from workflows.stages.report.page import RunSummary, render
from workflows.stages.report.verdict import verdict
from workflows.stages.scores import Evaluation, interval

TITLE = "纯棉圆领短袖 <script>alert(1)</script>"
CURVE = [{"train_loss": 2.0, "loss": 2.5}, {"train_loss": 1.0, "loss": 2.25}]
LOSSES = {1: 3.0, 9: 0.5, 5: 1.5}


def show(page, folder, kind, evaluation, kept_epoch=2):
    evaluations = {"final": evaluation, "test": evaluation}
    summary = RunSummary(
        model="a/1",
        kind=kind,
        main_metric=SPECS[kind].main_metric,
        row_name=SPECS[kind].row_name,
        preset="tiny",
        run_id="id",
        settings={"<b>": "<i>"},
        curve=CURVE,
        losses=LOSSES,
        kept_epoch=kept_epoch,
        evaluations=evaluations,
        warnings=["<u>Careful"],
    )
    page.goto(write(folder / "report.html", render(summary)).as_uri())
    charts = 7 if evaluation.feed else 5
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True] * charts
    assert page.locator("script, link, i, u").count() == 0
    expect(page.locator(".verdict")).to_contain_text("95% confidence")
    expect(page.get_by_text("This table scrolls").first).to_be_hidden()
    assert fits_a_phone(page)
    expect(page.get_by_text("This table scrolls").first).to_be_visible()
    return page.locator("section").first


def test_nrms_has_intervals_baselines_slices_and_examples(page, tmp_path, recommender, made_up):
    evaluation = evaluate(recommender, opened("nrms", made_up / "later_news"))
    scores = show(page, tmp_path, "nrms", evaluation, kept_epoch=0)
    low, high = evaluation.intervals["random"]["auc"]
    expect(scores.get_by_role("row", name="AUC").first).to_contain_text(f"{low:.3f} to {high:.3f}")
    headlines = [f"{evaluation.feed['metrics']['hit_at_10']:.1%}", f"{evaluation.metrics['auc']:.3f}"]
    expect(scores.locator(".headline")).to_contain_text(headlines)
    expect(page.locator("dd.feed").first).to_contain_text(evaluation.feed["samples"][0]["feed"][0])
    expect(scores.get_by_role("rowheader", name="Cold readers")).to_be_visible()
    expect(page.locator("dd.ranked_first").first).to_contain_text(evaluation.samples[0]["ranked_first"][0])
    expect(page.locator("header")).to_contain_text("starting weights")
    expect(scores.get_by_role("rowheader", name="AUC").first).to_contain_text("Chance gives 0.5. Higher is better.")


def test_kobe_has_them_too_and_marks_chinese_as_chinese(page, tmp_path, describer, made_up):
    evaluation = evaluate(describer, opened("kobe", made_up / "later_shop"))
    evaluation.samples[0]["title"] = TITLE
    scores = show(page, tmp_path, "kobe", evaluation)
    expect(page.locator("[lang=zh-Hans]")).to_have_text(TITLE)
    expect(page.locator("dd.facts").first).to_contain_text("A brand of goods")
    expect(page.locator("dd.claims").first).to_contain_text("from title")
    expect(scores.get_by_role("rowheader", name="Aspect texture")).to_be_visible()
    assert sum(each["products"] for name, each in evaluation.slices.items() if name.startswith("aspect")) == 60
    low, high = evaluation.intervals["shuffled_outputs"]["bleu"]
    assert low < evaluation.baselines["shuffled_outputs"]["bleu"] < high
    expect(scores.get_by_role("row", name="BLEU").first).to_contain_text(f"{low:.2f} to {high:.2f}")
    assert evaluation.intervals["title"]["repetition_rate"] == [0, 0]
    expect(scores.get_by_role("row", name="Repetition rate").first.get_by_role("cell").last).to_have_text("0.0%")


@pytest.mark.parametrize(
    ("own", "lead", "ending"),
    [
        (0.45, [0.02, 0.08], "5.0 points better than a most-read list (40.0%), and 2.0 to 8.0 points with"),
        (0.35, [-0.08, -0.02], "5.0 points worse than a most-read list (40.0%), and 2.0 to 8.0 points with"),
        (0.41, [-0.02, 0.04], "cannot be told apart from a most-read list (40.0%): its lead is -2.0 to +4.0 points"),
    ],
)
def test_the_verdict_sets_the_feed_beside_the_best_list_that_needs_no_model(own, lead, ending):
    rates = {"newest": 0.1, "most_read": 0.4, "without_history": 0.9}
    baselines = {name: {"hit_at_10": rate} for name, rate in rates.items()}
    feed = {"metrics": {"hit_at_10": own}, "baselines": baselines, "lead": {"most_read": lead}}
    assert ending in verdict(Evaluation({}, {}, {}, [], feed=feed))


@pytest.mark.parametrize(
    ("references", "texts"),
    [
        (["a red cap for the rain", "a warm and soft coat"], ["a red cap for you", ""]),
        (["纯棉面料，柔软透气", "简约圆领设计"], ["纯棉面料，亲肤", "圆领设计，简约大方"]),
    ],
)
def test_the_rows_counts_add_up_to_sacrebleus_score(references, texts):
    scorer = Scorer(references)
    assert bleu_of(scorer.bleu_counts(texts).sum(0)) == pytest.approx(scorer.bleu(texts))


def test_an_interval_is_the_textbooks_and_copies_of_a_title_do_not_narrow_it():
    counts, titles = np.column_stack([np.arange(400) % 2, np.ones(400)]), np.arange(400)
    expected = pytest.approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.006)
    assert interval(lambda sums: sums[0] / sums[1], counts, titles) == expected
    assert interval(lambda sums: sums[0] / sums[1], np.tile(counts, (9, 1)), np.tile(titles, 9)) == expected


def test_the_verdict_on_a_language_model_sends_the_reader_to_its_texts():
    said = verdict(Evaluation({"ok_rate": 0.75}, {"plain_facts": {"ok_rate": 1.0}}, {"products": 12}, []))
    assert said.startswith("75% of its 12 texts pass the verifier. So do 100% of plain lists")
