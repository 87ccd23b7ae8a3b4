"""A calendar of one year: one row per month, one cell per day, and a bar for the day's use in each cell."""

import pandas as pd
import plotly.graph_objects as go

from ...domain.calendar import DAY_TYPES
from ...formatting import format_amount, format_date
from .theme import CLOSED, OBSERVED, create_figure, escape_label

CELL_WIDTH = 0.9
CELL_HEIGHT = 0.86
BAR_HEIGHT = 0.72
FILLS = {
    DAY_TYPES["open"]: "rgba(20, 160, 152, 0.22)",
    DAY_TYPES["half"]: "rgba(230, 175, 30, 0.62)",
    DAY_TYPES["staff"]: "rgba(148, 103, 189, 0.55)",
    DAY_TYPES["closed"]: "rgba(127, 140, 153, 0.45)",
    "Weekend": CLOSED,
    "Presumed open": "rgba(20, 160, 152, 0.1)",
}


def plot_calendar_year(days: pd.DataFrame, daily_usage: pd.Series, unit: str) -> go.Figure:
    """Plot one year of `Calendar.get_days` with `daily_usage`. Each cell's first `customdata` value is its date."""
    dates = pd.DatetimeIndex(days.index)
    months = dates.to_period("M").unique()
    cells = days.assign(
        # Every month starts under its own weekday, so that weekends line up.
        x=dates.day - 1 + (dates.day_of_week - dates.day + 1) % 7,
        y=dates.month.max() - dates.month,
        date=dates.strftime("%Y-%m-%d"),
        title=[format_date(day, weekday=True) for day in dates],
        reason=days["reason"].map(escape_label),
        usage=daily_usage,
    )
    cells["amount"] = [escape_label(format_amount(value, unit)) for value in cells["usage"]]
    cells.loc[cells["usage"].isna(), "amount"] = "No complete readings"
    cells["category"] = cells["day_type"].map(DAY_TYPES)
    cells.loc[~cells["known"], "category"] = "Presumed open"
    cells.loc[cells["reason"] == "Weekend", "category"] = "Weekend"

    figure = create_figure(height=60 + 36 * len(months))
    for category, fill in FILLS.items():
        if len(subset := cells[cells["category"] == category]):
            figure.add_bar(
                name=category,
                x=subset["x"],
                y=[CELL_HEIGHT] * len(subset),
                base=subset["y"],
                width=CELL_WIDTH,
                marker={"color": fill, "line": {"width": 0}, "cornerradius": 3},
                selected={"marker": {"opacity": 1}},
                unselected={"marker": {"opacity": 0.4}},
                customdata=subset[["date", "title", "category", "reason", "amount"]],
                hovertemplate="<b>%{customdata[1]}</b><br>%{customdata[2]} · %{customdata[3]}<br>%{customdata[4]}"
                "<extra></extra>",
            )
    heights = (cells["usage"] / cells["usage"].abs().quantile(0.99)).clip(0, 1) * BAR_HEIGHT
    style = {"width": 0.2, "hoverinfo": "skip", "unselected": {"marker": {"opacity": 0.6}}}
    marker = {"color": OBSERVED, "opacity": 0.6, "line": {"width": 0}}
    figure.add_bar(name="Use that day", x=cells["x"] + 0.27, y=heights, base=cells["y"], marker=marker, **style)
    # The dates are the labels of invisible bars, since those shrink to fit their cells.
    boxes = {"x": cells["x"] - 0.14, "y": [0.6] * len(cells), "base": cells["y"] + 0.32, "width": 1}
    hidden = {"marker": {"color": "rgba(0, 0, 0, 0)", "line": {"width": 0}}, "hoverinfo": "skip", "showlegend": False}
    position = {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
    font = {"textfont": {"size": 10, "color": OBSERVED}, "unselected": {"textfont": {"color": OBSERVED}}}
    figure.add_bar(text=dates.day.astype(str), **boxes, **hidden, **position, **font)
    axis_style = {"showgrid": False, "zeroline": False, "showline": False, "ticks": "", "fixedrange": True}
    weekdays = {"tickvals": list(range(37)), "ticktext": list("MTWTFSS" * 6)[:37], "tickangle": 0}
    rows = [row + CELL_HEIGHT / 2 for row in reversed(range(len(months)))]
    figure.update_xaxes(range=[-0.6, 36.6], **weekdays, **axis_style)
    figure.update_yaxes(range=[-0.1, len(months)], tickvals=rows, ticktext=months.strftime("%b"), **axis_style)
    legend = {"itemclick": False, "itemdoubleclick": False}
    return figure.update_layout(barmode="overlay", hovermode="closest", legend=legend)
