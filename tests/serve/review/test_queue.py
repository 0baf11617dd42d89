"""Tests the review queue, from the shop's export to the feed and back."""

import csv
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from serve.db.descriptions import DescriptionStore
from serve.errors import DatabaseError
from serve.review.facts import is_fact
from tests import manual
from tests.chat_server import instruct_bundle
from tests.processes import Command, wait_until
from tests.serve.http.conftest import in_a_thread
from tests.serve.http.test_console import MARKUP
from tests.support import app_of, ask, fits_a_phone, load, prepare, problem, write
from tests.workflows.saving import opened

pytestmark = pytest.mark.usefixtures("empty_registry")

CAP = {"title": "Dune cap", "attributes": {"Material": "wool", "price": 9}}
OWN_WORDS = "Our wool cap, as an editor would put it."


@pytest.fixture
def clock():
    return time.time


@pytest.fixture
def writer(chat, tmp_path):
    """Holds a language model that says of every product that it is wool, and whom it is for."""

    def reply(body):
        question = body["messages"][-1]["content"]
        audience = next((each for each in ("students", "travellers") if each in question), "friends")
        return f"This wool piece is a lovely choice for a day out with {audience}."

    chat.reply = reply
    shop = write(tmp_path / "shop.csv", "title,material", "Scarf,Wool")
    return instruct_bundle(tmp_path / "writer", shop, chat.url)


@pytest.fixture
def fill(cli, writer):
    return lambda *flags: cli("review", "write", writer, *flags, "--json").json()


def texts(replica, state="pending"):
    return replica.get("/v1/descriptions", params={"state": state}).json()["descriptions"]


def decide(replica, read, state, **more):
    return replica.patch(
        f"/v1/descriptions/{read['number']}", json={"version": read["version"], "state": state, **more}
    )


def served(replica, item="cap", **body):
    return replica.recommend(candidates=[item], describe=True, **body)["items"][0]["description"]


@pytest.mark.usefixtures("either_database")
def test_an_approved_text_is_served_is_never_overwritten_and_comes_back_when_its_facts_change(start, fill, chat):
    replica = start()
    replica.publish("cap", **CAP)
    assert (fill()["written"], fill()["written"], served(replica)) == (1, 0, None)
    (draft,) = texts(replica)
    assert (draft["verdict"]["status"], draft["verdict"]["claims"][0]["text"]) == ("ok", "wool")
    assert "price" not in str(chat.bodies).lower().partition("dune cap")[2]

    decide(replica, draft, "approved", text=OWN_WORDS).raise_for_status()
    chat.bodies.clear()
    replica.patch("/v1/items/cap", json={"attributes": {"Material": "wool", "price": 5}}).raise_for_status()
    assert (fill("--again")["returned"], served(replica)) == (0, OWN_WORDS)
    assert replica.recommend(candidates=["cap"])["items"][0]["description"] is None

    replica.patch("/v1/items/cap", json={"attributes": {"Material": "cotton"}}).raise_for_status()
    assert served(replica) is None
    assert fill("--approve-ok", "--again")["returned"] == 1
    (returned,) = texts(replica)
    assert (returned["text"], returned["verdict"]["unsupported"][0]["text"]) == (OWN_WORDS, "wool")
    assert (returned["approved_for"]["attributes"], chat.bodies) == ({"Material": "wool"}, [])


def test_the_rule_approves_only_ok_texts_that_no_editor_has_decided_on(start, fill):
    replica = start()
    for name in ("cap", "held", "refused", "gone"):
        replica.publish(name, **CAP)
    replica.publish("bare", "Cap")
    replica.publish("listed", "Silk scarf", attributes={"Material": "silk"})  # Its text only lists the facts.
    fill()
    drafts = {text["item"]: text for text in texts(replica)}
    decide(replica, drafts["held"], "pending").raise_for_status()
    decide(replica, drafts["refused"], "rejected").raise_for_status()
    replica.delete("/v1/items/gone").raise_for_status()

    assert fill("--approve-ok", "--again")["totals"] == {"pending": 3, "approved": 1, "rejected": 1}
    assert [(text["item"], text["decided_by"]) for text in texts(replica, "approved")] == [("cap", "rule")]


def test_again_gives_a_rejected_text_a_new_draft_that_the_rule_leaves_alone(start, fill, chat):
    replica = start()
    replica.publish("cap", **CAP)
    fill()
    decide(replica, *texts(replica), "rejected").raise_for_status()
    chat.says("This wool cap is a fine companion for a walk through town.")
    assert (fill()["written"], fill("--again", "--approve-ok")["written"]) == (0, 1)
    assert "companion" in texts(replica)[0]["text"]


