"""Loading Plotly in the browser before the first chart needs it."""

import json
from pathlib import Path

import streamlit as st

_HIDING_STYLE = '<style>[data-testid="stElementContainer"]:has(.plotly-preload) { display: none; }</style>'


def preload_plotly() -> None:
    """Have the browser evaluate Streamlit's Plotly bundle, which takes a second, while it waits for the server."""
    static_directory = Path(st.__file__).with_name("static")
    paths = static_directory.glob("static/js/PlotlyChart.*.js")
    script = "".join(f"import({json.dumps(f'./{path.relative_to(static_directory).as_posix()}')});" for path in paths)
    st.html(f'<div class="plotly-preload"></div>{_HIDING_STYLE}<script>{script}</script>', unsafe_allow_javascript=True)
