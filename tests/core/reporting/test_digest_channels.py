"""The markup that each chat service receives, and the address in a digest's links."""

from urllib.parse import urlsplit

import pytest
import requests

from core.domain.config import SiteConfig
from core.errors import MeterwatchError
from core.reporting.digest.channels import send_to_url
from core.reporting.digest.message import Item, Section, render_message
from core.service.dashboard_url import resolve_dashboard_url, save_served_url
from core.service.recipients import create_notifier
from tests.support.receivers import serve_webhook

LINK = "http://localhost:8501/incidents?incident=1"
ITEMS = [Item("Gym_0 *a* [b](c) <!channel> @all", "42 kW above normal. " * 10, LINK)] * 6
MESSAGE = render_message("Oak *x*", [Section("New", ITEMS, "6 new")] * 2, LINK, "")


@pytest.fixture
def receive_payload(monkeypatch):
    """Return a function that sends `MESSAGE` to a URL, and returns the only request body. All go to loopback."""
    send_request = requests.Session.request
    with serve_webhook() as server:

        def redirect_request(session, method, url, **options):
            return send_request(
                session, method, f"http://127.0.0.1:{server.server_port}{urlsplit(url).path}", **options
            )

        def receive(url):
            send_to_url(MESSAGE, url)
            [payload] = server.received
            return payload

        monkeypatch.setattr(requests.Session, "request", redirect_request)
        yield receive


def test_slack_gets_names_without_backslashes_or_mentions(receive_payload):
    payload = receive_payload("slack://T1/B1/C1")
    assert not payload["mrkdwn"]
    assert "Gym_0 *a* [b](c) &lt;!channel&gt; @all" in payload["attachments"][0]["text"]
    assert LINK in payload["attachments"][0]["text"]


def test_mattermost_gets_escaped_names(receive_payload):
    text = receive_payload("mmost://127.0.0.1/token")["text"]
    assert r"Oak \*x\*" in text and r"Gym\_0 \*a\* \[b\]\(c\)" in text and f"](<{LINK}>)" in text
    assert "@all" not in text


def test_teams_gets_one_card_without_headings(receive_payload):
    *_, title, body = receive_payload("workflows://127.0.0.1/abc/def")["attachments"][0]["content"]["body"]
    assert title["text"].startswith(r"Oak \*x\*")
    assert body["text"].startswith("**New**") and body["text"].count(r"Gym\_0") == 12


@pytest.mark.parametrize(("scheme", "replacement"), [("http", "json://"), ("https", "jsons://")])
def test_error_for_a_plain_webhook_names_the_scheme_to_use(scheme, replacement):
    with pytest.raises(MeterwatchError, match=replacement) as error:
        create_notifier(f"{scheme}://127.0.0.1:9000/hook/secret")
    assert "secret" not in str(error.value)


def test_links_use_the_served_url_unless_one_is_configured(tmp_path, monkeypatch):
    monkeypatch.setenv("METERWATCH_WORKSPACE", str(tmp_path))
    assert resolve_dashboard_url(SiteConfig(), tmp_path) == "http://localhost:8501"
    save_served_url("http://localhost:9000")
    assert resolve_dashboard_url(SiteConfig(), tmp_path) == "http://localhost:9000"
    assert resolve_dashboard_url(SiteConfig(dashboard_url="https://example.org"), tmp_path) == "https://example.org"
