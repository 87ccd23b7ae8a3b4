"""The base model of the Recommended preset: one ridge regression per slot, on calendar and weather terms only."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from ..arrays import find_runs
from ..domain.settings import Settings
from ..errors import MeterwatchError
from ..features.columns import build_exogenous_columns, select_columns
from ..features.history import HEATING_BASE_C, History
from ..features.occupancy import Occupancy, estimate_occupancy
from ..features.rolling import compute_mean, fill_nan, smooth_slots
from ..features.screening import screen_faults
from .ensemble import FOLD_COUNT, Member, iterate_members

HEATING_KNOTS_C = {"now": (-5, 0, 5, 10, 14, 18), "48 h": (8, 15)}
# Every term has a penalty of 1, so its unit sets how strongly it is shrunk.
TEMPERATURE_UNIT_C = 8
SUNSHINE_UNIT_W_M2 = 100
INDICATOR_VALUES = {"day_of_week": 0.5, "month": 0.3, "closed_day: staff only": 2, "half_day": 2, "occupied_hours": 1}
PARTIAL_YEAR_DAYS = 300
PARTIAL_YEAR_PENALTY = 8
"""For the annual harmonic, which otherwise extrapolates a trend from a shorter span."""
LEVEL_PENALTY = 1e-3
"""For the constant and for occupancy itself, which need only a unique solution."""
SCREENING_DAYS = 1096
"""A refit screens this many days, so that its cost does not grow with the history."""

_MemberFit = tuple[np.ndarray, np.ndarray, bool]
"""The result of `_fit_slots`, and whether the member saw a negative reading."""


@dataclass(frozen=True, eq=False)
class BasePrediction:
    """Days by slots, for the `actual`, `expected`, `upper` and `lower` values of `occupancy`."""

    actual: np.ndarray
    expected: np.ndarray
    if_open: np.ndarray
    if_closed: np.ndarray
    whole_occupancy: Occupancy
    """For the days of the whole history."""
    screened_rows: np.ndarray
    """The start and end, among the intervals of the whole history, of each fault that was excluded from training."""

    @property
    def occupancy(self) -> Occupancy:
        return Occupancy(*(each[-len(self.actual) :] for each in self.whole_occupancy))


@dataclass(frozen=True, eq=False)
class _Design:
    """`values` is slots by terms by days. A constant comes first, and the products with occupancy last."""

    values: np.ndarray
    interaction_count: int
    """The number of leading terms that are repeated at the end, multiplied by occupancy less 0.5."""
    season_count: int
    """The number of terms after the constant that form the annual harmonic."""

    @cached_property
    def daily_extremes(self) -> np.ndarray:
        """The minimum and the maximum of each term, before that product, as 2 by days by terms."""
        plain = self.values[:, : -self.interaction_count]
        return np.stack([plain.min(0).T, plain.max(0).T])


def predict_base(history: History, settings: Settings) -> BasePrediction:
    """Predict the training period out of fold, and later days by the mean of the newest ensemble members."""
    whole_occupancy = estimate_occupancy(history.whole, settings)
    occupancy = Occupancy(*(each[history.day_offset :] for each in whole_occupancy))
    scenarios = np.stack(occupancy).astype(np.float32)
    design = _build_design(history, settings, scenarios[0])
    predicted = np.zeros((len(occupancy), *history.grid.shape), np.float32)

    @cache
    def screen_training_period() -> np.ndarray:
        is_screened = np.zeros(history.grid.shape, bool)
        is_screened[: history.training_day_count] = screen_faults(history, occupancy.actual, history.training_day_count)
        return is_screened

    def fit_member(member: Member, previous: _MemberFit | None) -> _MemberFit | None:
        """Return `previous` if the meter has had no reading for `SCREENING_DAYS`."""
        day_count = member.visible_day_count
        if member.number < FOLD_COUNT:
            start, is_faulty = 0, screen_training_period()[:day_count]
        else:
            start = max(day_count - SCREENING_DAYS, 0)
            recent, residuals = history.select_days(start), history.load[start:] - predicted[0, start:]
            is_faulty = screen_faults(recent, occupancy.actual[start:], day_count - start, residuals)
        load, is_usable = history.load[:day_count].copy(), member.is_training_day[start:day_count, None] & ~is_faulty
        load[:start] = np.nan
        if not np.isnan(load[start:][is_usable]).all():  # otherwise every reading is in the omitted fold, or is faulty
            load[start:][~is_usable] = np.nan
        if np.isnan(load).all():
            return previous
        is_pooled = "time_of_day" not in settings.features
        return *_fit_slots(design, scenarios[0], load, is_pooled), bool((load < 0).any())

    fit = None
    for member in iterate_members(history):
        if (fit := member.get_fit(history, "base", partial(fit_member, member, fit))) is None:
            raise MeterwatchError(f"{history.meter.name} has no plausible reading to learn from.")
        coefficients, used, has_negative_load = fit
        days = _find_span(member.day_weights > 0)
        values = _predict_slots(design, coefficients, used, days, scenarios[:, days])
        predicted[:, days] += member.day_weights[days, None] * (values if has_negative_load else values.clip(0, np.inf))
    screened_rows = history.get_training_fit(
        "screening", lambda: _find_screened_rows(history, screen_training_period())
    )
    actual, expected, if_open, if_closed = predicted
    return BasePrediction(actual, expected, if_open, if_closed, whole_occupancy, screened_rows)


def _find_screened_rows(history: History, is_screened: np.ndarray) -> np.ndarray:
    """Return the runs of screened intervals, of which those within a day of each other are merged."""
    runs = find_runs(history.grid.to_intervals(is_screened))
    is_separate = runs[1:, 0] - runs[:-1, 1] > history.grid.slots_per_day
    return np.column_stack(
        [np.r_[runs[:1, 0], runs[1:, 0][is_separate]], np.r_[runs[:-1, 1][is_separate], runs[-1:, 1]]]
    )


def _build_design(history: History, settings: Settings, occupancy: np.ndarray) -> _Design:
    columns = select_columns(build_exogenous_columns(history, occupancy), settings)
    terms = [np.ones((1, 1))]
    if "day_of_year" in columns:
        angle = (columns["day_of_year"] + 10) / 365.25 * 2 * np.pi
        terms += [np.cos(angle) / 2, np.sin(angle) / 2]
    season_count = len(terms) - 1
    terms += _build_weather_terms(history)
    interaction_count = len(terms)
    for name, value in INDICATOR_VALUES.items():
        levels = {"day_of_week": range(7), "month": range(1, 13)}.get(name, [True]) if name in columns else []
        terms += [value * (columns[name] == level) for level in levels]
    terms += [np.isnan(history.weather[key]) for key in ("now", "sunshine") if key in history.weather]

    values = np.empty((history.grid.slots_per_day, len(terms) + interaction_count, history.day_count), np.float32)
    for index, term in enumerate(terms):
        values[:, index] = term.T
    np.multiply(values[:, :interaction_count], occupancy - 0.5, out=values[:, len(terms) :])
    return _Design(values, interaction_count, season_count)


def _build_weather_terms(history: History) -> list[np.ndarray]:
    """Return degrees and sunshine less their means over the training period, with zero for a missing value."""
    weather, terms = history.weather, []
    if "now" in weather:
        degrees = [knot - weather[key] for key, knots in HEATING_KNOTS_C.items() for knot in knots]
        terms += [each.clip(0, np.inf) / TEMPERATURE_UNIT_C for each in (*degrees, weather["now"] - HEATING_BASE_C)]
    if "sunshine" in weather:
        terms.append(weather["sunshine"] / SUNSHINE_UNIT_W_M2)
    means = history.get_training_fit(
        "weather means",
        lambda: fill_nan(np.array([compute_mean(term[: history.training_day_count]) for term in terms])),
    )
    return [fill_nan(term - mean) for term, mean in zip(terms, means, strict=True)]


def _fit_slots(
    design: _Design, occupancy: np.ndarray, load: np.ndarray, is_pooled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the cells of `load` that are not NaN. Return slots by coefficients, and the indices of their terms.

    A term that is constant on those days is omitted. If `is_pooled`, all slots share one regression.
    """
    is_usable = ~np.isnan(load)
    days, span = np.flatnonzero(is_usable.any(1)), _find_span(is_usable.any(1))
    is_used = design.daily_extremes[1, days].max(0) > design.daily_extremes[0, days].min(0)
    is_used[0] = True
    used = np.flatnonzero(np.r_[is_used, is_used[: design.interaction_count] & (np.ptp(occupancy[days]) > 0)])
    values = design.values[..., span].transpose(1, 0, 2)[used]
    values *= np.ascontiguousarray(is_usable[span].T, np.float32)
    values = values.transpose(1, 0, 2)
    gram = (values @ values.transpose(0, 2, 1)).astype(float)
    cross_products = (values @ fill_nan(load[span]).T[..., None]).astype(float)
    if is_pooled:
        gram[:], cross_products[:] = gram.mean(0), cross_products.mean(0)
    term_indices = used % len(is_used)
    penalties = np.where(term_indices == 0, LEVEL_PENALTY, 1)
    if span.stop - span.start < PARTIAL_YEAR_DAYS:
        penalties[(term_indices > 0) & (term_indices <= design.season_count)] = PARTIAL_YEAR_PENALTY
    gram += np.diag(penalties)
    coefficients = np.linalg.solve(gram, cross_products)[..., 0]
    # Adjacent hours respond alike to weather and season, so average their coefficients, then refit the constant.
    is_smooth, radius = (term_indices > 0) & (term_indices < design.interaction_count), len(gram) // 24
    changes = is_smooth * 0.75 * (smooth_slots(coefficients.T, radius).T - coefficients)
    changes[:, 0] = -(gram[:, 0] * changes).sum(1) / gram[:, 0, 0]
    return (coefficients + changes).astype(np.float32), used


def _predict_slots(
    design: _Design, coefficients: np.ndarray, used: np.ndarray, days: slice, occupancies: np.ndarray
) -> np.ndarray:
    """Return days by slots for each row of `occupancies`."""
    plain_count = design.values.shape[1] - design.interaction_count
    weights = np.zeros(design.values.shape[:2], np.float32)
    weights[:, used] = coefficients
    # The rounding of `@` would depend on the number of days.
    level, slope = (
        np.einsum("st,std->sd", each, design.values[:, : each.shape[1], days])
        for each in (weights[:, :plain_count], weights[:, plain_count:])
    )
    return np.asarray(level.T + slope.T * (occupancies[..., None] - 0.5))


def _find_span(mask: np.ndarray) -> slice:
    """Return the shortest slice that holds every true value of `mask`."""
    return slice(int(mask.argmax()), len(mask) - int(mask[::-1].argmax()))
