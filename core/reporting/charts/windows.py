"""A diagram of the input, gap and output windows."""

from functools import lru_cache

import plotly.graph_objects as go

from ...domain.settings import Windows
from ...formatting import format_hours
from .theme import BAND, CLOSED, OBSERVED, create_figure


@lru_cache(maxsize=16)
def plot_windows(windows: Windows) -> go.Figure:
    figure = create_figure(height=70)
    blocks = (
        ("Input", "seen", windows.input_hours, "rgba(127, 140, 153, 0.35)"),
        ("Gap", "hidden", windows.gap_hours, CLOSED),
        ("Output", "predicted", windows.output_hours, BAND),
    )
    for name, caption, hours, colour in blocks:
        if hours:
            text = f"<b>{name}</b><br>{format_hours(hours)}<br>{caption}"
            # On a linear scale, an hour beside twelve weeks would be too narrow for its label.
            figure.add_bar(x=[hours**0.25], y=[0], orientation="h", text=text, marker_color=colour)
    text_style = {"insidetextanchor": "middle", "textposition": "inside", "textangle": 0, "textfont_color": OBSERVED}
    hidden, margin = {"visible": False, "fixedrange": True}, dict.fromkeys("lrtb", 0)
    figure.update_traces(hoverinfo="skip", **text_style)
    return figure.update_layout(barmode="stack", bargap=0, showlegend=False, xaxis=hidden, yaxis=hidden, margin=margin)
