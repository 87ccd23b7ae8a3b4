"""A real server and a real Chromium, for tests, benchmarks and screenshots."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEMO = "Demo district (simulated)"
CHROMIUM_PATH = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]

IDLE_SECONDS = 0.3
IS_IDLE_SCRIPT = """idleSeconds => {
    const app = document.querySelector('[data-testid=stApp]');
    const isBusy = app?.dataset.testScriptState !== 'notRunning' || app.dataset.testConnectionState !== 'CONNECTED'
        || document.querySelector('[data-testid=stSkeleton], [data-testid=stAppSkeleton], [data-stale=true]')
        || [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
            .some(chart => chart.checkVisibility() && !chart.querySelector('.main-svg'));
    if (isBusy) window.idleSince = performance.now();
    return performance.now() - window.idleSince > idleSeconds * 1000;
}"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def run_server(workspace, command=(sys.executable, "-m", "core.cli"), cwd=ROOT, options=()):
    """Run `meterwatch serve` on the directory `workspace`, and yield its URL."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {
        "METERWATCH_CACHE": str(Path(workspace, "cache")),
        **os.environ,
        "METERWATCH_WORKSPACE": str(workspace),
    }
    arguments = [*command, "serve", "--no-browser", "--port", str(port), *options]
    with subprocess.Popen(arguments, cwd=cwd, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            _wait_for_server(url, process)
            yield url
        finally:
            process.terminate()


def _wait_for_server(url, process):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return opener.open(f"{url}/_stcore/health", timeout=10).close()
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"The server at {url} did not start; its exit code is {process.poll()}.")


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_ARGUMENTS) as browser,
    ):
        yield browser


def wait_until_idle(page):
    """Wait until the page has finished running and rendering, and fail if it shows a traceback."""
    page.evaluate("window.idleSince = performance.now()")
    page.wait_for_function(IS_IDLE_SCRIPT, arg=IDLE_SECONDS, polling=50, timeout=180_000)
    tracebacks = page.get_by_test_id("stException").all_inner_texts()
    assert not tracebacks, tracebacks[0]


def open_page(page, url):
    page.goto(url)
    page.get_by_test_id("stMain").get_by_test_id("stElementContainer").first.wait_for(state="attached")
    wait_until_idle(page)


def click(page, name, role="button", scope=None):
    """Click the one element of `scope` (default: `page`) with `role` and the accessible `name`, and wait until idle."""
    (scope or page).get_by_role(role, name=name).click()
    wait_until_idle(page)


def navigate_to(page, title):
    click(page, title, "link", page.get_by_test_id("stSidebarNav"))


def get_main_text(page):
    return page.get_by_test_id("stMain").inner_text()


def open_popover(page, label):
    page.keyboard.press("Escape")
    page.get_by_test_id("stPopoverBody").wait_for(state="detached")
    page.get_by_test_id("stPopoverButton").filter(has_text=label).click()
    return page.get_by_test_id("stPopoverBody")


def download_file(page, label):
    """Click the download button `label`, and return the path of the file."""
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=label).first.click()
    return download.value.path()


def select_grid_cell(page, grid_name, row_text, cell_text):
    """Select a cell by its text and its row's. A grid is a canvas, so this focuses its accessible fallback."""
    grid = page.get_by_role("region", name=grid_name)
    grid.get_by_test_id("data-grid-canvas").focus()  # on gaining focus, a grid selects its first cell
    wait_until_idle(page)
    rows = grid.get_by_role("row", include_hidden=True)
    rows.filter(has_text=row_text).get_by_role("gridcell", name=cell_text, include_hidden=True).focus()


def get_chart(page, name):
    """Return the Plotly element of the chart with the accessible `name`, a whole string or a pattern."""
    return page.get_by_role("figure", name=name, exact=True).locator(".js-plotly-plot")


def get_trace_values(page, chart_name, trace_name):
    """Return the y values of a trace, as the browser rendered them."""
    script = "(chart, name) => Array.from(chart._fullData.find(trace => trace.name === name).y)"
    return get_chart(page, chart_name).evaluate(script, trace_name)


def select_option(page, label, option):
    """Select `option` by keyboard, since a click on the selected option may leave the list open."""
    combobox = page.get_by_role("combobox", name=label).first
    combobox.fill("")
    combobox.fill(option)
    page.get_by_role("option", name=option, exact=True).wait_for()
    combobox.press("Enter")
    page.get_by_test_id("stSelectboxVirtualDropdown").wait_for(state="detached")
    wait_until_idle(page)


def fill_popover_input(page, popover, label, text):
    field = open_popover(page, popover).get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")
    wait_until_idle(page)


def upload_table(page, path, target):
    """Open the file `path` on the Any table page, and select its column `target`."""
    open_page(page, "/table")
    open_popover(page, "Open a table").locator("input[type=file]").set_input_files(path)
    page.get_by_text("Pick the target").wait_for()
    page.keyboard.press("Escape")
    select_option(page, "Target", target)
