"""The result of modelling one meter."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ..domain.calendar import DAY_TYPES
from ..domain.time import DAY, get_local_midnight
from ..features.history import History
from ..features.rolling import compute_mean

NOVELTIES = pd.Index(["none", "cold", "warm", "long_closure", "new_day_type"])
POOR_FIT_CV_RMSE = 0.5
_DAY_TYPE_DTYPE, _NOVELTY_DTYPE = pd.CategoricalDtype([*map(str, DAY_TYPES)]), pd.CategoricalDtype(NOVELTIES)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One meter's observed and predicted readings.

    `frame` has one row per interval, on a UTC index, from the start of training (or the date `since` of
    `predict_meters`) to the last reading:

    - `observed`, NaN where the reading is missing or implausible;
    - `temperature_c`, the outdoor temperature, NaN without weather;
    - `predicted`, `lower` and `upper`. Before `evaluation_start`, the base model's part of them is out of fold;
    - `prediction_without_peers`;
    - `base_prediction`, from calendar and weather only;
    - `base_if_open` and `base_if_closed`, the same at the day's highest and lowest plausible occupancy;
    - `scale`, about one standard deviation of the error, excluding the uncertainty of the peer correction;
    - `day_type`, including inferred closures;
    - `novelty_factor`, which widens the band outside the training conditions, and `novelty`, its cause.
    """

    meter: str
    frame: pd.DataFrame
    evaluation_start: pd.Timestamp
    gap: pd.Timedelta = DAY
    """The minimum delay before a reading affects the prediction."""
    is_provisional: bool = False
    """The training period is shorter than a year, so it lacks a season."""
    cv_rmse: float = np.nan
    """The RMSE of the last 365 days, divided by their mean absolute reading. NaN if `frame` lacks some of them."""
    screened_spans: tuple[tuple[pd.Timestamp, pd.Timestamp], ...] = ()
    """Start and end of each past fault that was excluded from training."""
    resolution: float = 0.0
    """The size of one count of a coarse meter, else 0. `scale` and the band include it."""
    is_profile: bool = False
    """No model is trained yet, and the prediction is the median of the earlier like days."""
    training_start: pd.Timestamp | None = None
    """The first interval of the whole history, whatever part of it `frame` holds."""
    input_checksums: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    """One for each local date from `training_start`. If one is unchanged, so are all rows up to that date's end."""

    @property
    def judged(self) -> pd.DataFrame:
        """The rows of the evaluation period."""
        return self.frame.loc[self.evaluation_start :]

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings for the user."""
        if self.is_profile:
            return (
                "Its alerts are provisional until it has eight weeks of readings to learn from. They cover use at "
                "night and on closed days, your kW limit, leaks and meter faults.",
            )
        poor_fit = (
            f"The model fits this meter poorly: in the last year of data, its typical error is {self.cv_rmse:.0%} "
            "of the mean reading. The band is wide, so only large faults will be caught."
        )
        return (poor_fit,) if self.cv_rmse > POOR_FIT_CV_RMSE else ()


def build_unadjusted_prediction(
    history: History, predicted: np.ndarray, half_width: np.ndarray, since: date | None = None
) -> Prediction:
    """Return a prediction with no drift correction, peers or inferred closures, and a symmetric band."""
    shape, half_width = history.grid.shape, np.maximum(half_width, history.resolution)
    matrices = {
        "predicted": predicted,
        "lower": predicted - half_width,
        "upper": predicted + half_width,
        **dict.fromkeys(("prediction_without_peers", "base_prediction", "base_if_open", "base_if_closed"), predicted),
        "scale": half_width / 2 + 1e-3 * history.mean_load,
        "novelty_factor": np.ones(shape),
    }
    occupancy = 1.0 * (history.day_type != "closed")
    return build_prediction(history, matrices, occupancy, np.zeros(shape, int), np.zeros((0, 2), int), since)


def build_prediction(
    history: History,
    matrices: dict[str, np.ndarray],
    occupancy: np.ndarray,
    novelty_codes: np.ndarray,
    screened_rows: np.ndarray,
    since: date | None,
) -> Prediction:
    """Convert `matrices` of days by slots, keyed by column name, to a prediction on the intervals from `since` on."""
    whole, first_day = history.whole, max(history.grid.get_day_index(since or date.min), 0)
    days = slice(min(first_day, history.day_count - 1), None)
    selected = history.select_days(days.start)
    grid, timestamps = selected.grid, whole.grid.timestamps
    is_inferred_closed = (occupancy[days] <= 0.5) & (selected.day_type == "open")
    day_type_codes = np.where(is_inferred_closed, [*DAY_TYPES].index("closed"), selected.day_type_codes)[:, None]
    columns = {
        "observed": selected.observed,
        "temperature_c": selected.temperature_c,
        **{name: grid.to_intervals(matrix[days].astype(np.float32)) for name, matrix in matrices.items()},
        "day_type": pd.Categorical.from_codes(grid.to_intervals(day_type_codes), dtype=_DAY_TYPE_DTYPE),
        "novelty": pd.Categorical.from_codes(grid.to_intervals(novelty_codes[days]), dtype=_NOVELTY_DTYPE),
    }
    frame, has_last_year = pd.DataFrame(columns, grid.timestamps), selected.day_count >= min(whole.day_count, 365)
    starts, ends = screened_rows.T
    return Prediction(
        history.meter.name,
        frame if first_day < history.day_count else frame.iloc[:0],
        get_local_midnight(whole.grid.first_date + timedelta(whole.first_evaluation_day), history.timezone),
        gap=DAY * int((np.arange(whole.day_count) - whole.visible_day_counts)[-7:].min()),
        is_provisional=whole.first_evaluation_day < 360,
        cv_rmse=compute_cv_rmse(history.load[-365:], matrices["predicted"][-365:]) if has_last_year else np.nan,
        screened_spans=tuple(zip(timestamps[starts], timestamps[ends - 1] + history.meter.interval, strict=True))
        if len(starts)
        else (),
        resolution=history.resolution,
        training_start=timestamps[0],
        input_checksums=history.checksums,
    )


def compute_cv_rmse(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Return the RMSE divided by the mean absolute value of `observed`, or NaN if that mean is 0."""
    return float(np.sqrt(compute_mean((observed - predicted) ** 2))) / (float(compute_mean(np.abs(observed))) or np.nan)
