"""The site and meter that a browser tab has selected, and what its user may do with them.

Every site is behind a `SiteService`. The demo, files that are only tried, and anonymised copies are in temporary
workspaces that last as long as the tab.
"""

from dataclasses import dataclass, field

import streamlit as st

from core.domain.config import SiteConfig
from core.domain.meter import MeterSummary
from core.domain.site import Site
from core.errors import NoReadingsError
from core.service import demo
from core.service.anonymization import create_anonymous_copy, make_site_alias
from core.service.bills import list_billed_meters
from core.service.site_service import SiteService
from core.service.workspace import Workspace, create_temporary_site
from pages import session
from pages.components.cache import TRAINING_LABEL, show_progress
from pages.components.sign_in import get_people, get_role

_MAX_AUTO_EVALUATION_METERS = 50


@dataclass
class _SitesState:
    workspace: Workspace | None = None
    temporary_sites: dict[str, SiteService] = field(default_factory=dict)
    anonymous_copies: dict[str, SiteService] = field(default_factory=dict)
    """By the real name of the site."""
    copy_revisions: dict[str, str | None] = field(default_factory=dict)
    """For a restricted user, the revision that was copied, which changes with their buildings."""


@dataclass
class _TemporarySiteState:
    linked_version: object = None
    """The version that a link would restore."""


def can_edit() -> bool:
    """Return whether the user may change anything: settings, imports and backups."""
    return get_role() == "editor"


def can_decide() -> bool:
    """Return whether the user may follow up the meters that they see, as with a verdict."""
    return get_role() in ("editor", "building_editor")


def is_anonymized() -> bool:
    """Return whether each site is listed by an alias, and replaced by a temporary copy with no real names."""
    return bool(session.ANONYMIZED.get())


def is_stored() -> bool:
    """Return whether the current site is in the user's workspace."""
    return not is_anonymized() and get_workspace().find_site(get_site_name()) is not None


def is_read_only() -> bool:
    return is_stored() and not can_edit()


def get_workspace() -> Workspace:
    """Return the user's workspace. It enforces their role and buildings, so that no page has to."""
    state, read_only, people = session.get_state(_SitesState), not can_decide(), get_people()
    workspace = state.workspace  # their access can change while the tab is open
    if not workspace or (workspace.database.read_only, workspace.database.people) != (read_only, people):
        workspace = state.workspace = Workspace(read_only=read_only, people=people)
    return workspace


def get_site_aliases() -> dict[str, str]:
    """Return the real name of each site, by its alias."""
    names = [*get_workspace().list_site_names(), demo.SITE_NAME, *session.get_state(_SitesState).temporary_sites]
    return {make_site_alias(name, number): name for number, name in enumerate(dict.fromkeys(names), 1)}


def list_site_names() -> list[str]:
    return list(get_site_aliases() if is_anonymized() else get_site_aliases().values())


def get_site_name() -> str:
    """Return the current site's entry in `list_site_names`."""
    return session.SITE.get() or list_site_names()[0]


def get_real_site_name() -> str:
    return get_site_aliases().get(get_site_name(), demo.SITE_NAME) if is_anonymized() else get_site_name()


def get_service() -> SiteService:
    if not is_anonymized():
        return get_real_service(get_site_name())
    state, service = session.get_state(_SitesState), get_real_service(name := get_real_site_name())
    revision = service.get_revision() if service.is_restricted else None
    if name not in state.anonymous_copies or state.copy_revisions[name] != revision:
        state.anonymous_copies[name] = create_anonymous_copy(service, get_site_name())
        state.copy_revisions[name] = revision
    return state.anonymous_copies[name]


def get_real_service(name: str) -> SiteService:
    """Return the site with the real name `name`. Each tab has its own copy of the demo."""
    if service := get_workspace().find_site(name):
        return service
    temporary_sites = session.get_state(_SitesState).temporary_sites
    if name == demo.SITE_NAME and name not in temporary_sites:
        with show_progress(TRAINING_LABEL) as progress:
            add_temporary_site(name, demo.create_demo_copy(progress))
    return temporary_sites.get(name) or get_workspace().get_site(name)