@pytest.mark.usefixtures("either_database")
def test_of_editors_who_decide_at_once_one_wins_and_the_others_are_told(start, fill):
    replica = start()
    replica.publish("cap", **CAP)
    fill()
    (draft,) = texts(replica)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda number: decide(replica, draft, "approved", text=f"Text {number}"), range(8)))
    assert Counter(answer.status_code for answer in answers) == {200: 1, 409: 7}
    assert served(replica) == next(answer.json()["text"] for answer in answers if answer.is_success)
    assert "is now approved" in problem(decide(replica, draft, "rejected"))[1]


def test_a_draft_does_not_replace_what_an_editor_approved_while_it_was_being_written(start, fill, chat):
    replica = start()
    replica.publish("cap", **CAP)
    fill()
    (draft,), reply = texts(replica), chat.reply
    replica.patch("/v1/items/cap", json={"title": "Dune hat"}).raise_for_status()
    chat.reply = lambda body: (decide(replica, draft, "approved", text=OWN_WORDS), reply(body))[1]
    assert (fill()["written"], fill()["returned"], texts(replica)[0]["text"]) == (0, 1, OWN_WORDS)


def test_a_readers_audience_chooses_the_text_until_their_clicks_say_otherwise(start, fill):
    replica = start()
    replica.publish("cap", **CAP)
    replica.publish("boots", "Boots", attributes={"Tags": "Travellers,winter"})
    fill("--audience", "travellers", "--audience", "students", "--approve-ok")

    def shown(history):
        return Counter(served(replica, user=f"u{at}", history=history, log=False).split()[-1] for at in range(100))

    assert (shown(["boots"])["travellers."] > 80, shown(["N1"])["friends."] > 80) == (True, True)
    assert shown(["boots"]) == shown(["boots"])
    for number in range(400):
        answer = replica.recommend(user=f"v{number}", history=["boots"], candidates=["cap"], describe=True)
        if answer["items"][0]["description"].endswith("students.") or number % 40 == 0:
            replica.click(f"v{number}", "cap", impression_id=answer["impression_id"])
    fill()
    assert (shown(["boots"])["students."] > 50, shown(["N1"])["friends."] > 80) == (True, True)


def test_a_trained_model_writes_for_the_audiences_that_it_knows(cli, start, kobe_bundle):
    replica = start()
    replica.publish("cap", "Albalix red cap")
    assert "commuters" in cli("review", "write", kobe_bundle, "--audience", "pilots").err
    cli("review", "write", kobe_bundle, "--audience", "students", "--json").json()
    assert "campus" in next(text["text"] for text in texts(replica) if text["audience"] == "students")


def test_without_the_database_the_feed_comes_without_texts(start, monkeypatch):
    def fail(*_):
        raise DatabaseError("away")

    monkeypatch.setattr(DescriptionStore, "approved_of", fail)
    answer = start().recommend(describe=True)
    assert (len(answer["items"]), answer["warnings"][0][:9]) == (10, "describe:")


def test_terms_of_sale_are_no_facts():
    terms = ["sale_price", "inStock", "Variant SKU", "库存", "msrp", "updated_at", "Rating", "image_url"]
    facts = ["Material", "Pack quantity", "Paper stock", "Waterproof rating", "Image sensor", "Face ID"]
    assert list(filter(is_fact, terms + facts)) == facts


def test_an_undo_restores_the_draft_with_its_claims(start, fill):
    replica = start()
    replica.publish("cap", **CAP)
    fill()
    (draft,) = texts(replica)
    decide(replica, draft, "approved", text=OWN_WORDS).raise_for_status()
    undone = [replica.post("/v1/descriptions/1/undo", json={"version": version}) for version in (1, 2, 3)]
    assert [each.status_code for each in undone] == [409, 200, 422]
    assert texts(replica) == [draft | {"version": 3}]


