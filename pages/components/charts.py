"""Plotly charts and CSV downloads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from core.domain.time import to_wall_clock
from core.io.csv_output import to_csv
from pages import session


@dataclass
class _ZoomState:
    ranges: dict[str, list[pd.Timestamp]] = field(default_factory=dict)
    """The local start and end that were selected, by chart and span of its data."""


def show_chart(figure: go.Figure, name: str, key: str | None = None, **options: Any) -> Any:
    """Show `figure` with a button that saves an image. `name` is its accessible name and the image's filename."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]] if "on_select" in options else [["toImage", "zoom2d", "resetScale2d"]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    return st.plotly_chart(figure, key=key, config=config, alt=name, **options)


@st.fragment
def show_zoomable_chart(
    frame: pd.DataFrame, plot: Callable[[pd.DataFrame], go.Figure], timezone: str, name: str, key: str
) -> None:
    """Show `plot(frame)`, where `frame` has a UTC index. Selecting a range plots it again at full resolution."""
    ranges, range_key = session.get_state(_ZoomState).ranges, f"{key} {frame.index.min()} {frame.index.max()}"
    local_index = to_wall_clock(frame.index, timezone)

    def select_rows(start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        return frame[(local_index >= start) & (local_index <= end)]

    def zoom_in() -> None:
        for box in session.WidgetKey[Any](key).value.selection.box:
            edges = sorted(pd.Timestamp(edge) for edge in box["x"])
            if len(select_rows(*edges)) > 1:
                ranges[range_key] = edges

    def zoom_out() -> None:
        ranges.pop(range_key, None)

    figure = plot(select_rows(*ranges[range_key]) if range_key in ranges else frame)
    figure.update_layout(dragmode="select", selectdirection="h")
    show_chart(figure, name, key, on_select=zoom_in, selection_mode="box")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Drag across the chart to zoom in.", width="content")
        if range_key in ranges:
            st.button("Zoom out", f"{key} out", icon=":material/zoom_out:", size="small", on_click=zoom_out)


def show_csv_download(label: str, build_table: Callable[[], pd.DataFrame], filename: str) -> None:
    """Show a download button. `build_table` runs on a click, outside the script run, so it cannot use `context`."""
    st.download_button(
        label, lambda: to_csv(build_table()), filename, "text/csv", on_click="ignore", icon=":material/download:"
    )
