"""The server's page, in a real browser. It is skipped unless Chromium is on the PATH."""

import shutil

import pytest
from helpers import FORMAT_1
from model_server import serving
from playwright.sync_api import expect, sync_playwright
from test_evaluate import small  # noqa: F401

import emovote
from emovote.serving.served import Served

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
NO_NETWORK = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
HAPPY = "I am so happy and glad that you came to the party!"
MARKUP = '<img src=x onerror="alert(1)"> </textarea><script>alert(2)</script> &amp; so wet grey'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=NO_NETWORK)


@pytest.fixture
def page(browser):
    """Its script may not fail, and none other may run."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        yield page
    assert not faults


def ask(page, text):
    page.get_by_label("Your text").fill(text)
    page.keyboard.press("Enter")


def test_with_the_keyboard_alone_it_shows_the_models_answers(page, address, model):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    expect(page.get_by_label("Your text")).to_be_focused()
    page.keyboard.type(HAPPY)
    page.keyboard.press("Enter")
    expect(page.locator("#words")).to_have_text(HAPPY)
    expect(page.locator("#reading")).to_contain_text("Assumed to be English,")
    a, b = (model.predict(HAPPY, track=track, scores=True).iloc[0] for track in "ab")
    labels = a[model.labels("a")].dropna().index
    assert [row.split() for row in page.locator("#emotions tr").all_inner_texts()] == [
        [name, f"{a[f'{name}_score']:.0%}", ["none", "low", "moderate", "high"][b[name]]]
        for name in labels
    ]
    assert page.locator(".found th").all_inner_texts() == [name for name in labels if a[name]]
    likeliest = max(labels, key=lambda name: (a[name], a[f"{name}_score"]))
    expect(page.locator("#why-title")).to_have_text(f"The words behind {likeliest}")
    assert page.locator("#words mark.for").count()

    page.keyboard.press("Tab")
    with page.expect_response("**/explain"):
        page.keyboard.type("Ger")
    expect(page.locator("#reading")).to_have_text("Read as German.")
    expect(page.locator("#explanation")).to_be_visible()
    before = [page.locator(part).inner_text() for part in ("#chosen", "#strongest")]
    for key in ("Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    for part, was in zip(("#chosen", "#strongest"), before, strict=True):
        assert page.locator(part).inner_text() != was
    assert all(url.startswith(address) and "happy" not in url for url in asked)


@pytest.mark.parametrize("width", [1280, 320])
def test_right_to_left_and_long_words_fit_wide_and_narrow(page, address, width):
    text = f"أنا سعيد جدا اليوم! happy {'x' * 200}"
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(address)
    page.get_by_label("Your text").fill(text)  # a pause in the typing is enough
    expect(page.locator("#words")).to_have_text(text)
    for part in ("#text", "#words"):
        expect(page.locator(part)).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    form, result = (page.locator(part).bounding_box() for part in ("#ask", "#result"))
    assert (result["x"] > form["x"] + form["width"]) == (width > 1000)


def test_texts_and_labels_stay_text_and_one_label_is_chosen(page, small):  # noqa: F811
    with serving(Served(emovote.load(small / "model"))) as address:
        page.goto(address)
        ask(page, MARKUP)
        expect(page.locator("#words")).to_have_text(MARKUP)
        expect(page.locator("#verdict")).to_have_text("Found: rain")
        expect(page.get_by_role("radio", name="<b>sun")).to_be_visible()
        expect(page.get_by_role("columnheader")).to_have_text(["Emotion", "Probability"])
        assert page.locator("main :is(img, script, b)").count() == 0


def test_it_asks_for_the_key_and_says_what_goes_wrong(page):
    with serving(Served(emovote.load(FORMAT_1)), "k3y") as at:
        page.goto(at)
        expect(page.get_by_label("key")).to_be_focused()
        for key, problem in (("wrong ключ", "That is not the key."), ("k3y", "")):
            page.get_by_label("key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#problem")).to_have_text(problem)
        ask(page, "so sad " * 1000)
        expect(page.locator("#why-note")).to_contain_text("up to 5,000 characters")
        expect(page.get_by_role("columnheader")).to_have_text(["Emotion", "Intensity"])
    ask(page, "so sad")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#result")).to_be_hidden()


def test_with_an_api_member_it_sends_only_what_is_submitted(page, model):
    served, asked = Served(model), []
    served.asks_an_api = True
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    with serving(served) as address:
        page.clock.install()
        page.goto(address)
        page.get_by_label("Your text").fill("not yet")
        page.clock.run_for(5000)
        ask(page, HAPPY)
        expect(page.locator("#why-note")).to_contain_text("API member")
    assert asked == ["", "model", "predict", "predict"]


def test_another_sites_page_cannot_have_a_text_labelled(page, model, address, monkeypatch):
    labelled, label = [], model.label
    monkeypatch.setattr(model, "label", lambda *own: labelled.append(own) or label(*own))
    attempts = """async (address) => Promise.all([
        {headers: {"Content-Type": "application/json"}},
        {mode: "no-cors"},
        {mode: "no-cors", body: new Blob(['{"texts": "a"}'])},
    ].map((options) => fetch(address, {method: "POST", body: '{"texts": "a"}', ...options})
        .then((response) => response.status, () => 0)))"""
    with serving(Served(model)) as other:
        page.goto(f"{other}/health")  # a page with no rules on whom it may call
        assert (page.evaluate(attempts, f"{address}/predict"), labelled) == ([0, 0, 0], [])
        assert page.evaluate(attempts, f"{other}/predict") == [200, 415, 415]
