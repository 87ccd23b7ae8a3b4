"""The choices that cannot change a meter's prediction, each with its reason."""

from dataclasses import fields, replace

import numpy as np

from ..domain.regressors import get_regressor_spec
from ..domain.settings import FEATURES, WINDOW_FEATURES, Descent, Forest, Settings, Windows
from ..domain.site import Site
from ..domain.time import DAY
from ..errors import MeterwatchError
from ..features.columns import build_exogenous_columns, find_varying_columns
from ..features.history import History
from ..features.training_period import describe_history_shortfall, get_training_periods
from .classic import build_window_table
from .ensemble import iterate_members
from .group import list_peer_candidates
from .predict import list_peer_groups

_EXOGENOUS_FEATURES = frozenset(FEATURES) - {"other_meters", *WINDOW_FEATURES}
_CONSTANT_REASONS = {
    "closed_day": "The days that the model learns from include no closed day.",
    "half_day": "The days that the model learns from include no half day.",
    "temperature": "The temperature is missing or constant on the days that the model learns from.",
}


def find_unavailable_choices(site: Site, settings: Settings, meter: str) -> dict[str, str]:
    """Return the reason for each choice that cannot act on `meter`, given the rest of `settings`.

    A key is a name in `FEATURES`, selected or not; a field of `Windows`, `Forest` or `Descent`;
    `past_resolution_minutes`; or `holidays` or `half_days`, for those days of the calendar.
    """
    reasons = _find_constant_features(site, settings, meter) | _find_missing_inputs(site, settings, meter)
    reasons |= _find_unused_windows(site, settings, meter)
    selected = settings.features - set(reasons)
    if "closed_day" not in settings.features and "occupied_hours" not in selected:
        reasons["holidays"] = 'Holidays need the feature "Closed day".'
    if "half_day" not in settings.features:
        reasons["half_days"] = 'Half days need the feature "Half day".'
    spec = get_regressor_spec(settings.model)
    for group, parameters in {"forest": Forest, "descent": Descent}.items():
        if spec.parameter_group != group:
            reasons |= {each.name: f"{spec.label} has no such parameter." for each in fields(parameters)}
    return reasons


def _find_missing_inputs(site: Site, settings: Settings, meter: str) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if site.meters[meter].interval >= DAY:
        reasons |= dict.fromkeys(("time_of_day", "occupied_hours"), "This meter has one reading a day.")
    elif settings.preset == "classic" and settings.windows.output_hours >= 24:
        reasons["time_of_day"] = "Every output window starts at midnight, and each hour has its own output."
    if site.weather is None and site.meters[meter].temperature_c is None:
        reasons["temperature"] = "The site has no weather yet."
    if reason := _explain_missing_peers(site, settings, meter):
        reasons["other_meters"] = reason
    if not settings.windows.input_hours:
        reasons |= dict.fromkeys(WINDOW_FEATURES, "There is no input window.")
    return reasons


def _explain_missing_peers(site: Site, settings: Settings, meter: str) -> str | None:
    if settings.preset == "classic":
        return "Classic predicts a whole window at once, before the other meters' readings exist."
    if sum(other.interval == site.meters[meter].interval for other in site.meters.values()) < 2:
        return "The site has no other meter with the same interval."
    group = next((group for group in list_peer_groups(site, settings) if meter in group), [meter])
    if len(group) == 1:
        return "No other meter has enough readings, the same last training date and the same direction of flow."
    if not list_peer_candidates(site, group)[meter]:
        return "The other meters are part of this one, or it is part of them, so they share its faults."
    return None


def _find_unused_windows(site: Site, settings: Settings, meter: str) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if settings.features.isdisjoint(WINDOW_FEATURES):
        # Classic has one row per output window, whatever its features.
        names = [each.name for each in fields(Windows) if (each.name, settings.preset) != ("output_hours", "classic")]
        reasons |= dict.fromkeys(names, 'Windows need the feature "Past readings", or a window statistic.')
    if "past_readings" not in settings.features:
        reasons["past_resolution_minutes"] = 'The resolution needs the feature "Past readings".'
    elif site.meters[meter].interval >= DAY:
        reasons["past_resolution_minutes"] = "This meter has one reading a day."
    elif not settings.windows.input_hours:
        reasons["past_resolution_minutes"] = "There is no input window."
    elif settings.preset == "recommended" and settings.windows.input_hours < 24:
        reasons["past_resolution_minutes"] = "An input window of under a day is used at the meter's own interval."
    return reasons


def _find_constant_features(site: Site, settings: Settings, meter: str) -> dict[str, str]:
    """Return the calendar and weather features whose columns are constant in every fit."""
    if describe_history_shortfall(site, settings, meter):
        return {}
    settings = replace(settings, features=_EXOGENOUS_FEATURES)
    history = History.from_site(site, settings, meter, get_training_periods(site, settings)[meter])
    if settings.preset == "classic":
        try:
            names = build_window_table(history, settings).column_names
        except MeterwatchError:  # the prediction reports it
            return {}
    else:
        is_training_day = np.any([member.is_training_day for member in iterate_members(history)], axis=0)
        is_training = is_training_day[:, None] & ~np.isnan(history.load)
        columns = build_exogenous_columns(history, 1.0 * (history.day_type != "closed"))
        rows = {name: np.broadcast_to(values, is_training.shape)[is_training] for name, values in columns.items()}
        names = [name for name, values in rows.items() if find_varying_columns(values)]
    constant = _EXOGENOUS_FEATURES - {name.partition(":")[0] for name in names}
    return {
        name: _CONSTANT_REASONS.get(name, "It has one value in every row of the training data.") for name in constant
    }
