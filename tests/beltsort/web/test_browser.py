"""The page, as an operator uses it, in headless Chromium."""

import re
import shutil

import pytest
import yaml

from beltsort.sinks.fault_file import FaultFile
from edge.faults import Fault
from models.samples.store import SampleStore
from tests.running_line import PATIENCE_S, until

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE_S * 1000)

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)
MARKUP = "<img src=x onerror=alert(1)> & 'é'"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())


@pytest.fixture
def page(browser):
    """A tablet. No script may fail, and nothing may be asked of another host."""
    troubles = []
    with browser.new_page(viewport={"width": 1024, "height": 768}) as page:
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on(
            "console", lambda told: re.search("TypeError|Security", told.text) and troubles.append(told.text)
        )
        page.on(
            "request", lambda asked: re.match("data:|http://127", asked.url) or troubles.append(asked.url)
        )
        yield page
    assert not troubles


def test_an_operator_clears_a_fault_and_sets_the_line_up(tmp_path, configure, start, page):
    configure(web={"names": ["line.example"]}, recipes={"spare": {}}, sim={"fps": 20})
    FaultFile(tmp_path / "data").store([Fault("jam", MARKUP, "Clear the belt.", latches=True)])
    line = start()
    page.goto(line.in_state("fault")["page"])
    page.get_by_label("Token").fill((tmp_path / "data" / "web-token").read_text().strip())
    page.get_by_role("button", name="Open").click()

    expect(page.locator("#state")).to_have_text("Fault")
    expect(page.locator(".fault", has_text="Clear the belt.")).to_contain_text(MARKUP)
    page.locator(".fault", has_text="Clear the belt.").get_by_role("button", name="Reset").click()
    expect(page.locator("#state")).to_have_text("Sorting")
    expect(page.locator("#bins li")).to_have_text([re.compile(r"^first screw[1-9]"), *[re.compile(".")] * 2])
    expect(page.locator("#overlay .tag.good", has_text="coin").first).to_be_attached()
    page.get_by_label("Period of the counts").select_option("Today")
    expect(page.locator("#speed")).to_contain_text("mm/s")

    page.get_by_role("button", name="Set-up").click()
    expect(page.locator("#lighting b")).to_have_text("Good")
    page.get_by_role("button", name="Change the ROI").click()
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] / 2, frame["y"] + 2)
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 9)
    page.mouse.up()
    page.get_by_role("button", name="Save the ROI").click()
    expect(page.locator("#toast")).to_contain_text("The ROI is saved")
    assert until(lambda: line.ask("frame"))["roi"] == pytest.approx([0, 40, 640, 320], abs=1)

    page.get_by_label("Recipe").select_option("spare")
    page.get_by_role("button", name="Change", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("no model")

    line.stop()
    expect(page.locator("#state")).to_have_text("Offline")


def test_an_operator_teaches_a_kind_and_trains_while_the_line_runs(tmp_path, start, page):
    sim = {"size": [640, 360], "mm_per_px": 0.5, "kinds": ["nut"], "speed_mm_s": 400, "fps": 20}
    config = {
        "camera": {"source": "sim"},
        "sim": sim,
        "web": {"listen": "127.0.0.1:0"},
        "recipes": {"m6": {}},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    store = SampleStore(tmp_path / "data" / "samples")
    line = start()
    page.goto(line.in_state("counting")["page"])

    page.locator(".reject", has_text="Unknown").first.click()
    page.get_by_label("A new kind").fill("slip")
    page.get_by_label("A new kind").press("Enter")
    expect(page.locator("#toast")).to_contain_text("Taught as slip")
    assert store.load("slip")[0].views[0].mm_per_px == 0.5
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert not store.index()

    page.get_by_role("button", name="Set-up").click()
    page.get_by_label("Name of the kind").fill(MARKUP)
    page.get_by_label("Number of parts").fill("15")
    page.locator("#lesson-start").click()
    expect(page.locator("#lesson-sheet img")).to_have_count(15)
    expect(page.locator("#kinds li")).to_have_text([f"{MARKUP}15 parts, not trained yet"])

    page.get_by_role("button", name="Line").click()
    page.locator(".reject:not(.taught)", has_text="Unknown").first.click()
    page.get_by_role("button", name=MARKUP).click()
    expect(page.locator("#toast")).to_contain_text(f"Taught as {MARKUP}")

    page.get_by_role("button", name="Set-up").click()
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#train-report")).to_contain_text("Trained")
    expect(page.locator("#kinds li")).to_contain_text("counted")
    line.status_when(lambda status: any(count["label"] == MARKUP for count in status["counts"]))

    page.get_by_label("Recipe").select_option("m6")
    page.get_by_role("button", name="Change", exact=True).click()
    expect(page.locator("#kinds li")).to_have_count(0)
    assert line.ask("status")["recipe"] == "m6"
    line.stop()
    assert [part["id"] for part in line.parts] == list(range(1, len(line.parts) + 1))
