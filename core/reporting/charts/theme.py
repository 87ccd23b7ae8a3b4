"""Colours for light and dark backgrounds, the base layout, and label escaping."""

import html

import plotly.graph_objects as go

# Streamlit replaces this value with the theme's first chart colour, which is dark on light and light on dark; elsewhere
# it is black. A rendered chart keeps its colour after a change of theme, so both must be visible on either background.
OBSERVED = "#000001"
PREDICTED = "#14A098"
BAND = "rgba(20, 160, 152, 0.2)"
TOO_HIGH = "#E2600C"
TOO_LOW = "#3D7FF0"
EXCESS = "rgba(226, 96, 12, 0.45)"
SHORTFALL = "rgba(61, 127, 240, 0.4)"
NEUTRAL = "#7F8C99"
CLOSED = "rgba(127, 140, 153, 0.14)"
HIGHLIGHT = "rgba(226, 170, 12, 0.16)"
GUIDE_LINE = {"color": NEUTRAL, "width": 1, "dash": "dash"}


def create_figure(x_title: str = "", y_title: str = "", height: int = 380) -> go.Figure:
    """Return an empty figure with the legend on top. `x_title` and `y_title` are escaped."""
    x_axis, y_axis = (
        {"title": {"text": escape_label(title), "standoff": 10} if title else None, "automargin": True}
        for title in (x_title, y_title)
    )
    margin = {"l": 0, "r": 8, "t": 8, "b": 0}
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
    return go.Figure(layout={"height": height, "margin": margin, "legend": legend, "xaxis": x_axis, "yaxis": y_axis})


def escape_label(text: str) -> str:
    """Escape `text` for a title, legend or hover label, where Plotly interprets HTML, templates and LaTeX."""
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def shorten_label(text: str, max_length: int = 22) -> str:
    """Escape `text`, eliding the middle beyond `max_length`, since long names often differ only at the end."""
    tail = max_length // 3
    return escape_label(text if len(text) <= max_length else f"{text[: max_length - tail - 1].rstrip()}…{text[-tail:]}")
