"""Recognise abnormal use that has an ordinary cause, and so is not waste."""

import numpy as np

from ..domain.incident_kind import Explanation, Kind
from ..domain.meter import HEATING_COMMODITIES
from ..features.rolling import compute_mean, compute_quantile, fill_nan
from .plain_faults import MAX_HEATING_DEMAND_C, MIN_OUTAGE_HOURS
from .tracker import IncidentTracker

EXTREME_DAY_FRACTION = 0.03
MIN_CORRELATION = 0.2
OFF_SEASON_FRACTION = 0.35
"""Heating is off while its use is below this fraction of the year's mean."""
MAX_BASE_FRACTION, MAX_EDGE_FRACTION = 0.7, 0.6
"""A rise is seasonal if less than these fractions of it lie above the base prediction, and show at its edges."""
_SCHEDULE_KINDS = (Kind.EARLY_START, Kind.LATE_STOP, Kind.SPIKE)


def explain_incident(tracker: IncidentTracker, kind: Kind, earlier: list[IncidentTracker]) -> Explanation | None:
    """Return the ordinary cause of `tracker`, if it has one. `earlier` are the meter's earlier incidents."""
    if not tracker.sign:
        return None
    period = _Period(tracker)
    if kind in _SCHEDULE_KINDS:
        return period.match_seasonal_change()
    cause = period.match_heating_season() or period.match_extreme_weather() or period.match_earlier_level(earlier)
    return cause or period.match_seasonal_change()


class _Period:
    """An incident's cells and days, beside the daily means of the year before it."""

    def __init__(self, tracker: IncidentTracker) -> None:
        self.tracker, self.residuals, self.cells = tracker, tracker.residuals, np.flatnonzero(tracker.is_abnormal)
        self.days = self.cells // self.residuals.slots_per_day
        self.year, self.is_lasting = slice(max(self.days[0] - 365, 0), self.days[0]), self.days[-1] - self.days[0] >= 2
        self.magnitudes = np.maximum(tracker.sign * fill_nan(tracker.excess[self.cells]), 0)
        self.loads, self.temperatures = (
            compute_mean(self.residuals.to_matrix(each), 1)
            for each in (self.residuals.observed, self.residuals.temperature_c)
        )

    def match_heating_season(self) -> Explanation | None:
        if self.residuals.meter.commodity not in HEATING_COMMODITIES:
            return None
        off_load = OFF_SEASON_FRACTION * compute_mean(self.loads[self.year])
        before, after = compute_mean(self.loads[self.year][-14:]), compute_mean(self.loads[self.days[0] + 1 :][:14])
        # The season starts as the weather turns colder than in the two months before, and ends as it turns warmer.
        warming = compute_mean(self.temperatures[self.days]) - compute_mean(self.temperatures[self.year][-60:])
        if self.tracker.sign > 0 and before < off_load < after and warming < 0:
            return Explanation.HEATING_SEASON_START
        has_stopped = self.tracker.sign < 0 and self.is_lasting and after < off_load < before
        if has_stopped and warming > 0 and not is_heating_failure(self.tracker):
            return Explanation.HEATING_SEASON_END
        return None

    def match_extreme_weather(self) -> Explanation | None:
        for direction, explanation in ((1, Explanation.HEAT_WAVE), (-1, Explanation.COLD_SNAP)):
            severity = direction * self.temperatures
            is_extreme = severity[self.days] >= compute_quantile(severity[self.year], 1 - EXTREME_DAY_FRACTION)
            is_coincident = self.tracker.sign > 0 and self.magnitudes[is_extreme].sum() > 0.5 * self.magnitudes.sum()
            if is_coincident and self._correlate_in_season(severity[self.year]) > MIN_CORRELATION:
                return explanation
        return None

    def match_earlier_level(self, earlier: list[IncidentTracker]) -> Explanation | None:
        """Recognise use that has only gone back to an earlier level, after a period in which it was lower or higher."""
        sign, observed, week = self.tracker.sign, self.residuals.observed, 7 * self.residuals.slots_per_day
        # The use at which less than 30% of the incident would be left.
        limit = sign * compute_mean(observed[self.cells]) - 0.3 * self.magnitudes.mean()
        for other in earlier:
            is_recent = other.sign == -sign and 0 <= self.cells[0] - other.last_cell <= 2 * week
            if is_recent and sign * compute_mean(other.reference[self.cells]) > limit:
                return Explanation.REBOUND
        if sign < 0 or not self.is_lasting or self.residuals.meter.commodity != "electricity":
            return None
        lagged = self.cells - week * np.r_[3:13, 52][:, None]
        levels = compute_mean(np.where((lagged >= 0) & (lagged < self.cells[0]), observed[lagged.clip(0)], np.nan), 1)
        was_low = compute_quantile(self.loads[self.year][-21:], 0.4) < 0.85 * compute_quantile(
            self.loads[self.year], 0.4
        )
        is_usual = np.fmax(compute_quantile(levels[:-1], 0.5), levels[-1]) > limit
        return Explanation.RETURN_FROM_SHUTDOWN if was_low and is_usual else None

    def match_seasonal_change(self) -> Explanation | None:
        """Recognise a rise from a low reference to about the base prediction. A fault, unlike that, switches on."""
        residuals, total = self.residuals, np.nansum(self.tracker.excess[self.cells])
        if self.tracker.sign < 0 or not self.is_lasting:
            return None
        errors = fill_nan(residuals.observed - residuals.base_expected)
        # Weights that sum to 1 remove any level, so this regression rests on the steps up and down alone.
        template, steps = (residuals.whiten(each, (0.5, 0.5)) for each in (1.0 * self.tracker.is_abnormal, errors))
        height = steps @ template / (template @ template + 1e-12)
        is_gradual = height * len(self.cells) < MAX_EDGE_FRACTION * total
        is_usual = errors[self.cells].sum() < MAX_BASE_FRACTION * total
        return Explanation.SEASONAL_CHANGE if is_gradual and is_usual else None

    def _correlate_in_season(self, severity: np.ndarray) -> float:
        """Return the correlation of load and `severity` on the open days in the most severe third of the year.

        It is that of their levels or of their changes, whichever is higher, since a drifting load masks the first.
        """
        loads, is_open = self.loads[self.year], self.residuals.open_days[self.year]
        pairs = np.stack([severity, loads])[
            :, is_open & (severity >= compute_quantile(severity, 2 / 3)) & ~np.isnan(loads)
        ]
        if pairs.shape[1] < 10 or not np.ptp(np.diff(pairs), 1).all():
            return 0.0
        return float(max(np.corrcoef(each)[0, 1] for each in (pairs, np.diff(pairs))))


def is_heating_failure(tracker: IncidentTracker) -> bool:
    """Return whether gas or heat was off for hours in cold weather, and not merely moved to another time of day."""
    residuals, cells = tracker.residuals, tracker.is_abnormal
    if tracker.sign >= 0 or residuals.meter.commodity not in HEATING_COMMODITIES:
        return False
    whole_days = np.repeat(residuals.to_matrix(cells).any(1), residuals.slots_per_day) & ~np.isnan(residuals.observed)
    return bool(
        cells.sum() >= residuals.count_cells(MIN_OUTAGE_HOURS)
        and compute_mean(residuals.observed[cells]) < 0.15 * compute_mean(tracker.reference[cells])
        and compute_mean(residuals.observed[whole_days]) < 0.8 * compute_mean(tracker.reference[whole_days])
        and compute_mean(residuals.temperature_c[cells]) <= MAX_HEATING_DEMAND_C
    )
