"""A generation or export meter's output by day, and each day's evidence of a loss against its analogues."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..domain.plausibility import get_plausible_readings
from ..domain.site import Site
from ..domain.time import HOUR
from ..features.grid import Grid
from ..features.rolling import compute_mean, fill_nan
from ..models.prediction import Prediction
from .checkpoint import hash_rows

RETAINED_FRACTIONS = np.arange(18) * 0.05
MAX_DAILY_EVIDENCE = 4.6
DAILY_PENALTY = 0.1
SNOW_WEIGHT = 0.2
"""The weight of evidence for a fault within `SNOW_DAYS` of a day whose mean is below `SNOW_TEMPERATURE_C`."""
SNOW_TEMPERATURE_C, SNOW_DAYS = 1.0, 4
ANALOGUE_COUNT, MIN_ANALOGUE_COUNT = 50, 14
MIN_BANDWIDTH = 0.05
"""Of the kernel density estimate, in log units."""
CLOUD_BANDWIDTH = 0.35
"""The bandwidth added for each log unit below the highest analogue, since cloudy days are sparse and varied."""
SEASON_TOLERANCE = 1.0
"""The log change that is normal for each unit of `season` between a day and its analogues."""
CLOUD_WEIGHT = 0.6
"""Without a proxy, the weight of evidence for a partial loss, since overcast days come in spells."""
OUTPUT_FLOOR = 0.03
"""Output below this fraction of the analogues' mean is indistinguishable from zero."""
MIN_PROXY_CORRELATION = 0.6
MAX_PEER_COUNT = 8


