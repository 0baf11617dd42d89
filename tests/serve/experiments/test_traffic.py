"""Tests the figures of the Results page."""

import time

import pytest
from playwright.sync_api import expect

from serve.db import tables
from serve.experiments import traffic
from tests.serve.experiments.test_experiments import BASELINES, follow
from tests.serve.http.conftest import in_a_thread
from tests.support import app_of, fits_a_phone


@pytest.fixture
def clock():
    return time.time


@pytest.fixture
def site(cli, start):
    """Has 60 readers who each saw one story twice, yesterday and today. Every other one clicked it today."""
    replica = start()
    replica.publish("story", "A story", published_at=time.time() - 48 * 3600)
    for number in range(60):
        replica.recommend(user=f"u{number}", pin=["story"], n=1)
    with replica.database.transaction() as connection:
        connection.execute(tables.impressions.update().values(time=tables.impressions.c.time - 86_400))
    cli("experiment", "start", "one", *BASELINES, "--json").json()
    follow(replica).recommend(user="editor", log=False)
    for number in range(60):
        answer = replica.recommend(user=f"u{number}", pin=["story"], n=1, placement="<b>home")
        if number % 2:
            replica.click(f"u{number}", "story", impression_id=answer["impression_id"])
    return replica


@pytest.mark.usefixtures("either_database")
def test_the_log_is_summed_up_by_each_grouping(site, monkeypatch):
    results = site.get("/v1/results").json()
    assert [(day["impressions"], day["click_rate"]) for day in results["days"]] == [(60, 0), (60, 0.5)]
    assert [day["interval"] for day in results["days"]] == [None, pytest.approx([0.372, 0.628], abs=1e-3)]
    assert {each["name"]: each["clicks"] for each in results["placements"]} == {"": 0, "<b>home": 30}
    assert {each["name"] for each in results["arms"]} == {"one: old", "one: read"}
    assert {each["name"] for each in results["versions"]} == {"test/1", "newest", "most-read"}
    assert results["median_age_hours"] == pytest.approx(36, abs=0.1)
    assert results["coverage"] == 1 / site.get("/v1/models").json()["models"][0]["articles"]
    assert site.get("/v1/results?days=1").json()["days"] == results["days"][1:]

    monkeypatch.setattr(traffic, "MOST_IMPRESSIONS", 60)
    sample = site.get("/v1/results?days=3").json()
    assert (sample["sampled"], 25 < sum(day["impressions"] for day in sample["days"]) < 95) == (0.5, True)


def test_the_page_shows_the_experiment_and_a_chart(page, site):
    with in_a_thread(app_of(newsroom=site.newsroom)) as url:
        page.goto(f"{url}/#results")
        expect(page.locator("#experiment")).to_contain_text("No winner")
        expect(page.get_by_role("img", name="Click rate by day").locator("circle")).to_have_count(2)
        expect(page.get_by_role("row", name="<b>home")).to_contain_text("0.372 to 0.628")
        assert fits_a_phone(page)
        page.get_by_label("Period").select_option("1")
        expect(page.get_by_role("img", name="Click rate by day").locator("circle")).to_have_count(1)
