"""Soak test with concurrent tabs on the demo: `python -m benchmarks.browsers [--tabs 10] [--minutes 10]`.

It prints the errors and the server's memory minute by minute. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import os
import random
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from playwright.async_api import Error, async_playwright

from benchmarks.processes import list_child_pids, measure_memory_mb
from tests.support.browser import CHROMIUM_ARGUMENTS, CHROMIUM_PATH, IDLE_SECONDS, IS_IDLE_SCRIPT, run_server

THINK_TIME_SECONDS = (1, 4)
TIMEOUT_MS = 120_000


async def perform_random_action(page, rng):
    """Open a page, select another meter, or with probability 0.05 start a new session."""
    meter_selector, draw = page.get_by_role("combobox", name="Meter", exact=True).first, rng.random()
    if page.url == "about:blank" or draw < 0.05:
        await page.goto("/overview")
        await page.get_by_test_id("stSidebarNav").wait_for()
    elif draw < 0.35 and await meter_selector.is_visible():
        await meter_selector.click()
        await page.get_by_role("option").first.wait_for()
        await rng.choice(await page.get_by_role("option").all()).click()
    else:
        await rng.choice(await page.get_by_test_id("stSidebarNav").get_by_role("link").all()).click()
    await page.evaluate("window.idleSince = performance.now()")
    await page.wait_for_function(IS_IDLE_SCRIPT, arg=IDLE_SECONDS, polling=100)


async def simulate_user(page, rng, deadline, latencies, errors):
    """Act until `deadline`. Append each traceback, error message, script error and timeout to `errors`."""
    page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
    while (start := time.monotonic()) < deadline:
        try:
            await perform_random_action(page, rng)
            latencies.append(time.monotonic() - start - IDLE_SECONDS)
            # Replay shows a new incident in the same red box as an error.
            messages = page.get_by_test_id("stAlertContentError").filter(has_not_text="notifications_active")
            failures = page.get_by_test_id("stException").or_(messages)
            errors += [f"{page.url}: {text}" for text in await failures.all_inner_texts()]
        except Error as error:
            errors.append(f"{page.url}: {error}")
            await page.goto("about:blank")
        await asyncio.sleep(rng.uniform(*THINK_TIME_SECONDS))


async def run_soak_test(url, server_pid, tab_count, minutes):
    latencies, errors, start = [], [], time.monotonic()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_ARGUMENTS)
        context = await browser.new_context(base_url=url, viewport={"width": 1280, "height": 900})
        context.set_default_timeout(TIMEOUT_MS)
        pages = [await context.new_page() for _ in range(tab_count)]
        deadline = start + 60 * minutes
        users = asyncio.gather(
            *(simulate_user(page, random.Random(seed), deadline, latencies, errors) for seed, page in enumerate(pages))
        )
        print("minute  actions  median wait  errors so far  server memory")
        for minute in range(1, minutes + 1):
            await (asyncio.sleep(start + 60 * minute - time.monotonic()) if minute < minutes else users)
            latency, memory_mb = median(latencies or [float("nan")]), measure_memory_mb(server_pid)
            print(f"{minute:6} {len(latencies):8} {latency:10.1f} s {len(errors):14} {memory_mb:11.0f} MB", flush=True)
            latencies.clear()
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tabs", type=int, default=10)
    parser.add_argument("--minutes", type=int, default=10)
    options = parser.parse_args()
    with TemporaryDirectory() as workspace, run_server(workspace) as url:
        [server_pid] = list_child_pids(os.getpid())
        errors = asyncio.run(run_soak_test(url, server_pid, options.tabs, options.minutes))
    sys.exit("\n".join(errors) or 0)


if __name__ == "__main__":
    main()