def get_evaluated_service() -> SiteService:
    """Return the current site with its incidents up to date. A large site is slow, so the user must ask first."""
    service, meter_count = get_service(), len(get_meter_summaries())
    evaluation = service.get_last_evaluation()
    if meter_count > _MAX_AUTO_EVALUATION_METERS and evaluation and not evaluation.is_current:
        placeholder = st.empty()
        with placeholder.container(horizontal=True, vertical_alignment="center"):
            st.caption(":material/history: There have been changes since these meters were judged.", width="content")
            if not st.button("Judge again", size="small"):
                return service
        placeholder.empty()
    with show_progress(TRAINING_LABEL) as progress:
        service.refresh_evaluation(progress)
    return service


def select_site(name: str) -> None:
    """Make the site with the real name `name` the current one, from the next script run."""
    aliases = {real_name: alias for alias, real_name in get_site_aliases().items()} if is_anonymized() else {}
    session.get_state(session.NavigationState).next_site_name = aliases.get(name, name)


def open_temporary_site(site: Site) -> str:
    """Select `site` without storing it, and return its entry in the list of sites."""
    name = f"{site.name} (not kept)"
    session.get_state(_SitesState).temporary_sites[name] = create_temporary_site(site)
    session.clear_site_state(name)
    select_site(name)
    return name


def has_temporary_site(name: str) -> bool:
    return name in session.get_state(_SitesState).temporary_sites


def add_temporary_site(name: str, service: SiteService) -> None:
    """List `service`, which a new tab can already restore, under `name`."""
    session.get_state(_SitesState).temporary_sites[name] = service
    session.get_site_state(_TemporarySiteState, name).linked_version = _get_version(service)


def pop_edited_temporary_site() -> SiteService | None:
    """Return the current site, once for each version, if it is temporary and no link can restore that version."""
    if is_anonymized() or is_stored():
        return None
    state, service = session.get_site_state(_TemporarySiteState), get_service()
    previous, state.linked_version = state.linked_version, _get_version(service)
    return service if previous != state.linked_version else None


def _get_version(service: SiteService) -> object:
    return service.get_revision(), service.load_config()


def clear_anonymous_copies() -> None:
    session.get_state(_SitesState).anonymous_copies.clear()


def reset_demo() -> None:
    """Drop this tab's copies of the demo, and its session state under the real name and the alias."""
    state = session.get_state(_SitesState)
    state.temporary_sites.pop(demo.SITE_NAME, None)
    state.anonymous_copies.pop(demo.SITE_NAME, None)
    for name in (demo.SITE_NAME, get_site_name()):
        session.clear_site_state(name)


def get_config() -> SiteConfig:
    return get_service().load_config()


def get_meter_summaries() -> dict[str, MeterSummary]:
    """Return the meters with readings and, on a page that accepts them, those with only bills."""
    service = get_service()
    summaries = service.list_meters()
    if session.get_state(session.NavigationState).accepts_billed_meters:
        summaries |= {name: each for name, each in list_billed_meters(service).items() if name not in summaries}
    if summaries:
        return summaries
    if service.list_meter_names():
        raise NoReadingsError(
            f"This page needs daily or finer readings, and {get_site_name()} has only bills. Ask the supplier for "
            "interval data, and add it on the Data page."
        )
    raise NoReadingsError(f"{get_site_name()} has no readings yet. Add a file on the Data page.")


def get_meter_name() -> str:
    summaries = get_meter_summaries()
    return name if (name := session.METER.get() or "") in summaries else next(iter(summaries))


def build_query(**parameters: str) -> dict[str, str]:
    """Return the query of a link to the current site. Names stay anonymised, even in a new tab."""
    if "meter" in parameters:
        parameters["meter"] = get_config().get_display_name(parameters["meter"])  # a bound widget's URL has its label
    return {"site": get_site_name(), **parameters} | ({str(session.ANONYMIZED): "true"} if is_anonymized() else {})