def test_the_manuals_way_from_a_shops_export_and_back(cli, start, writer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "Handle,Title,Body (HTML),Option1 Name,Option1 Value,Variant Price,Status"
    rows = ["cap,Dune cap,,Material,Wool,9,", "hat,Dune hat,<p>Old</p>,Material,Wool,5,", "pin,Pin,<p>Old</p>,,,1,"]
    write(tmp_path / "products_export.csv", header, *rows, "soon,Secret cap,,,,1,Draft")
    replica = start()
    replica.publish("cap", "Old title", url="/cap", attributes={"price": 9, "Material": "felt"})
    importing, writing, exporting = (
        [str(writer) if word == "kobe" else word for word in each[1:]] for each in manual.commands("review")
    )

    assert cli(*importing, "--json").json()["added"] == 2
    item = replica.get("/v1/items/cap").json()
    assert (item["title"], item["url"], item["attributes"]) == ("Dune cap", "/cap", {"price": 9, "Material": "Wool"})
    assert (cli(*importing, "--json").json()["unchanged"], cli(*writing, "--json").json()["approved"]) == (3, 2)
    decide(replica, texts(replica, "approved")[0], "approved", text="Wool <b> & more").raise_for_status()

    write(tmp_path / "products_export.csv", header, rows[0], rows[1].replace("Wool", "Silk"), rows[2])
    assert cli(*exporting, "--json").json()["exported"] == 1
    written = (tmp_path / "reviewed.csv").read_text().splitlines()
    assert [row[2] for row in csv.reader(written[1:])] == [
        "<p>Wool &lt;b&gt; &amp; more</p>",
        "<p>Old</p>",
        "<p>Old</p>",
    ]
    held_back = csv.DictReader((tmp_path / "reviewed.review.csv").read_text("utf-8-sig").splitlines())
    assert [row["reasons"] for row in held_back] == ["The text was approved for other facts.", "The text is pending."]


def test_approved_texts_are_data_unless_a_path_has_that_name(cli, start, fill, chat, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no approved text" in cli("check", "kobe", "approved").err
    replica = start()
    for number in range(30):
        replica.publish(f"cap{number}", f"Cap {number}", attributes={"Material": "wool"})
    fill("--audience", "students", "--approve-ok")
    decide(replica, texts(replica, "approved")[0], "rejected").raise_for_status()

    monkeypatch.setenv("COPYDESK_DATABASE_URL", f"sqlite:///{home}/newsroom.db")
    assert prepare(tmp_path / "trained", "kobe", "approved")[1].summary.rows == 59
    voiced = load(instruct_bundle(tmp_path / "voiced", "approved", chat.url, {"instruct.scored_products": 2}))
    ask(voiced, title="Wool hat")
    assert chat.bodies[-1]["messages"][-2]["content"].startswith("This wool piece")
    write(tmp_path / "approved", "title,description", "Mine,My own text.")
    assert opened("kobe", "approved").rows.lines == 1


@pytest.mark.slow
def test_a_follower_writes_for_an_item_soon_after_it_is_published(start, writer, tmp_path):
    replica = start()
    with Command(tmp_path, "review", "write", writer, "--follow", "--approve-ok") as follower:
        follower.wait_for("Following")
        replica.publish("cap", **CAP)
        wait_until(lambda: served(replica), "the text", 60)
        follower.press_ctrl_c()
        assert follower.outcome().code == 130


def test_an_editor_reviews_twenty_texts_by_keyboard_and_the_feed_serves_the_edited_one(page, start, fill):
    replica = start()
    for number in range(20):
        replica.publish(f"cap{number:02}", f"Cap {number}", attributes={"Material": "wool"})
    fill()
    drafts = texts(replica)
    heading, editor = page.locator("#review-product h2"), page.get_by_label("Your text")

    with in_a_thread(app_of(newsroom=replica.newsroom)) as url:
        page.goto(f"{url}/#review")
        expect(page.get_by_role("region", name="Claims").locator("tbody tr").first).to_contain_text("Material")
        assert fits_a_phone(page)
        page.keyboard.press("r")
        expect(heading).to_have_text(drafts[1]["product"]["title"])
        page.keyboard.press("u")
        for number, draft in enumerate(drafts):
            expect(heading).to_have_text(draft["product"]["title"])
            if number == 7:  # Another editor rejects this one while ours is rewriting it.
                page.keyboard.press("e")
                editor.fill(MARKUP)
                decide(replica, draft, "rejected").raise_for_status()
                page.keyboard.press("Control+Enter")
                expect(page.get_by_role("alert")).to_contain_text("is now rejected")
                expect(editor).to_have_value(MARKUP)
                page.keyboard.press("Control+Enter")
            else:
                page.keyboard.press("r" if number % 5 == 4 else "a")
        expect(page.locator("#review-totals")).to_have_text("0 waiting, 16 approved, 4 rejected")
        expect(page.get_by_text("no more texts")).to_be_visible()
    assert [served(replica, drafts[at]["item"]) for at in (0, 4, 7)] == [drafts[0]["text"], None, MARKUP]