@dataclass(frozen=True, eq=False)
class OutputDays:
    """A meter's output by local day. Arrays have one row a day, and NaN where the day is incomplete."""

    grid: Grid
    output: np.ndarray
    """Days by slots, positive whatever the meter's `sign`."""
    sign: int
    totals: np.ndarray
    peaks: np.ndarray
    """The highest hourly mean, which a gap in the cloud lifts to the clear-sky limit."""
    proxies: list[np.ndarray]
    """Measures of the available sunshine, best first."""
    season: np.ndarray
    """The solar declination, scaled to [-1, 1]. Dates either side of a solstice have the same sun."""
    day_class: np.ndarray
    """Analogues share it. Export depends on whether the building is closed."""
    evidence_weights: np.ndarray
    baseline_starts: np.ndarray
    """The index of the first day with output, or of the latest day declared to be a new normal."""
    is_confirmed_fault: np.ndarray
    evaluation_start: int

    def compute_checksums(self, threshold: float) -> np.ndarray:
        """Return a checksum of each day's inputs to the CUSUMs."""
        columns = [self.totals, self.peaks, *self.proxies, self.season, self.day_class, self.evidence_weights]
        columns += [self.baseline_starts, self.is_confirmed_fault, np.full(len(self.totals), threshold)]
        return hash_rows(np.column_stack(columns))

    def find_analogues(self, day: int, is_normal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the indices and weights of the analogues of `day` among `is_normal`, and the proxy to use."""
        is_candidate = is_normal & (self.day_class == self.day_class[day])
        is_candidate[: self.baseline_starts[day]] = False
        for proxy in self.proxies:
            if proxy[day] > 0 and len(indices := np.flatnonzero(is_candidate & (proxy > 0))) >= MIN_ANALOGUE_COUNT:
                distances = (np.log(proxy[indices] / proxy[day]) / 0.3) ** 2
                break
        else:
            proxy, indices, distances = None, np.flatnonzero(is_candidate), np.zeros(())
        distances = distances + ((self.season[indices] - self.season[day]) / 0.15) ** 2 + (day - indices) / 365
        nearest = np.argsort(distances)[:ANALOGUE_COUNT]
        weights = (1 + distances[nearest] / 2) ** -2.0
        return indices[nearest], weights / weights.sum(), proxy

    def compute_evidence(self, day: int, is_normal: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of each of `RETAINED_FRACTIONS` against normal output on `day`."""
        indices, weights, proxy = self.find_analogues(day, is_normal)
        if len(indices) < MIN_ANALOGUE_COUNT:
            return np.zeros(len(RETAINED_FRACTIONS))
        values = self.peaks if proxy is None else self.totals / proxy
        floor = OUTPUT_FLOOR * (weights @ values[indices]) + 1e-12
        fractions = np.append(RETAINED_FRACTIONS, [0.9, 0.95, 1])
        scaled = fractions[:, None] * values[indices]
        depths = np.log((values[indices].max() + floor) / (values[indices] + floor))
        bandwidths = np.hypot(MIN_BANDWIDTH, CLOUD_BANDWIDTH * depths * scaled / (scaled + floor))
        distances = np.log((values[day] + floor) / (scaled + floor)) / bandwidths
        densities = (1 + distances**2 / 4) ** -2.5 / bandwidths @ weights + 0.05  # Student's t, and a uniform floor
        tolerance = SEASON_TOLERANCE * abs(weights @ self.season[indices] - self.season[day])
        normal_density = densities[fractions >= np.exp(-tolerance)].max()
        ratios = np.clip(np.log(densities[:-3] / normal_density), -MAX_DAILY_EVIDENCE, MAX_DAILY_EVIDENCE)
        weight = self.evidence_weights[day] * (CLOUD_WEIGHT if proxy is None and values[day] > floor else 1)
        return np.asarray(np.where(ratios > 0, weight * ratios, ratios) - DAILY_PENALTY)


def list_output_peers(site: Site, name: str) -> list[str]:
    """Return the other generation meters whose output can show the sunshine at the meter `name`."""
    related = {name, site.main_meters.get(name), *(sub for sub, main in site.main_meters.items() if main == name)}
    peers = (each.name for each in site.meters.values() if each.role == "generation" and each.name not in related)
    return sorted(peers)[:MAX_PEER_COUNT]


def build_output_days(site: Site, prediction: Prediction) -> OutputDays:
    meter, feedback = site.meters[prediction.meter], site.get_feedback(prediction.meter)
    grid = Grid.from_index(pd.DatetimeIndex(meter.readings.index), meter.interval, site.timezone)

    def get_day_index(timestamp: pd.Timestamp) -> int:
        return max(grid.get_day_index(timestamp.tz_convert(site.timezone).tz_localize(None)), 0)

    evaluation_start = get_day_index(prediction.evaluation_start)
    output, totals, sign = _sum_output(get_plausible_readings(meter), grid, evaluation_start)
    if grid.cell_indices[-1] + 1 < output.size:
        totals[-1] = np.nan
    proxies = [
        proxy
        for proxy in _list_proxies(site, meter.name, grid, evaluation_start)
        if _compute_correlation(proxy[:evaluation_start], totals[:evaluation_start]) >= MIN_PROXY_CORRELATION
    ]
    evidence_weights, is_confirmed_fault = np.ones(len(totals)), np.zeros(len(totals), bool)
    temperature = meter.temperature_c if site.weather is None else site.weather["temperature_c"]
    if temperature is not None:
        daily = _compute_daily_means(temperature, grid, site.timezone)
        evidence_weights[daily.rolling(SNOW_DAYS, 1).min().to_numpy() < SNOW_TEMPERATURE_C] = SNOW_WEIGHT
    for start, end in feedback.faults:
        is_confirmed_fault[get_day_index(start) : get_day_index(end - HOUR) + 1] = True
    for event in feedback.expected_events:
        totals[(grid.dates.date >= event.first) & (grid.dates.date <= event.last)] = np.nan
    baseline_starts = np.full(len(totals), np.argmax(totals > 0))
    for index in sorted(max(grid.get_day_index(pd.Timestamp(day)), 0) for day in feedback.new_normal_dates):
        baseline_starts[index:] = np.maximum(baseline_starts[index:], index)
    day_types = site.get_calendar(meter.name).get_days(grid.dates[0].date(), grid.dates[-1].date())["day_type"]
    hourly = output.reshape(len(output), 24, -1).sum(2) if grid.slots_per_day % 24 == 0 else output
    return OutputDays(
        grid,
        output,
        sign,
        totals,
        peaks=fill_nan(hourly).max(1),
        proxies=proxies,
        season=np.cos(2 * np.pi * (grid.dates.day_of_year.to_numpy() - 172) / 365.25),
        day_class=(day_types == "closed").to_numpy() & (meter.role == "export"),
        evidence_weights=evidence_weights,
        baseline_starts=baseline_starts,
        is_confirmed_fault=is_confirmed_fault,
        evaluation_start=evaluation_start,
    )


def _sum_output(readings: pd.Series, grid: Grid, training_day_count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the output matrix, its daily totals and the sign of `readings`. A gap at night leaves a day complete."""
    matrix = grid.to_matrix(readings.to_numpy()).astype(float)
    profile = fill_nan(compute_mean(matrix[:training_day_count], 0))
    sign = -1 if profile.sum() < 0 else 1
    output, profile = np.maximum(sign * matrix, 0), np.abs(profile) + 1e-12
    is_complete = np.isnan(output) @ profile < 0.05 * profile.sum()
    return output, np.where(is_complete, np.nansum(output, 1), np.nan), sign


def _compute_daily_means(series: pd.Series, grid: Grid, timezone: str) -> pd.Series:
    """Return the mean of `series` on each date of `grid`, or NaN if it lacks over a tenth of the usual values."""
    by_day = series.tz_convert(timezone).tz_localize(None).resample("D")
    return by_day.mean().where(by_day.count() >= 0.9 * by_day.size()).reindex(grid.dates)


def _list_proxies(site: Site, name: str, grid: Grid, training_day_count: int) -> Iterator[np.ndarray]:
    """Yield the daily sunshine, then the median relative output of the peers that generated anything."""
    if site.weather is not None and "sunshine_w_m2" in site.weather:
        yield _compute_daily_means(site.weather["sunshine_w_m2"], grid, site.timezone).to_numpy()
    if peers := list_output_peers(site, name):
        readings = (get_plausible_readings(site.meters[peer]) for peer in peers)
        means = pd.concat([_compute_daily_means(each, grid, site.timezone) for each in readings], axis="columns")
        relative = means / means.iloc[:training_day_count].mean()
        yield relative.where(relative > 0.01).median(axis="columns").to_numpy()


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    is_valid = (first > 0) & (second > 0)
    if is_valid.sum() < MIN_ANALOGUE_COUNT or not np.ptp(first[is_valid]) * np.ptp(second[is_valid]):
        return 0.0
    return float(np.corrcoef(first[is_valid], second[is_valid])[0, 1])
