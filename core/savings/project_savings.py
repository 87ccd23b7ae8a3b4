"""A project's savings across its meters, against its promise and its cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf

import pandas as pd

from ..domain.project import Project
from ..domain.site import Site
from .interval import Estimate
from .measurement import measure_meter
from .meter_savings import OK, MeterSavings
from .placebo import compute_placebo_ratios
from .plan import plan_project, select_top_level_meters
from .valuation import CO2, COST, Valuation, value_savings

NO_METER_DATA = "The meter has no readings or bills."


@dataclass(frozen=True)
class Payback:
    years: Estimate
    """The cost over the yearly avoided cost. It is infinite where that is not positive."""
    paid_back_on: date | None
    """The date since which the cumulative avoided cost has exceeded the project's cost."""


@dataclass(frozen=True, eq=False)
class ProjectSavings:
    """A `measure` is `cost`, `co2_kg` or a unit. Totals omit refused meters, and sub-meters of a counted meter."""

    project: Project
    site: Site
    meters: Mapping[str, MeterSavings]
    _valuations: dict[tuple[object, ...], list[Valuation]] = field(default_factory=dict, repr=False)

    @property
    def counted_meters(self) -> list[MeterSavings]:
        measured = [name for name, each in self.meters.items() if each.status == OK]
        return [self.meters[name] for name in select_top_level_meters(self.site, measured)]

    @property
    def refusals(self) -> dict[str, str]:
        statuses = {
            name: self.meters[name].status if name in self.meters else NO_METER_DATA for name in self.project.meters
        }
        return {name: status for name, status in statuses.items() if status != OK}

    @property
    def units(self) -> list[str]:
        return list(dict.fromkeys(each.meter.unit for each in self.counted_meters))

    def accumulate_savings(self, measure: str, first: date | None = None, last: date | None = None) -> pd.DataFrame:
        """Return the cumulative `savings`, `lower`, `upper`, `baseline` and `promised` on each measured date.

        `promised` is NaN if the promise cannot be expressed in `measure`. The meters' half-widths are added.
        """
        valuations, fraction = self._get_valuations(measure, first, last), self._get_promised_fraction(measure)
        is_percent = self.project.promised_unit == "%"
        columns = ["savings", "baseline", "promised", "half_width"]
        totals = pd.DataFrame(columns=columns, index=pd.DatetimeIndex([], name="date"), dtype=float)
        for each in valuations:
            values = each.savings, each.baseline, each.baseline if is_percent else each.typical_baseline
            increments = [*values, each.half_widths - each.half_widths.shift(fill_value=0)]
            totals = totals.add(pd.concat(increments, axis=1, keys=columns), fill_value=0)
        totals = totals.cumsum()
        half_widths = totals.pop("half_width")
        return totals.assign(
            lower=totals["savings"] - half_widths,
            upper=totals["savings"] + half_widths,
            promised=totals["promised"] * fraction,
        )

    def sum_savings(self, measure: str, first: date | None = None, last: date | None = None) -> Estimate | None:
        """Return the savings from `first` to `last`, or None if none were measured in `measure`."""
        totals = self.accumulate_savings(measure, first, last)
        return Estimate(*totals[["savings", "lower", "upper"]].iloc[-1].tolist()) if len(totals) else None

    def compute_yearly_savings(self, measure: str) -> Estimate | None:
        """Return the savings so far, with each meter's scaled to a year by its baseline at typical weather."""
        estimates = [
            Estimate.from_half_width(each.savings.sum(), each.half_widths.iloc[-1]) / (measured / each.typical_year)
            for each in self._get_valuations(measure)
            if (measured := each.typical_baseline.sum()) > 0 and each.typical_year > 0
        ]
        return _sum_estimates(estimates)

    @property
    def payback(self) -> Payback | None:
        cost, yearly = self.project.cost, self.compute_yearly_savings(COST)
        if not cost or yearly is None:
            return None
        years = (cost / saving if saving > 0 else inf for saving in (yearly.value, yearly.upper, yearly.lower))
        is_repaid = (self.accumulate_savings(COST)["savings"] >= cost)[::-1].cummin()
        return Payback(Estimate(*years), is_repaid.index[is_repaid][-1].date() if is_repaid.any() else None)

    def _get_valuations(self, measure: str, first: date | None = None, last: date | None = None) -> list[Valuation]:
        if (key := (measure, first, last)) not in self._valuations:
            dates = slice(first and pd.Timestamp(first), last and pd.Timestamp(last))
            valuations = (value_savings(each, measure, dates) for each in self.counted_meters)
            self._valuations[key] = [each for each in valuations if each]
        return self._valuations[key]

    def _get_promised_fraction(self, measure: str) -> float:
        """Return the promise as a fraction of the baseline, or NaN."""
        promise, unit = self.project.promised_saving, self.project.promised_unit
        if promise is not None and unit == "%":
            return promise / 100
        is_convertible = measure == unit or len(self.counted_meters) == 1
        yearly = (
            sum(each.typical_year for each in self._get_valuations(unit))
            if promise is not None and is_convertible
            else 0
        )
        return promise / yearly if promise is not None and yearly > 0 else float("nan")


def measure_project(
    site: Site, project: Project, placebo_ratios: Mapping[str, tuple[float, ...]] | None = None
) -> ProjectSavings:
    """Measure `project`. Given the result of `compute_placebo_ratios`, `site` needs only the project's meters."""
    ratios = compute_placebo_ratios(site, project) if placebo_ratios is None else placebo_ratios
    plans = (plan for plan in plan_project(site, project) if plan.meter in site.all_meters)
    meters = {
        plan.meter: replace(measure_meter(site, plan), placebo_ratios=ratios.get(plan.meter, ())) for plan in plans
    }
    return ProjectSavings(project, site, meters)


@dataclass(frozen=True)
class VerifiedSavings:
    """The savings of `projects` in one period. A figure is None if nothing was measured or priced."""

    projects: tuple[ProjectSavings, ...]
    quantities: Mapping[str, Estimate]
    """By unit."""
    cost: Estimate | None
    co2_kg: Estimate | None


def sum_verified_savings(
    projects: Iterable[ProjectSavings], first: date | None = None, last: date | None = None
) -> VerifiedSavings:
    """Return the total of the projects that have savings from `first` to `last`, including negative savings."""
    measured = tuple(each for each in projects if any(each.sum_savings(unit, first, last) for unit in each.units))

    def sum_measure(measure: str) -> Estimate | None:
        return _sum_estimates([total for each in measured if (total := each.sum_savings(measure, first, last))])

    units = dict.fromkeys(unit for each in measured for unit in each.units)
    quantities = {unit: total for unit in units if (total := sum_measure(unit))}
    return VerifiedSavings(measured, quantities, sum_measure(COST), sum_measure(CO2))


def _sum_estimates(estimates: list[Estimate]) -> Estimate | None:
    return sum(estimates[1:], estimates[0]) if estimates else None
