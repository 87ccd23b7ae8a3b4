"""Typed access to a browser tab's session state and query parameters. No other module touches either."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

T = TypeVar("T")


class WidgetKey(str, Generic[T]):
    """The `key` of a widget whose value is read in a callback, or set before the widget is drawn."""

    @property
    def value(self) -> T:
        return cast(T, st.session_state[self])

    def get(self) -> T | None:
        return cast(T | None, st.session_state.get(self))

    def get_linked(self) -> T | str | None:
        """Return the value of a widget that is bound to the URL, even before it is first drawn."""
        return self.get() or st.query_params.get(self)

    def set(self, value: T) -> None:
        st.session_state[self] = value

    def exists(self) -> bool:
        return self in st.session_state


@dataclass(frozen=True)
class QueryParameter:
    name: str

    def get(self) -> str | None:
        return st.query_params.get(self.name)

    def get_all(self) -> list[str]:
        return st.query_params.get_all(self.name)

    def set(self, value: str) -> None:
        st.query_params[self.name] = value

    def clear(self) -> None:
        st.query_params.pop(self.name, None)


# The widgets with these keys are bound to the query parameter of the same name.
SITE = WidgetKey[str]("site")
METER = WidgetKey[str]("meter")
ANONYMIZED = WidgetKey[bool]("nameless")
VIEW = WidgetKey[str]("view")
CALENDAR_TAB = WidgetKey[str]("tab")

ABOUT = QueryParameter("about")
EXPERIMENT = QueryParameter("experiment")
INCIDENT = QueryParameter("incident")
SLIDES = QueryParameter("slides")
TABLE = QueryParameter("table")


def get_unbound_query() -> dict[str, list[str]]:
    """Return the query parameters that no widget holds. Streamlit carries the others to the next page itself."""
    return {name: st.query_params.get_all(name) for name in st.query_params if name not in st.session_state}


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button started this script run."""
    run_context = get_script_run_ctx()
    return bool(run_context and run_context.is_history_navigation)


@dataclass
class NavigationState:
    is_exploring: bool = False
    """Whether the current page is Model or Any table, where model overrides apply."""
    accepts_billed_meters: bool = False
    """Whether the current page can show a meter that has only bills."""
    site_name: str = ""
    """The current site. Streamlit drops the value of `SITE` on a page without the site selector."""
    next_site_name: str | None = None
    """The site to select in the next script run, since a widget's value cannot be set after it is drawn."""


def get_state(state_type: type[T]) -> T:
    """Return this tab's mutable instance of `state_type`, a dataclass with a default for every field."""
    return _get_instance(st.session_state, state_type)


def get_site_state(state_type: type[T], site_name: str | None = None) -> T:
    """Return this tab's instance of `state_type` for `site_name`, by default the current site."""
    site_name = site_name or SITE.get() or get_state(NavigationState).site_name
    return _get_instance(get_state(_SiteStates).by_site.setdefault(site_name, {}), state_type)


def clear_site_state(site_name: str) -> None:
    """Drop the states of `site_name`, and the value of every widget whose key ends in " of `site_name`"."""
    get_state(_SiteStates).by_site.pop(site_name, None)
    for key in [key for key in map(str, st.session_state) if key.endswith(f" of {site_name}")]:
        del st.session_state[key]


@dataclass(frozen=True)
class InputGroup:
    """Widgets that are reset together. A widget keeps its value for as long as its key is unchanged."""

    name: str

    def get_key(self, widget_name: str) -> str:
        return f"{self.name} {get_state(_ResetCounts).by_group.get(self.name, 0)} {widget_name}"

    def reset(self) -> None:
        counts = get_state(_ResetCounts).by_group
        counts[self.name] = counts.get(self.name, 0) + 1


@dataclass
class _SiteStates:
    by_site: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass
class _ResetCounts:
    by_group: dict[str, int] = field(default_factory=dict)


def _get_instance(store: Any, state_type: type[T]) -> T:
    # Keyed by name, since a class in a page script is defined again in each script run.
    key = f"{state_type.__module__}.{state_type.__qualname__}"
    if key not in store:
        store[key] = state_type()
    return cast(T, store[key])
