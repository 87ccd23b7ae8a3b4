"""The Model page: a meter's prediction, and the diagnostics, comparisons and forecast of a meter or a table."""

from pages.components.explore.compare import show_compare
from pages.components.explore.diagnostics import show_diagnostics
from pages.components.explore.forecast import show_forecast
from pages.components.explore.prediction import show_prediction
from pages.components.tabs import show_open_tab

views = {
    "Prediction": show_prediction,
    "Diagnostics": show_diagnostics,
    "Compare": show_compare,
    "Forecast": show_forecast,
}
show_open_tab(views, "view")
