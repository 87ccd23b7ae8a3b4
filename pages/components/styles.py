"""The few style rules that Streamlit's theme has no option for."""

import streamlit as st

INCIDENT_TABLE_KEY = "incident-table"
CALENDAR_GRID_KEY = "calendar-grid"
PRIMARY_FILL = "#0B7A75"
"""Behind white text. The dark theme's `primaryColor` is also a text colour, so it is too light for that."""


def _select_observed_lines(theme: str) -> str:
    """Return a selector for the lines drawn in the first chart colour of `theme`, which outlasts a change of theme."""
    red, green, blue = bytes.fromhex(st.get_option(f"theme.{theme}.chartCategoricalColors")[0].removeprefix("#"))
    return f'.js-line[style*="stroke: rgb({red}, {green}, {blue})"]'


def apply_styles() -> None:
    st.html(f"""
<style>
{_select_observed_lines("light")}, {_select_observed_lines("dark")} {{
  stroke: light-dark(#435466, #B4C1CC) !important;
}}
[data-testid^="stBaseButton-primary"]:enabled, [data-testid="stMultiSelect"] [data-tag] {{
  background-color: {PRIMARY_FILL};
  border-color: {PRIMARY_FILL};
}}
[data-testid^="stBaseButton-primary"]:enabled:is(:hover, :focus-visible) {{ filter: brightness(0.85); }}
.st-key-{INCIDENT_TABLE_KEY}, :has(> .st-key-{INCIDENT_TABLE_KEY}) {{ max-height: max(220px, 60vh - 220px); }}
[data-testid="stMetricDeltaDescription"] * {{ white-space: normal !important; }}
.st-key-{CALENDAR_GRID_KEY} {{ overflow-x: auto; }}
.st-key-{CALENDAR_GRID_KEY} > * {{ min-width: 860px; }}
@media (max-width: 640px), (hover: none) {{
  [data-testid="stElementContainer"]:has([data-testid="stPlotlyChart"]) {{ margin-top: 20px; overflow: visible; }}
  [data-testid="stPlotlyChart"] .js-plotly-plot {{ overflow: visible !important; }}
  [data-testid="stPlotlyChart"] .modebar-container {{ top: -26px !important; }}
}}
</style>
""")
