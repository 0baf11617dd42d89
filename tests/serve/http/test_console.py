"""Tests the console in a real browser."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from modeling.bundle import Bundle
from modeling.kobe.writing.assignment import Draft
from tests.support import fits_a_phone
from workflows import environment
from workflows.products.demo_data import unseen_brands

pytestmark = pytest.mark.usefixtures("empty_registry")

MARKUP = '<script>alert("ran")</script><img src=x onerror=alert(1)> Lunar rover ' + "x" * 80


def test_reading_changes_the_recommendations_and_their_reasons(page, start_server):
    page.goto(start_server())
    expect(page.locator("#reader")).to_contain_text("A new reader")
    for words, topic in (("lunar rover", "space"), ("spy thriller", "film")):
        page.get_by_role("button", name="Start again").click()
        page.get_by_label("Search headlines").fill(words)
        expect(page.locator("#catalogue .badge")).to_have_text([topic] * 16)
        title = page.locator("#catalogue .title").first.inner_text()
        page.locator("#catalogue button").first.click()
        expect(page.locator("#recommended .because").first).to_contain_text(title)
        expect(page.locator("#recommended .badge").first).to_have_text(topic)
    page.get_by_label("Per category").select_option("1")
    expect(page.locator("#recommended li")).to_have_count(6)
    page.get_by_label("Search headlines").fill("zeppelin")
    expect(page.get_by_text("No live headline")).to_be_visible()


def test_an_article_that_is_placed_against_its_score_says_why(page, start_server):
    def with_an_interest(route):
        answer = route.fetch().json()
        answer["items"][4]["source"] = "interest"
        route.fulfill(json=answer)

    page.route("**/v1/recommend", with_an_interest)
    page.goto(start_server())
    expect(page.locator("#recommended em")).to_have_text(["second interest"])
    expect(page.locator("#recommended li").nth(4)).to_contain_text("second interest")


def test_markup_stays_text_and_everything_works_by_keyboard(page, start_server):
    url = start_server()
    httpx.put(f"{url}/v1/items/x", json={"title": MARKUP, "category": "<b>"}, trust_env=False).raise_for_status()
    page.goto(url)
    expect(page.locator("#recommended .title").first).to_have_text(MARKUP)
    for _ in range(6):  # This moves past the links to the five pages.
        page.keyboard.press("Tab")
    page.keyboard.type("<script>")
    expect(page.locator("#catalogue .title")).to_have_text([MARKUP])
    alike = {"title": "Lunar rover onerror alert", "category": "<b>"}
    httpx.put(f"{url}/v1/items/y", json=alike, trust_env=False).raise_for_status()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_have_text(MARKUP)
    expect(page.locator("#recommended q").first).to_have_text(MARKUP)
    assert page.locator("main script, main img, main b").count() == 0
    assert fits_a_phone(page)

    page.locator("#recommended button").last.press("Enter")
    expect(page.locator("#reader")).to_contain_text("these 2 articles")
    expect(page.locator("#recommended button").first).to_be_focused()
    page.get_by_label(f"Forget {MARKUP}").press("Space")
    expect(page.locator("#history li")).to_have_count(1)


def test_products_shows_variants_facts_and_flagged_claims(page, start_server, wary_describer):
    brand, craft = next(iter(unseen_brands().items()))
    page.goto(f"{start_server(kobe=wary_describer)}/#products")
    page.get_by_label("Aspect").select_option("function")
    page.get_by_label("Audience").select_option("students")
    page.get_by_label("Variants").fill("2")
    page.get_by_label("Title").fill(f"{brand} red cap")
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("article").first).to_contain_text("campus")
    expect(page.locator("article .badge").first).to_have_text("OK to publish")
    expect(page.locator("article").first.get_by_title(f"entry: {brand}")).to_contain_text(craft)
    expect(page.locator(".facts dt")).to_have_text(brand)
    expect(page.locator(".facts dd")).to_contain_text(craft)

    page.get_by_label("Aspect").select_option("texture")
    page.get_by_label("Unsupported claims").select_option("flag")
    page.get_by_role("button", name="Write").click()
    expect(page.locator("article mark").first).to_have_text("skin")
    expect(page.locator("article").first.locator(".badge")).to_have_text(["Needs review", "Unsupported material: skin"])
    assert fits_a_phone(page)

    page.get_by_label("Attributes").fill("<i>no colon</i>")
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_role("alert")).to_contain_text("“<i>no colon</i>”")


def test_models_lists_versions_with_their_scores(page, start_server, nrms_bundle):
    registry = environment.models().registry()
    for auc in (0.61, 0.72):
        with registry.runs.start("test", {}) as run:
            run.log_metrics("final", {"auc": auc})
            run.log_metrics("final_baseline/random", {"auc": 0.5})
            run.log_metrics("final_baseline/text_similarity", {"auc": 0.55})
            run.log_text(
                "report.html", f"<style>h1 {{ color: red }}</style><h1>AUC {auc}</h1><script>alert(1)</script>"
            )
            registry.register("test", run, Bundle.open(nrms_bundle))
    page.goto(start_server(kobe=None))
    page.get_by_role("link", name="Models").click()
    expect(page.locator("tbody th")).to_have_text(["2", "1championin service"])
    expect(page.locator("tbody td:nth-of-type(2)")).to_have_text(
        [f"{auc}text similarity 0.550" for auc in ("0.720", "0.610")]
    )
    assert fits_a_phone(page)
    page.get_by_role("link", name="Report of version 1").click()
    heading = page.frame_locator("#report").get_by_role("heading")
    expect(heading).to_have_text("AUC 0.61")
    expect(heading).to_have_css("color", "rgb(255, 0, 0)")
    page.get_by_role("link", name="Products").click()
    expect(page.get_by_text("Start it with --kobe MODEL")).to_be_visible()


def test_it_asks_for_the_key_until_it_is_right_and_keeps_it_for_the_tab(page, start_server):
    page.goto(start_server(key="open-sesame"))
    for key, hint in (("wrong", "COPYDESK_API_KEY"), ("open-sesame", "was refused")):
        expect(page.get_by_role("dialog")).to_contain_text(hint)
        page.keyboard.type(key)
        page.keyboard.press("Enter")
    expect(page.locator("#recommended li")).to_have_count(8)
    page.reload()
    expect(page.locator("#recommended li")).to_have_count(8)
    assert "open-sesame" not in page.url + page.content() + str(page.context.storage_state())
    page.get_by_role("button", name="API key").click()
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_keys_dialog_opens_again_after_escape(page, start_server):
    page.goto(start_server(key="open-sesame"))
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("needs its key")
    page.get_by_role("button", name="API key").click()
    page.keyboard.type("open-sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#recommended li")).to_have_count(8)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_tabs_work_while_requests_hang(page, start_server):
    page.goto(start_server())
    expect(page.locator("#recommended li")).to_have_count(8)
    page.route("**/v1/**", lambda _: None)
    for tab in ("Products", "Review", "Results", "Models", "News"):
        page.get_by_role("link", name=tab).click()
        expect(page.get_by_role("link", name=tab)).to_have_attribute("aria-current", "page")
        assert page.locator("[id$=-page]:not([hidden])").get_attribute("id") == f"{tab.lower()}-page"


def test_an_error_on_news_stays_until_its_own_request_succeeds(page, start_server):
    page.goto(start_server())
    expect(page.locator("#recommended li")).to_have_count(8)
    page.route("**/v1/recommend", lambda route: route.abort())
    page.locator("#catalogue button").first.click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#recommended")).to_contain_class("stale")

    page.get_by_label("Search headlines").fill("lunar rover")
    expect(page.locator("#found-count")).to_have_text("Showing 16 of 16.")
    expect(page.get_by_role("alert")).to_be_visible()
    page.unroute("**/v1/recommend")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#recommended")).not_to_contain_class("stale")
    expect(page.locator("#reader")).to_contain_text("this article")


def test_a_double_click_reads_one_article_and_a_search_goes_beyond_its_first_page(page, start_server):
    page.goto(start_server())
    first = page.locator("#recommended button").first
    expect(first).to_contain_text(re.compile(r"score -?\d"))
    first.click()
    expect(page.locator("#reader")).to_contain_text("this article")
    first.dispatch_event("click", {"detail": 2})  # The list has been drawn anew between the two clicks.
    assert page.locator("#history li").count() == 1

    page.get_by_label("Search headlines").fill("space")
    expect(page.locator("#found-count")).to_have_text("Showing 30 of 80.")
    for shown in (60, 80):
        page.get_by_role("button", name="Show more").click()
        expect(page.locator("#catalogue li")).to_have_count(shown)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()


def test_products_offers_examples_and_an_error_keeps_the_form_and_the_results(
    page, start_server, describer, monkeypatch
):
    title = f"{next(iter(unseen_brands()))} red cap"
    monkeypatch.setattr(describer, "_examples", [{"title": title, "attributes": {"Colour": "red"}}])
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{start_server()}/#products")
    page.get_by_role("button", name=title).click()
    expect(page.locator("#described")).to_contain_text(f"{title}Colour: red")
    expect(page.locator("article").first).to_be_in_viewport()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("() => navigator.clipboard.readText()") == page.locator("article .copy").first.inner_text()

    page.get_by_label("Attributes").fill("Colour: red\nColour: navy")
    page.get_by_role("button", name="Write").click()
    expect(page.locator("#described")).to_contain_text("Colour: red, navy")
    page.get_by_label("Attributes").fill(f"Care: {'x' * 2001}")
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_role("alert")).to_have_text("The attribute “Care” is too long. Shorten it to 2,000 characters.")
    expect(page.get_by_label("Title")).to_have_value(title)
    expect(page.locator("#descriptions.stale #described")).to_contain_text("Colour: red, navy")


def test_a_flagged_measure_is_not_marked_inside_another(page, start_server, describer, monkeypatch):
    text = "The rug is 130 cm long, and 30 cm wide."
    monkeypatch.setattr(describer._writer, "write", lambda assignments, _: [[Draft(text)] for _ in assignments])
    page.goto(f"{start_server()}/#products")
    page.get_by_label("Title").fill("Rug, 130 cm long")
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_have_count(1)
    assert re.search(r"130 cm[^,]*, and <mark[^>]*>30 cm", page.locator("article .copy").inner_html())
    assert page.locator("mark", has_text="30 cm").count() == 1


def test_the_apis_page_needs_no_other_host(page, start_server):
    page.goto(f"{start_server(key='open-sesame')}/docs")
    expect(page.get_by_text("/v1/describe", exact=True)).to_be_visible()
