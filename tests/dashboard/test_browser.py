"""The dashboard in Chromium. Every test also fails on a console error, a dialog or an outside request."""

from contextlib import ExitStack

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.dashboard import records
from tests.dashboard.records import MARKUP, VIEWS
from tests.support.product import Product
from tests.support.programs import require, wait_for

expect.set_options(timeout=90_000)
SLOW_RUN = {"kind": "simulate", "options": {"scenario": "eight-roles", "speed": 30}}


@pytest.fixture(scope="module")
def site(tmp_path_factory, snapshot):
    with Product(tmp_path_factory.mktemp("home")).serve("--no-demo") as server:
        runs = server.api.post("/api/v1/snapshots/", files={"file": snapshot}).json()
        server.replay, server.laxer, server.simulation = (run["id"] for run in runs[:3])
        yield server


@pytest.fixture(scope="module")
def browser(site):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=require("chromium"))
        context = chromium.new_context(base_url=site.url, timezone_id="Asia/Tokyo")
        context.set_default_timeout(90_000)
        context.request.get(site.login_link)
        yield context


@pytest.fixture
def page(browser, site):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda sent: sent.url.startswith((site.url, "file:", "data:")) or faults.append(sent.url)
    )
    yield page
    page.close()
    assert not faults


@pytest.fixture
def running(site):
    pk = site.api.post("/api/v1/runs/", json=SLOW_RUN).json()["id"]
    wait_for(lambda: version(site, pk, "seq"), "the first decision")
    yield pk
    site.api.post(f"/api/v1/runs/{pk}/cancel/")


def version(site, pk, field="data_at"):
    return site.api.get(f"/api/v1/runs/{pk}/").json()[field]


def visit(page, path):
    page.goto(path)
    expect(page.locator("#connection")).to_have_text("Connected")
    expect(page.locator(".plot:not(:has(.main-svg))")).to_have_count(0)


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


def moves_on(page):
    """Waits for the header to show newer data than it does now."""
    facts = page.locator(".facts")
    expect(facts).not_to_have_text(facts.text_content())


@pytest.mark.parametrize("path", [*VIEWS, "/runs/", "/runs/new/"])
def test_each_view_is_accessible_in_both_themes_and_fits_a_phone(page, path):
    visit(page, path)
    expect(page.locator(".empty")).to_have_count(0)
    assert not serious_findings(page)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 375")
    assert not serious_findings(page)


def test_a_run_starts_from_the_admin_and_is_followed_to_its_end(page):
    page.goto("/admin/controlplane/run/add/")
    page.get_by_role("link", name="Simulation").click()
    page.get_by_label("Duration").fill("15m")
    page.get_by_label("Speed").fill("300")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("link", name="checkout", exact=True)).to_be_visible()
    expect(page.locator("#heading")).to_contain_text("as the run ended")


def test_an_upload_with_markup_in_its_name_becomes_a_comparison_and_a_report(page, tmp_path):
    visit(page, "/runs/new/")
    file = {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": records.trace_csv()}
    page.get_by_label("Trace file").set_input_files(file)
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#verdict")).to_contain_text("Cloud Orchestrator")
    expect(page.locator("#plot-frontier .legend")).to_contain_text("Tuned HPA")
    expect(page.locator("#picker summary")).to_have_text(MARKUP)

    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    download.value.save_as(tmp_path / "report.html")

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name=MARKUP, exact=True).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("link", name="1h").click()
    page.wait_for_url("**last=1h*")
    marker = page.locator("#plot-service .point").nth(3)
    marker.hover(force=True)
    expect(page.locator(".hoverlayer")).to_contain_text("Scale =1+1 <img src=x")
    expect(page.locator(".hoverlayer a")).to_have_count(0)
    marker.click(force=True)
    expect(page.locator(".story")).to_contain_text(MARKUP)

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".js-plotly-plot")).to_have_count(2)


def test_snapshots_are_exported_imported_and_compared(page, site, tmp_path):
    visit(page, "/runs/")
    for pk in (site.replay, site.laxer):
        page.get_by_label(f"Choose run {pk}", exact=True).check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    page.get_by_text("Import a snapshot").click()
    page.get_by_label("Snapshot file").set_input_files(download.value.path())
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#verdict")).to_contain_text("same workload")
    objective = page.locator("tr", has_text="SLO").locator("td")
    expect(objective).to_have_text(["99%", "99.9%"])
    page.get_by_role("link", name="Pin as baseline").click()
    expect(objective).to_have_text(["99.9%", "99%"])
    assert not serious_findings(page)


def test_updates_keep_an_open_row_and_typed_text(page, running):
    visit(page, f"/decisions/?run={running}")
    page.locator("#rows summary").last.focus()
    page.keyboard.press("Enter")
    story = page.locator(".story").element_handle()
    page.keyboard.press("/")
    page.keyboard.type("check")
    moves_on(page)
    assert story.is_visible() and "open=" in page.url
    expect(page.get_by_label("Service", exact=True)).to_have_value("check")
    assert not serious_findings(page)


def test_updates_keep_the_zoom_and_the_scroll(page, site, running):
    wait_for(lambda: version(site, running) > "2026-01-05T00:01", "a minute of data")
    visit(page, f"/service/?run={running}&service=checkout")
    page.evaluate("scrollTo(0, 150)")
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 30, steps=4)
    page.mouse.up()
    page.wait_for_url(lambda url: "since=2026-01-05T00" in url)  # in UTC, whatever the browser's zone
    view = "[plot.layout.xaxis.range.map(at => at.slice(0, 19)), scrollY]"
    before = page.locator(".plot").evaluate(f"plot => {view}")
    moves_on(page)
    assert page.locator(".plot").evaluate(f"plot => {view}") == before


def test_pause_freezes_the_display_and_not_the_controller(page, site, running):
    visit(page, f"/?run={running}")
    page.get_by_role("button", name="Pause display").click()
    expect(page.locator("#display-notice")).to_contain_text("The controller is not")
    frozen = page.locator(".facts").text_content()
    wait_for(lambda: version(site, running)[11:16] not in frozen, "the controller to move on")
    page.wait_for_timeout(1500)
    assert page.locator(".facts").text_content() == frozen
    page.get_by_role("button", name="Resume display").click()
    expect(page.locator(".facts")).not_to_have_text(frozen)


def test_what_happens_while_disconnected_shows_on_reconnect(page, site):
    sockets, reachable = [], [True]

    def relay(socket):
        sockets.append(socket)
        if reachable[0]:
            socket.connect_to_server()

    page.route_web_socket("**/ws/**", relay)
    visit(page, f"/?run={site.simulation}")
    reachable[0] = False
    sockets[-1].close()
    expect(page.locator("#display-notice")).to_contain_text("out of date")
    with ExitStack() as afterwards:
        afterwards.callback(site.api.post, "/api/v1/pauses/resume/")
        site.api.post("/api/v1/pauses/", json={"reason": "while away"})
        expect(page.get_by_role("link", name="checkout", exact=True)).to_be_visible()
        reachable[0] = True
        sockets[-1].close()
        expect(page.locator("#writes-paused")).to_contain_text("while away")
        expect(page.locator("#connection")).to_have_text("Connected")


def test_the_api_page_needs_nothing_from_outside(page):
    page.goto("/api/docs/")
    expect(page.locator('[data-path="/api/v1/runs/"]').first).to_be_visible()
