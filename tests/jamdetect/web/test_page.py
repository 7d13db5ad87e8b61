"""The page in a real Chromium, as an operator uses it."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from jamdetect.history.records import Position
from support.histories import add_events, make_end
from support.web_server import TIMEOUT_SECONDS, open_reporter, start_server, wait_until
from support.web_station import NOISE_JAMMER, start_station

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_OPTIONS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
MARKUP = "<img src=x>&amp;"
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# Each route, and text that it shows once it has loaded.
ROUTES = {
    "now?station=roof": "Receiver health",
    "now": "Recent jamming",
    "history?period=all": "Export CSV",
    "sources": "Name source",
    "map?period=all": "GeoJSON",
    "event?key=1": "Facts",
}


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_OPTIONS)
        yield browser.new_page(viewport=WIDE)


def submit_dialog(page, button_name, text):
    page.get_by_role("button", name=button_name).click()
    page.get_by_role("dialog").get_by_role("textbox").fill(text)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("main")).to_contain_text(text)


def test_operator_follows_jam_and_page_reports_lost_station(page):
    errors, urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and errors.append(message))
    page.on("request", lambda request: urls.append(request.url))

    def wait_for_title(title, poll):
        wait_until(lambda: poll() or page.locator("#state").all_inner_texts() == [title])

    with ExitStack() as server_stack, ExitStack() as station_stack:
        server = server_stack.enter_context(start_server())
        station = station_stack.enter_context(start_station(server))
        page.goto(server.url)
        wait_for_title("Clean", station.feed_chunk)
        station.feed_samples(0.6, NOISE_JAMMER)
        wait_for_title("Jammed", station.feed_chunk)
        wait_until(lambda: station.feed_chunk() or page.locator(".mark.jammed").count())
        expect(page.locator(".open-event")).to_contain_text("denied")

        page.locator(".open-event h3 a").click()
        submit_dialog(page, "Name source", MARKUP)
        submit_dialog(page, "Add note", f"note {MARKUP}")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.get_by_role("button", name="Undo acknowledgement")).to_be_visible()
        assert server.get_json("/api/events/1")["acknowledged"]

        add_events(server.hub.history, [make_end(1, 0, 60, station=MARKUP, kind="chirp")])
        with open_reporter(server.hub.address, MARKUP, Position(lat=48.01, lon=11)) as other:
            server.wait_for_state("clean", MARKUP, lambda: other.send_snapshot(state="clean"))
        for route, text in ROUTES.items():
            page.goto(f"{server.url}#/{route}")
            wait_until(lambda t=text: station.feed_chunk() or t in page.inner_text("main"))
            for size in (PHONE, WIDE):
                page.set_viewport_size(size)
                assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], route
            assert not page.locator("img[src=x]").count()

        page.goto(f"{server.url}#/history?period=all")
        page.get_by_label("Kind").select_option("chirp")
        expect(page.locator("tbody .badge")).to_have_text(["chirp"])
        with page.expect_download() as download:
            page.get_by_text("Export CSV").click()
        assert download.value.path().read_text().count("\n") == 2

        station.feed_samples(1)
        page.goto(f"{server.url}#/now?station=roof")
        wait_for_title("Clean", station.feed_chunk)
        station_stack.close()
        expect(page.locator("#state")).to_have_text("Silent")
        server_stack.close()
        expect(page.locator("#state")).to_have_text("No connection")
    assert errors == []
    assert all(url.startswith(server.url) for url in urls)
