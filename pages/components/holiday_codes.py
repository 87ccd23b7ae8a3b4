"""The select box for the country or region of public holidays."""

import streamlit as st


def select_code(
    label: str,
    names: dict[str, str],
    code: str | None,
    none_label: str,
    key: str | None = None,
    is_disabled: bool = False,
) -> str | None:
    """Return the selected key of `names`, initially `code`, or None for the option `none_label`."""
    codes = [None, *names]
    index = codes.index(code) if code in codes else 0
    return st.selectbox(
        label, codes, index, lambda each: names.get(each or "", none_label), key, disabled=is_disabled or not names
    )
