"""The page in real Chromium. Every test fails on a console error or a request to elsewhere."""

import json
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from browsing import Analyst
from playwright.sync_api import expect, sync_playwright
from serving import serving, wait_until

from overfly import Detections
from overfly.core.progress import silent
from overfly.tasks import detect

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH (apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def visiting(browser, url, **options):
    errors, requests = [], []
    with browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options) as context:
        page = context.new_page()
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        context.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        analyst = Analyst(page)
        analyst.errors = errors
        yield analyst
    assert errors == []
    assert [other for other in requests if not other.startswith((url, "data:", "blob:"))] == []


@pytest.fixture
def analyst(browser, server):
    with visiting(browser, server.url) as analyst:
        yield analyst


@pytest.fixture
def demo(analyst):
    analyst.page.click("#demo")
    analyst.settle()
    return analyst


def test_all_eight_tasks_and_a_mission_file(demo, chips, tmp_path):
    page = demo.page
    expect(page.get_by_role("button", name="SAR")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".found-here")).to_contain_text("ships")
    expect(demo.suggest("detect")).to_contain_text(f"Found {len(ships := demo.shown())} ships")
    assert len(ships) > 15
    expect(demo.suggest("caption")).to_contain_text("ships")
    expect(demo.suggest("classify")).to_contain_text("%")
    expect(demo.suggest("vqa")).to_contain_text(f"{len(ships)} ships")

    demo.suggest("relate")
    page.mouse.click(*demo.on(ships[0]))
    page.mouse.click(*demo.on(ships[1]))
    expect(demo.settle()).to_contain_text("Subject: ship, object: ship")

    demo.suggest("decompose")
    expect(demo.drag(200, 350, 700, 800)).to_contain_text(re.compile(r"Step 2.*\d ships at #"))
    page.get_by_role("button", name="In the region").click()

    demo.suggest("plan")
    page.mouse.click(*demo.at(1000, 400))
    page.fill("[name=range_m]", "9000")
    page.keyboard.press("Enter")
    expect(demo.settle().get_by_role("img", name="Height profile")).to_be_visible()
    mission = json.loads(demo.download("QGroundControl", tmp_path).read_text())
    assert len(mission["mission"]["items"]) > 3

    demo.open(chips[0])
    demo.suggest("decide")
    page.keyboard.press("Enter")
    expect(demo.settle()).to_contain_text(f"{len(ships)} ships")
    turns = page.locator("[data-task]:not(.declined)")
    assert turns.evaluate_all("(turns) => turns.map((turn) => turn.dataset.task)") == [
        "detect", "caption", "classify", "vqa", "relate", "decompose", "plan", "decide",
    ]  # fmt: skip


def test_boxes_words_table_and_filters_agree(demo):
    page, words = demo.page, demo.suggest("detect").locator(".ref")
    ships = demo.shown()
    page.mouse.move(*demo.on(ships[1]))
    expect(words).to_have_class("ref lit")
    expect(page.locator("tr.lit td").first).to_have_text("2")
    expect(page.locator("#position")).to_contain_text(re.compile(r"44\.\d+° N, 1\.\d+° W"))
    expect(page.locator("#scale")).to_have_text("2 km")
    words.hover()
    expect(page.locator("tr.lit")).to_have_count(demo.rows.count())

    page.get_by_role("button", name="Length").click()
    expect(demo.rows.first).to_contain_text(f"{max(ship['length_m'] for ship in ships):.0f} m")

    floor = np.floor(ships[5]["score"] * 100) / 100
    page.fill("#score", f"{floor:g}")
    sure = sum(ship["score"] >= floor for ship in ships)
    expect(page.locator("#total")).to_have_text(f"{sure} objects")
    assert demo.is_painted(ships[0]) and not demo.is_painted(ships[-1])
    expect(demo.suggest("detect")).to_contain_text(f"Found {sure} ships")
    page.click("#switches button")
    expect(page.locator("#total")).to_have_text("0 objects")
    assert not demo.is_painted(ships[0])

    page.click("#fainter")
    expect(demo.settle()).to_contain_text(f"Found {len(demo.shown())} ships")
    assert len(demo.shown()) >= len(ships)


