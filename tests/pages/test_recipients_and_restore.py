"""Recipients' secrets and restoring, in a real browser."""

from core.service.recipients import add_recipient
from tests.support.browser import click, get_main_text, open_page, wait_until_idle
from tests.support.receivers import SECRET, serve_smtp
from tests.support.storage import import_meters, load_values, make_meter


def test_overview_names_who_needs_a_password_until_it_is_entered(page, service):
    with serve_smtp() as mail:
        service.database.secrets.delete_secret(add_recipient(service, mail.url, "Staff").secret_id)
        open_page(page, f"/overview?site={service.name}")
        assert "Staff gets no digest until its password" in get_main_text(page)
        click(page, "Open the alert settings", "link")
        page.get_by_text("the password of me at 127.0.0.1").wait_for()
        page.get_by_role("textbox", name="Password", exact=True).fill(SECRET)
        page.get_by_role("button", name="Save", exact=True).click()
        click(page, "Send a test")
    assert (len(mail.received), SECRET in page.content()) == (1, False)
    open_page(page, f"/overview?site={service.name}")
    assert "gets no digest" not in get_main_text(page)


def test_recipient_from_a_variable_is_added_and_removed(page, service):
    open_page(page, f"/settings?site={service.name}&section=Alerts")
    click(page, "From a variable", "radio")
    page.get_by_role("textbox", name="Environment variable").fill("UNSET_DIGEST_URL")
    click(page, "Add recipient")
    assert "variable UNSET_DIGEST_URL is set" in get_main_text(page)
    click(page, "Remove")
    assert service.load_config().recipients == ()


def test_restore_asks_for_the_write_ahead_log_and_applies_it(page, service):
    path = service.database.path
    with service.begin_read():  # an open reader prevents the checkpoint
        import_meters(service, make_meter([1], name="Shed"))
        files = [
            {"name": name, "mimeType": "application/octet-stream", "buffer": path.with_name(name).read_bytes()}
            for name in (path.name, f"{path.name}-wal")
        ]
    import_meters(service, make_meter([2], name="Shed"))
    for selected_files in (files[:1], files):
        open_page(page, f"/settings?site={service.name}&section=Backup")
        page.get_by_role("region", name="A backup").locator("input").set_input_files(selected_files)
        wait_until_idle(page)
        click(page, "Restore")
        assert ("-wal beside it?" in page.get_by_role("dialog").inner_text()) == (len(selected_files) == 1)
    click(page, "Yes, restore it")
    assert load_values(service, "Shed") == [1]
