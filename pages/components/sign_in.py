"""Sign-in for a shared dashboard."""

import streamlit as st

from core.auth.claims import get_id_entry, get_verified_email
from core.auth.config import Role, load_sharing_config
from pages.components.text import escape_markdown

_ROLE_NOTES: dict[Role | None, str] = {
    "viewer": "You can look, but not change anything.",
    "building_viewer": "You can look at the buildings that list you among their people.",
    "building_editor": "You can follow up the buildings that list you among their people.",
}


def get_role() -> Role | None:
    """Return the current user's role. On a dashboard that is not shared, the local user is an editor."""
    sharing = load_sharing_config()
    return sharing.get_role(st.user) if sharing else "editor"


def get_people() -> frozenset[str] | None:
    """Return the entries of `Building.people` that the current user matches, or None if they may see every building."""
    sharing = load_sharing_config()
    return sharing.get_people(st.user) if sharing else None


def get_user_email() -> str:
    """Return the signed-in user's verified address, or an empty string. An unverified one is followed by the id."""
    if not (sharing := load_sharing_config()) or not st.user.get("is_logged_in"):
        return ""
    metadata_url, label = sharing.auth["server_metadata_url"], st.user.get("email") or st.user.get("preferred_username")
    return get_verified_email(st.user, metadata_url) or f"{label or 'user'} ({get_id_entry(st.user, metadata_url)})"


def require_sign_in() -> bool:
    """Return whether the user has a role. If not, show the sign-in screen."""
    if get_role():
        return True
    with st.container(horizontal_alignment="center"), st.container(width=440):
        st.space("large")
        if st.user.get("is_logged_in"):
            st.title("You are not on the list", anchor=False)
            _explain_refusal()
            st.button("Sign out", icon=":material/logout:", on_click=st.logout)
        else:
            st.title("Sign in to Meterwatch", anchor=False)
            st.write("Use your work account to see your buildings.")
            st.button("Sign in", type="primary", icon=":material/login:", on_click=st.login)
    return False


def _explain_refusal() -> None:
    sharing = load_sharing_config()
    metadata_url = sharing.auth["server_metadata_url"] if sharing else ""
    email = get_verified_email(st.user, metadata_url)
    explanation = "" if email else "Your e-mail address is not verified. "
    st.write(f"{explanation}Ask whoever runs this dashboard to allow:")
    st.code(email or get_id_entry(st.user, metadata_url), language=None, wrap_lines=True)


def show_account() -> None:
    if email := get_user_email():
        st.sidebar.caption(f"Signed in as {escape_markdown(email)}. {_ROLE_NOTES.get(get_role(), '')}")
        st.sidebar.button("Sign out", icon=":material/logout:", type="tertiary", on_click=st.logout)
