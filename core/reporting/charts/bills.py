"""A meter's bills against what was expected and what was metered."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...analytics.bills.review import CONTINUITY_FLAGS, BillStatus
from ...domain.time import DAY
from ...formatting import format_amount, format_unit
from ..bills import format_period
from .theme import BAND, HIGHLIGHT, NEUTRAL, OBSERVED, PREDICTED, TOO_HIGH, TOO_LOW, create_figure, escape_label

_FLAG_STYLES = {
    BillStatus.HIGH: ("Too high", TOO_HIGH),
    BillStatus.OVERCHARGE: ("More than metered", TOO_HIGH),
    BillStatus.LOW: ("Too low", TOO_LOW),
}


def plot_bills(rows: pd.DataFrame, unit: str) -> go.Figure:
    """Plot one meter's `rows` of `review_bills` per day, so that each bar's area is its bill's quantity.

    Only `start`, `end` and `quantity` are required. An estimate that stands is hatched, and a gap or overlap is shaded.
    """
    rows = rows.reindex(columns=[*dict.fromkeys([*rows, "status", "is_estimated", "expected", "metered"])])
    figure, bills = create_figure(y_title=f"{format_unit(unit)} a day"), rows[~rows["status"].isin(CONTINUITY_FLAGS)]
    _add_bars(figure, bills[~bills["status"].isin(_FLAG_STYLES)], "Billed", NEUTRAL, unit)
    for status, (name, colour) in _FLAG_STYLES.items():
        _add_bars(figure, bills[bills["status"] == status], name, colour, unit)
    day_counts = (bills["end"] - bills["start"]).dt.days
    if (is_known := bills["expected"].notna()).any():
        expected, lower, upper = ((bills[name] / day_counts)[is_known] for name in ("expected", "lower", "upper"))
        start, end = bills["start"][is_known], bills["end"][is_known]
        lower = lower.clip(lower=min(bills["quantity"].min(), 0))
        x, y = _join_shapes([start, end, end, start], [lower, lower, upper, upper])
        band = {"fill": "toself", "fillcolor": BAND, "line_width": 0, "hoverinfo": "skip", "zorder": -1}
        figure.add_scatter(x=x, y=y, mode="lines", name="Normal range", **band)
        x, y = _join_shapes([start, end], [expected, expected])
        figure.add_scatter(
            x=x, y=y, mode="lines", name="Expected", line={"color": PREDICTED, "width": 3}, hoverinfo="skip"
        )
    if bills["metered"].notna().any():
        middles, marker = (
            bills["start"] + (bills["end"] - bills["start"]) / 2,
            {"color": OBSERVED, "symbol": "diamond", "size": 8},
        )
        y = bills["metered"] / day_counts
        figure.add_scatter(x=middles, y=y, mode="markers", name="Metered", marker=marker, hoverinfo="skip")
    for _, row in rows[rows["status"].isin(CONTINUITY_FLAGS)].head(30).iterrows():
        figure.add_vrect(row["start"], row["end"], fillcolor=HIGHLIGHT, line_width=0)
    figure.update_xaxes(range=[rows["start"].min(), rows["end"].max()])
    return figure.update_layout(barmode="overlay", showlegend=True)


def _add_bars(figure: go.Figure, bills: pd.DataFrame, name: str, colour: str, unit: str) -> None:
    if bills.empty:
        return
    lengths, labels = bills["end"] - bills["start"], []
    for _, bill in bills.iterrows():
        amounts = {"Billed": bill["quantity"], "Expected": bill["expected"], "Metered": bill["metered"]}
        lines = [f"{label}: {format_amount(value, unit)}" for label, value in amounts.items() if pd.notna(value)]
        labels.append("<br>".join(map(escape_label, [format_period(bill["start"], bill["end"] - DAY), *lines])))
    figure.add_bar(
        x=bills["start"] + lengths / 2,
        y=bills["quantity"] / lengths.dt.days,
        width=(lengths * 0.94).dt.total_seconds() * 1000,
        name=name,
        marker={"color": colour, "pattern": {"shape": np.where(bills["is_estimated"].eq(True), "/", "")}},
        opacity=0.55 if colour == NEUTRAL else 0.9,
        hovertext=labels,
        hoverinfo="text",
    )


def _join_shapes(xs: list[pd.Series], ys: list[pd.Series]) -> tuple[list[object], list[object]]:
    """Return the points of one shape for each row, with None between shapes."""
    x, y = ([value for points in zip(*each, strict=True) for value in (*points, None)] for each in (xs, ys))
    return x, y