def test_corrections_become_labels_that_finetune_reads(analyst, agent, chips, found, tmp_path):
    from overfly.training.finetune.job import Options
    from overfly.training.finetune.labels import read_labels

    page = analyst.page
    analyst.open(shutil.copy(chips[0], tmp_path))
    page.get_by_role("button", name="SAR").click()
    page.get_by_role("button", name="Draw a missed box").click()
    analyst.settle()
    page.fill("[name=label]", "Buoy")
    analyst.drag(700, 300, 740, 330)
    page.keyboard.press("Escape")
    page.mouse.click(*analyst.on(found[0][0]))
    page.keyboard.press("Delete")
    ships = len(found[0]) - 1
    expect(analyst.suggest("detect")).to_contain_text(f"Found {ships} ships and 1 buoy")
    page.click("#download-button")
    options = Options(analyst.download("Labels", tmp_path), tmp_path / "model", modality="sar")
    (record,) = read_labels(options, agent.operations.config, silent).records
    assert record.labels == ["ship"] * ships + ["buoy"]
    expected = [row["xyxy_px"] for row in found[0][1:]] + [[700, 300, 740, 330]]
    assert np.array(record.xyxy_px) == pytest.approx(np.array(expected), abs=1.5)


def test_errors_and_names_stay_words_and_the_conversation_goes_on(analyst, chips):
    page, markup = analyst.page, "<img src=x onerror=console.error(1)>"
    image = {"name": f"{markup}.tif", "mimeType": "image/tiff", "buffer": chips[0].read_bytes()}
    expect(analyst.open(image)).to_contain_text(markup)
    expect(analyst.open(image | {"buffer": b"words"})).to_contain_text("is not an image")
    assert "400" in analyst.errors.pop()
    expect(analyst.say("ship " * 1000)).to_contain_text("Ask for one thing at a time")
    page.get_by_role("button", name="Draw a missed box").click()
    analyst.settle()
    page.fill("[name=label]", markup)
    analyst.drag(700, 300, 740, 330)
    expect(analyst.suggest("detect")).to_contain_text(f"1 {markup}")
    assert page.locator("img[src=x]").count() == 0


def test_a_long_scan_from_the_folder_shows_progress_and_stops(analyst, server, wide, gate):
    page = analyst.page
    page.click("#open-menu-button")
    page.get_by_role("button", name=wide.name).click()
    analyst.settle()
    page.click("#suggestions [value=detect]")
    gate.permits.release(4)
    expect(page.locator(".working")).to_contain_text(re.compile(r"Scanning .*: \d+%"))
    page.get_by_role("button", name="Stop").click()
    expect(analyst.settle()).to_contain_text("Stopped")
    wait_until(lambda: gate.permits.release() or server.jobs() == 0)
    assert gate.windows < 20


def test_five_thousand_boxes_make_two_canvases_and_a_few_rows(demo, monkeypatch):
    rng = np.random.default_rng(0)
    corners, scores = rng.uniform(0, 1000, (5000, 2)), np.linspace(1, 0.5, 5000)
    crowd = Detections(np.c_[corners, corners + 9], np.full(5000, "ship"), scores)
    monkeypatch.setattr(detect.Scan, "finish", lambda *_: crowd)
    demo.suggest("detect")
    expect(demo.page.locator("#total")).to_have_text("5,000 objects")
    demo.page.press("#table", "End")
    expect(demo.page.locator("tr.lit td").first).to_have_text("5000")
    assert demo.page.locator("main *").count() < 600


def test_by_keyboard_alone(analyst):
    page = analyst.page

    def activate(selector):
        for _ in range(60):
            if page.locator(selector).evaluate("(element) => element === document.activeElement"):
                page.keyboard.press("Enter")
                return analyst.settle()
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    activate("#demo")
    activate("#suggestions [value=decompose]")
    for key in ("Enter", "Shift+ArrowLeft", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)
        turn = analyst.settle()
    expect(turn).to_have_attribute("data-task", "decompose")
    activate("#suggestions [value=relate]")
    activate("#table")
    for key in ("ArrowDown", "Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(analyst.settle()).to_contain_text("Relate ship #1 to ship #2")


def test_on_a_tablet_behind_a_key_and_nothing_is_left(browser, agent):
    tablet = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
    key = {"http_credentials": {"username": "anyone", "password": "secret"}}
    with (
        serving(agent, api_key="secret") as server,
        visiting(browser, server.url, **tablet, **key) as analyst,
    ):
        page = analyst.page
        page.tap("#demo")
        analyst.settle()
        page.tap("#suggestions [value=decompose]")
        page.touchscreen.tap(*analyst.at(200, 350))
        page.touchscreen.tap(*analyst.at(700, 800))
        expect(analyst.settle()).to_have_attribute("data-task", "decompose")
        for part in ("#map", "#score", "#message", "#download-button"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.locator(".leaflet-tile").first.evaluate("(tile) => tile.naturalWidth") == 512
        assert server.stored()
        page.goto(f"{server.url}/docs")
        expect(page.get_by_text("/v1/chat/completions").first).to_be_visible()
        wait_until(lambda: not server.stored())
