"""The slide deck of the Present page, and the list in which a presenter selects and orders its slides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from core.reporting.slides import Slide
from core.reporting.templating import render_template
from pages import session
from pages.components import context
from pages.components.text import escape_markdown

_MOUNT_SCRIPT = """
export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".deck");
  root.release?.();
  root.innerHTML = data;
  root.release = runDeck(root);
  return root.release;
}
"""
_deck_component = st.components.v2.component(
    "deck",
    html='<div class="deck"></div>',
    css=render_template("deck.css"),
    js=render_template("save.js") + render_template("deck.js") + _MOUNT_SCRIPT,
)
_ADDED_SLIDE = session.WidgetKey[str]("added slide")


@dataclass
class _OrderState:
    slide_keys: list[str] = field(default_factory=list)


@dataclass
class _BookmarkState:
    is_applied: bool = False
    """Whether `?slides=` has been read. After that, the URL follows the session."""


def show_deck(html: str) -> None:
    """Show the deck, which runs in the browser so that a slide changes at once. `html` must be escaped."""
    _deck_component(data=html, key="deck")


def show_slide_list(slides: Mapping[str, Slide]) -> list[str]:
    """Return the keys of the selected slides. They are kept by site, and in the URL so that it can be bookmarked."""
    state = session.get_site_state(_OrderState, context.get_real_site_name())
    if not (bookmark := session.get_state(_BookmarkState)).is_applied:
        bookmark.is_applied, state.slide_keys = True, (session.SLIDES.get() or "").split(",")
    default_order = [key for key, slide in slides.items() if slide.is_default]
    order = [key for key in dict.fromkeys(state.slide_keys) if key in slides] or default_order
    if order == default_order:
        session.SLIDES.clear()
    else:
        session.SLIDES.set(",".join(order))

    def move_slide(key: str, index: int | None) -> None:
        others = [other for other in order if other != key]
        state.slide_keys = others if index is None else [*others[:index], key, *others[index:]]

    def add_slide() -> None:
        """Insert it after the last selected slide that precedes it in `slides`."""
        predecessors = list(slides)[: list(slides).index(_ADDED_SLIDE.value)]
        move_slide(_ADDED_SLIDE.value, max((order.index(key) + 1 for key in predecessors if key in order), default=0))

    with st.card("Slides"), st.container(gap="xsmall"):
        for index, key in enumerate(order):
            row = st.container(horizontal=True, vertical_alignment="center", gap="xxsmall", wrap=False)
            row.markdown(f":small[{escape_markdown(slides[key].name)}]", width="stretch")
            actions = {
                "Move up": ("arrow_upward", index - 1, index == 0),
                "Move down": ("arrow_downward", index + 1, index == len(order) - 1),
                "Leave out": ("close", None, len(order) == 1),
            }
            for action, (icon, new_index, is_disabled) in actions.items():
                style: dict[str, Any] = {"icon": f":material/{icon}:", "type": "tertiary", "disabled": is_disabled}
                row.button("", f"{action} {key}", action, move_slide, (key, new_index), **style)
        with st.container(horizontal=True, vertical_alignment="center"):
            if omitted := [key for key in slides if key not in order]:
                st.menu_button(
                    "Add a slide",
                    omitted,
                    key=_ADDED_SLIDE,
                    format_func=lambda key: escape_markdown(slides[key].name),
                    on_click=add_slide,
                    size="small",
                )
            if order != default_order:
                st.button("Start over", type="tertiary", on_click=state.slide_keys.clear)
    return order
