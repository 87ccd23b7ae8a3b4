"""The dashboard's navigation and server. Start it with `streamlit run dashboard.py`.

Nothing at the top level imports pandas, so that the server answers while `_start_services` is still importing.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Event, Thread

import streamlit as st
from starlette.middleware import Middleware

from core.auth.config import load_sharing_config
from core.auth.middleware import AccessMiddleware
from core.errors import MeterwatchError
from core.runtime import tune_for_short_process
from pages import session
from pages.components.auth_cookie import read_claims
from pages.components.plotly_preload import preload_plotly

ICON_PATH = Path(__file__).parent / "pages" / "components" / "icon.svg"

# group: {file in pages/, which is also the page's URL path: (title, icon)}
PAGES = {
    "Monitor": {
        "overview": ("Overview", "space_dashboard"),
        "incidents": ("Incidents", "notifications"),
        "meter": ("Meter", "speed"),
    },
    "Estate": {
        "buildings": ("Buildings", "apartment"),
        "opportunities": ("Opportunities", "lightbulb"),
        "savings": ("Savings", "savings"),
    },
    "Explore": {
        "model": ("Model", "forest"),
        "table": ("Any table", "table_chart"),
        "trial": ("Try a fault", "science"),
    },
    "Present": {
        "present": ("Present", "slideshow"),
        "report": ("Report", "print"),
    },
    "Set up": {
        "data": ("Data", "upload_file"),
        "calendar": ("Calendar", "calendar_month"),
        "settings": ("Settings", "settings"),
    },
}
# URL path: (page, query parameters to add). The default page has the empty path.
REDIRECTS: dict[str, tuple[str, dict[str, str]]] = {
    "": ("overview", {}),
    "diagnostics": ("model", {"view": "Diagnostics"}),
    "compare": ("model", {"view": "Compare"}),
    "forecast": ("model", {"view": "Forecast"}),
    "replay": ("present", {"view": "Replay"}),
}
METER_PAGES = {"meter", "model", "calendar", "present", "trial"}
BILLED_METER_PAGES = {"calendar", "data"}
EXPERIMENT_PAGES = {"model", "table"}
PRESENTATION_PAGES = {"present", "report", "trial"}
REAL_NAME_PAGES = {"data", "settings"}


def _redirect(path: str) -> None:
    target, parameters = REDIRECTS[path]
    st.switch_page(f"pages/{target}.py", query_params={**session.get_unbound_query(), **parameters})


def _show_navigation() -> st.Page:
    groups = {
        group: [
            st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:") for name, (title, icon) in pages.items()
        ]
        for group, pages in PAGES.items()
    }
    redirects = [
        st.Page(
            partial(_redirect, path), title="Opening", url_path=path or "home", default=not path, visibility="hidden"
        )
        for path in REDIRECTS
    ]
    return st.navigation({"": redirects, **groups}, expanded=True)


def main() -> None:
    # Before the navigation, which would otherwise fetch each page's favicon from the internet.
    st.set_page_config(page_icon=str(ICON_PATH), layout="wide", initial_sidebar_state=220)
    page = _show_navigation()
    st.set_page_config(f"{page.title} · Meterwatch")
    st.logo(str(ICON_PATH.with_name("logo.svg")), icon_image=str(ICON_PATH), size="large")
    with st.empty():  # always one element, so that the following elements keep their positions
        if not _is_started.is_set():
            preload_plotly()
    from pages.components.page_frame import show_page

    show_page(page, is_redirect=page.url_path in REDIRECTS)


def _start_services(stop_event: Event) -> None:
    """Import what the pages need, start the scheduler, and load the first site, while the browser is still loading."""
    import_module("pages.components.page_frame")  # first, so that `main` waits for this one module's import lock
    from core.service.dashboard_url import save_served_url
    from core.service.demo import create_demo_copy
    from core.service.scheduler import run_scheduler
    from core.service.workspace import Workspace

    Thread(target=run_scheduler, args=(stop_event,), daemon=True).start()
    save_served_url(_sharing.origin if _sharing else f"http://localhost:{st.get_option('server.port')}")
    with suppress(MeterwatchError, OSError):  # the first page raises the same error, and shows it
        if names := (workspace := Workspace()).list_site_names():
            workspace.get_site(names[0]).load_ledger().groups  # noqa: B018 (fills the caches that the Overview reads)
        else:
            create_demo_copy()
    _is_started.set()


@asynccontextmanager
async def _run_services(_: st.App) -> AsyncIterator[None]:
    tune_for_short_process()
    Thread(target=_start_services, args=(stop_event := Event(),), daemon=True).start()
    yield
    stop_event.set()


_sharing, _is_started = load_sharing_config(), Event()
# Given a function, Streamlit does not scan pages/. Otherwise a deep link would run its page without main().
app = st.App(
    main,
    lifespan=_run_services,
    middleware=[Middleware(AccessMiddleware, read_claims)],
    secrets={"auth": dict(_sharing.auth)} if _sharing else None,
)
