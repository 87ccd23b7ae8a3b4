"""Savings as tables: one row a meter for the command, and one row a period for an auditor."""

import numpy as np
import pandas as pd

from ..domain.pricing import price_quantities
from ..domain.time import DAY
from .frozen_baseline import count_days, list_dates
from .interval import Estimate
from .meter_savings import OK, MeterSavings
from .project_savings import ProjectSavings
from .valuation import CO2, COST, compute_load_shift_savings, value_savings

_COLUMNS = (
    "meter savings lower upper unit status savings_percent adjusted_baseline metered measured_days cost co2_kg "
    "normalized_savings normalized_lower normalized_upper persistence min_provable_percent guideline_14_lower "
    "guideline_14_upper cv_rmse_percent nmbe_percent r_squared parameter_count adjusted_for_weather untreated_meters"
)


def tabulate_savings(result: ProjectSavings) -> pd.DataFrame:
    """Return one row for each meter of the project. A figure that does not apply is NaN."""
    rows = [
        {"meter": name}
        | (_describe_meter(result.meters[name]) if name in result.meters else {"status": result.refusals[name]})
        for name in result.project.meters
    ]
    return pd.DataFrame(rows, columns=_COLUMNS.split())


def _describe_meter(result: MeterSavings) -> dict[str, object]:
    row: dict[str, object] = {"unit": result.meter.unit, "status": result.status}

    def add_estimate(estimate: Estimate | None, *names: str) -> None:
        row.update(zip(names, vars(estimate).values(), strict=True) if estimate else ())

    if result.baseline and (statistics := result.fit_statistics):
        row |= {
            "min_provable_percent": 100 * (result.min_provable_fraction or 0),
            "cv_rmse_percent": 100 * statistics.cv_rmse,
            "nmbe_percent": 100 * statistics.nmbe,
            "r_squared": statistics.r_squared,
            "parameter_count": statistics.parameter_count,
            "adjusted_for_weather": "yes" if result.baseline.regression.has_weather else "no",
        }
    if result.status != OK:
        return row
    totals, guideline_14 = result.daily.sum(), result.compute_guideline_14_savings()
    add_estimate(result.savings, "savings", "lower", "upper")
    add_estimate(result.normalized_savings, "normalized_savings", "normalized_lower", "normalized_upper")
    row |= {measure: each.savings.sum() for measure in (COST, CO2) if (each := value_savings(result, measure))}
    return row | {
        "savings_percent": 100 * totals["savings"] / totals["baseline"] if totals["baseline"] > 0 else np.nan,
        "adjusted_baseline": totals["baseline"] + totals["adjustment"],
        "metered": totals["metered"],
        "measured_days": len(result.daily),
        "persistence": result.persistence and result.persistence.state,
        "guideline_14_lower": guideline_14 and guideline_14.lower,
        "guideline_14_upper": guideline_14 and guideline_14.upper,
        "untreated_meters": len(result.placebo_ratios),
    }


def tabulate_periods(result: MeterSavings) -> pd.DataFrame:
    """Return each day or bill of both phases, with its inclusive dates."""
    periods = result.periods
    dates = {"first": periods["start"].dt.strftime("%Y-%m-%d"), "last": (periods["end"] - DAY).dt.strftime("%Y-%m-%d")}
    return periods.assign(**dates)[["phase", "first", "last", "metered", "adjustment", "regression", "exclusion"]]


def tabulate_conditions(result: MeterSavings) -> pd.DataFrame:
    """Return the inputs of the regression and of the valuation on each date."""
    days = result.days.rename(columns={"temperature_c": "effective_c"})
    rates = price_quantities(result.site, result.meter, pd.Series(1.0, days.index), DAY)
    return (
        days[["outdoor_c", "effective_c", "closed"]]
        .assign(price=rates[COST], co2_factor=rates[CO2], load_shift=compute_load_shift_savings(result))
        .set_axis(pd.DatetimeIndex(days.index).strftime("%Y-%m-%d"))
        .reset_index(names="date")
    )


def tabulate_weekly_use(result: MeterSavings) -> pd.DataFrame:
    """Return the mean daily `observed` and `predicted` use of the periods that count, by the Monday of each week."""
    rows = result.periods[result.periods["exclusion"] == ""]
    factors = np.where(rows["phase"] == "reporting", result.baseline.level_factor if result.baseline else 1, 1)
    day_counts = count_days(rows)
    totals = {"observed": rows["metered"], "predicted": factors * rows["regression"] + rows["adjustment"]}
    daily = {name: np.repeat(total.to_numpy() / day_counts, day_counts) for name, total in totals.items()}
    return pd.DataFrame(daily, list_dates(rows)).resample("W-MON", closed="left", label="left").mean()
