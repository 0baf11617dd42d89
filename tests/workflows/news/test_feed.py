"""Trains, replays and scores the feed on made-up sites."""

import json
import random
from datetime import UTC, datetime

import pytest

from modeling.nrms.stored import load_feed
from tests.encoders import small_pretrained
from tests.serve.replicas import Replica
from tests.sites import HOUR, write_site, write_table
from tests.support import evaluate, load, train_without_ray, write
from tests.workflows.saving import opened


def train(folder, encoder):
    settings = small_pretrained(encoder) | {"train.epochs": 1, "feed.examples": 600}
    return train_without_ray(folder, "nrms", folder / "earlier", settings, preset="pretrained")


@pytest.fixture(scope="module")
def site(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("site")
    articles, events = write_site(folder)
    return folder, train(folder, encoder), articles, events


@pytest.fixture
def feeds(cli, tmp_path):
    def predict(bundle, data, *flags):
        cli("predict", bundle, "--data", data, "--feed", *flags, "--output", tmp_path / "feeds.jsonl", "--json").json()
        return list(map(json.loads, (tmp_path / "feeds.jsonl").read_text().splitlines()))

    return predict


@pytest.mark.slow
def test_the_feed_beats_most_read_on_news_and_in_a_shop_with_no_settings(site, encoder, tmp_path):
    write_site(tmp_path, life_s=14 * 24 * HOUR)
    half_lives = []
    for folder, bundle in (site[:2], (tmp_path, train(tmp_path, encoder))):
        feed = evaluate(load(bundle), opened("nrms", folder / "later")).feed
        assert all(low > 0 for name, (low, _) in feed["lead"].items() if name != "without_history"), feed["lead"]
        assert feed["history_adds"]["hit_at_10"] > 0
        half_lives.append(load_feed(bundle).model.half_life / HOUR)
    assert half_lives[0] <= 12
    assert half_lives[1] >= 96


def test_evaluate_equals_a_count_from_predicts_file_and_a_plain_most_read_list(cli, site, feeds):
    folder, bundle, _, events = site
    later = events[len(events) * 3 // 4 :]
    lines = feeds(bundle, folder / "later")
    assert [(line["user"], line["time"]) for line in lines] == [(each["user"], each["time"]) for each in later]
    assert {(*line, len(line["items"])) for line in lines} == {("user", "time", "items", 10)}

    feed = cli("evaluate", bundle, "--data", folder / "later", "--json").json()["feed"]
    hits = [each["item"] in line["items"] for each, line in zip(later, lines, strict=True)]
    assert feed["metrics"]["hit_at_10"] == pytest.approx(sum(hits) / len(hits))

    def most_read_holds(click):
        counts = {}
        for each in (each for each in events if each["time"] < click["time"]):
            worth = 2 ** ((each["time"] - click["time"]) / HOUR / feed["most_read_half_life_hours"])
            counts[each["item"]] = counts.get(each["item"], 0) + worth
        read = {each["item"] for each in later if each["user"] == click["user"] and each["time"] < click["time"]}
        return click["item"] in sorted(counts.keys() - read, key=counts.get)[-10:]

    assert feed["baselines"]["most_read"]["hit_at_10"] == pytest.approx(sum(map(most_read_holds, later)) / len(later))


@pytest.mark.parametrize("which", ["two stages", "one stage"])
def test_changing_a_row_or_any_later_one_changes_no_feed_up_to_its_own(site, one_stage_bundle, feeds, tmp_path, which):
    _, bundle, articles, events = site
    bundle = bundle if which == "two stages" else one_stage_bundle
    chance, ids = random.Random(0), [each["id"] for each in articles]
    write_table(tmp_path / "log/articles.csv", articles)

    def row(number, time):
        user, shown = events[number]["user"], chance.sample(ids[200:], 4)
        return [
            {"impression": number, "user": user, "time": time, "item": each, "clicked": int(each == shown[0])}
            for each in shown
        ]

    def replayed(rows):
        write_table(tmp_path / "log/events.csv", [line for lines in rows for line in lines])
        return feeds(bundle, tmp_path / "log")

    times = [events[-1]["time"] + 400 * (number // 3) for number in range(60)]  # Three rows share each time.
    rows = [row(number, time) for number, time in enumerate(times)]
    before = replayed(rows)
    after = replayed(rows[:30] + [row(number, times[number]) for number in range(30, 50)])
    assert after[:33] == before[:33]
    assert after[33:] != before[33:50]
    assert [line["impression"] for line in before] == list(map(str, range(60)))


def test_a_replay_gives_the_feeds_that_a_server_gives(cli, site, feeds, tmp_path, monkeypatch):
    folder, bundle, _, events = site
    monkeypatch.setattr("serve.news.exploration.rate_in", lambda *_: 0)
    earlier, later = events[: len(events) * 3 // 4], events[len(events) * 3 // 4 :][:40]
    now = [earlier[-1]["time"] + 0.5]
    replica = Replica(bundle, lambda: now[0])
    cli("import", "events", folder / "earlier/events.csv", "--json").json()  # The model was trained on these too.

    served = []
    for click in later:
        now[0] = click["time"]
        replica.newsroom.refresh()
        served.append(replica.ids(user=click["user"], log=False))
        replica.click(click["user"], click["item"], time=click["time"])
    replica.database.close()

    since = datetime.fromtimestamp(later[0]["time"], UTC).isoformat()
    assert [line["items"] for line in feeds(bundle, folder / "whole", "--since", since)[:40]] == served


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--feed", "--since", "yesterday"], "is not a time"),
        (["--feed", "--since", "2030-01-01"], "no rows from that time on"),
        (["--feed", "--since", "20300101"], "no rows from that time on"),
        (["--since", "2020-01-01"], "--since is for --feed"),
        (["--feed", "--articles", "nowhere.csv"], "nowhere.csv does not exist"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, site, tmp_path, flags, said):
    outcome = cli("predict", site[1], "--data", site[0] / "later", "--output", tmp_path / "out.jsonl", *flags)
    assert outcome.code == 2
    assert said in outcome.err
    assert not (tmp_path / "out.jsonl").exists()


def test_a_log_without_labels_is_replayed_too(nrms_bundle, made_up, feeds, tmp_path):
    write(tmp_path / "log/behaviors.tsv", "7\tU1\t3/9/2024 6:00:00 AM\tN1\tN2 N3", "8\tU2\t3/9/2024 5:00:00 AM\t\tN2")
    lines = feeds(nrms_bundle, tmp_path / "log", "--articles", made_up / "news/news.tsv")
    assert [(line["impression"], len(line["items"])) for line in lines] == [("8", 10), ("7", 10)]


def test_articles_may_have_any_name_and_place(cli, site, tmp_path):
    folder, _, articles, events = site
    products, orders = (
        write_table(tmp_path / "shop/stock.csv", articles),
        write_table(tmp_path / "shop/orders.csv", events),
    )
    assert "--articles" in cli("check", "nrms", orders).err
    expected = cli("check", "nrms", folder / "whole", "--json").json()["fingerprint"]
    for path in (orders, orders.parent):
        assert cli("check", "nrms", path, "--articles", products, "--json").json()["fingerprint"] == expected
