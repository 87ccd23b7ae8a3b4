"""An estimate: the use that one estimator finds avoidable, hour by hour, with its evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ..domain.opportunity import OpportunityKind


@dataclass(frozen=True, eq=False)
class Evidence:
    """A chart's data. The avoidable part is the area from `reference` up to `observed`."""

    axis: Literal["date", "hour", "temperature", "month"]
    """An `hour` axis has 24 points, from any hour of the day."""
    x: np.ndarray | pd.DatetimeIndex
    observed: np.ndarray
    reference: np.ndarray
    observed_label: str
    reference_label: str
    is_avoidable: np.ndarray | None = None
    """A mask of the points that count. By default, all that are above `reference`."""
    max_avoidable: float = np.inf
    """The most that counts above `reference`, at any point."""
    is_best: np.ndarray | None = None
    """A mask of the points from which `reference` is taken."""
    comparison: np.ndarray | None = None
    comparison_label: str = ""
    opening_hours: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    kind: OpportunityKind
    excess: np.ndarray
    """The avoidable quantity in each cell of `HourlyLoad.rates`. It is never negative or NaN."""
    lower_ratio: float
    upper_ratio: float
    """The estimates from a cautious and from an ambitious reference, relative to the sum of `excess`."""
    evidence: Evidence
    facts: Mapping[str, float] = field(default_factory=dict)
    """The values in the sentence of `kind`."""
    demand_kw: float = 0.0
    """In place of `excess`, for the `DEMAND_KINDS`."""


def compute_ratio(part: np.ndarray, whole: np.ndarray) -> float:
    """Return the sum of `part` over the sum of `whole`, or 1 if that is zero."""
    total = np.nansum(whole)
    return float(np.nansum(part) / total) if total else 1.0
