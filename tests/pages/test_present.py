"""The Present, Report and Try a fault pages, in a real browser."""

import re

from tests.support.browser import DEMO, click, download_file, navigate_to, open_page, wait_until_idle

REAL_NAMES = re.compile("High.school|Middle.school|Elementary|Preschool|Bus.depot|District.office|Demo.district")


def get_slide_row(page, name):
    return page.get_by_role("group", name="Slides").get_by_test_id("stHorizontalBlock").filter(has_text=name)


def test_slides_are_reordered_bookmarked_presented_and_reset(page, server):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    open_page(page, f"/present?site={DEMO}")
    topics = page.locator(".slide .topic")
    click(page, "arrow_upward", scope=get_slide_row(page, "What was found"))
    click(page, "close", scope=get_slide_row(page, "How well the model knows it"))
    assert topics.all_text_contents()[:2] == ["A normal week", "What was found"]
    open_page(page, page.url)  # as from a bookmark
    assert topics.all_text_contents()[:2] == ["A normal week", "What was found"]

    click(page, "Start the talk")
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.locator(".stage:fullscreen .slide:visible .topic").inner_text() == "A normal week"
    assert page.locator(".stage").get_by_role("button").count() == 0
    page.evaluate("document.exitFullscreen()")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as picture").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    click(page, "Reset the demo")
    assert topics.all_text_contents()[:2] == ["A normal week", "How well the model knows it"]
    assert all(url.startswith((server, "data:", "blob:")) for url in requested_urls)


def test_names_stay_anonymized_across_pages_and_a_reload(page):
    open_page(page, f"/present?site={DEMO}&meter=Preschool")
    page.get_by_text("Hide real names").click()
    wait_until_idle(page)
    assert not REAL_NAMES.search(page.url + page.content() + page.locator(".deck").inner_html())
    page.keyboard.press("ArrowRight")  # with the focus still on the toggle
    assert page.get_by_role("heading", name="Meter 13", exact=True).is_visible()
    assert "nameless=true" in page.get_by_role("link", name="Make a handout").get_attribute("href")
    navigate_to(page, "Report")
    assert not REAL_NAMES.search(download_file(page, "Download the report").read_text("utf-8"))
    navigate_to(page, "Overview")
    open_page(page, page.url)
    assert page.get_by_text("changes are not kept").is_visible()
    assert "Meter 05" in page.content()
    assert not REAL_NAMES.search(page.url + page.content())

    with page.context.new_page() as new_tab:
        open_page(new_tab, f"/present?site={DEMO}&meter=Preschool")
        assert "Meter 13" in new_tab.content() and not REAL_NAMES.search(new_tab.url + new_tab.content())
        new_tab.get_by_text("Hide real names").click()
        wait_until_idle(new_tab)
    assert not [cookie for cookie in page.context.cookies() if "nameless" in cookie["name"]]


def test_replay_raises_an_incident_and_an_injected_fault_is_detected(page):
    open_page(page, f"/replay?site={DEMO}&meter=Elementary+school")
    assert page.get_by_text("No incident so far").is_visible()
    click(page, "Fast", "radio")
    page.get_by_role("button", name=re.compile("Play$")).click()
    page.get_by_text(re.compile(r"Raised on (2[89]|30) September 2026")).wait_for()
    navigate_to(page, "Try a fault")
    assert page.get_by_role("heading", name=re.compile(r"Caught after \d+ (hour|day)")).is_visible()
    open_page(page, f"/incidents?site={DEMO}&list=What would be caught?&meter=Preschool")
    page.get_by_role("button", name="Plant faults").wait_for()
    assert "/trial" in page.url and "meter=Preschool" in page.url
