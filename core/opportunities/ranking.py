"""Price and rank the stored estimates."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.meter import MeterLike, Role
from ..domain.opportunity import DEMAND_KINDS, Opportunity, Progress
from ..domain.opportunity import OpportunityKind as Kind
from ..domain.pricing import compute_rates, get_meter_tariff
from ..domain.tariff import Tariff
from ..domain.time import HOUR
from .wording import describe_estimate, get_headline, list_checks

OPPORTUNITY_COLUMNS = [
    *("meter", "kind", "avoidable", "unit", "yearly_cost", "co2_kg", "avoidable_lower", "avoidable_upper"),
    *("yearly_cost_lower", "yearly_cost_upper", "co2_kg_lower", "co2_kg_upper"),
    *("building", "sentence", "checks", "status", "owner"),
]
_PROFILE_HOURS = pd.date_range("2001-01-05", periods=48, freq="h")  # a Friday and a Saturday


def rank_opportunities(
    estimates: pd.DataFrame,
    config: SiteConfig,
    meters: Mapping[str, MeterLike],
    progress: Mapping[tuple[str, str], Progress] | None = None,
) -> list[Opportunity]:
    """Return the rows of `tabulate_estimates`, costliest first, at the tariff in force on their last date."""

    @cache
    def get_hourly_rates(tariff: Tariff | None, role: Role, day: date) -> np.ndarray:
        return compute_rates(tariff, role, _PROFILE_HOURS, _PROFILE_HOURS + HOUR, day)

    opportunities = []
    for name, kind, avoidable, lower, upper, last_date, facts_json, profile in estimates.itertuples(index=False):
        meter, kind, meter_config = meters[name], Kind(kind), config.get_meter_config(name)
        facts = json.loads(facts_json)
        if kind == Kind.PEAK_DEMAND and not meter_config.demand_charge_per_kw_month:
            continue
        if is_demand := kind in DEMAND_KINDS:
            is_peak = kind == Kind.PEAK_DEMAND
            charge = meter_config.demand_charge_per_kw_month if is_peak else meter_config.capacity_charge_per_kw_month
            cost, co2_kg = 12 * avoidable * (charge or np.nan), 0.0
        else:
            cost, co2_kg = profile @ get_hourly_rates(get_meter_tariff(config, meter), meter.role, last_date.date())
        opportunity = Opportunity(
            name,
            kind,
            meter.commodity,
            "kW" if is_demand else meter.unit,
            avoidable,
            lower,
            upper,
            None if np.isnan(cost) else float(cost),
            None if np.isnan(co2_kg) else float(co2_kg),
            get_headline(kind, facts),
            describe_estimate(kind, facts, meter.unit),
            list_checks(kind, meter.commodity),
            last_date.date(),
            not is_demand and config.get_prices(name).is_default(meter.commodity, meter.unit),
            (progress or {}).get((name, kind)) or Progress(),
        )
        opportunities.append(opportunity)
    return sorted(opportunities, key=lambda each: -(each.yearly_cost or 0))


def sum_avoidable_cost(opportunities: Iterable[Opportunity]) -> dict[str, float]:
    """Return the yearly cost by meter of the `opportunities` that have a price and are not done or dismissed."""
    costs: dict[str, float] = defaultdict(float)
    for each in opportunities:
        if each.yearly_cost is not None and not each.progress.is_closed:
            costs[each.meter] += each.yearly_cost
    return dict(costs)


def opportunities_table(opportunities: Iterable[Opportunity], config: SiteConfig | None = None) -> pd.DataFrame:
    """Return one row an opportunity, with the names and buildings of `config`. An unknown cost is NaN."""
    config, rows = config or SiteConfig(), []
    for each in opportunities:
        cost, co2_kg = (np.nan if amount is None else amount for amount in (each.yearly_cost, each.co2_kg))
        rows.append(
            (
                *(config.get_display_name(each.meter), str(each.kind), each.avoidable, each.unit, cost, co2_kg),
                *(each.avoidable_lower, each.avoidable_upper, *each.scale_to_range(cost), *each.scale_to_range(co2_kg)),
                *(config.get_building(each.meter).name, each.sentence, " ".join(each.checks)),
                *(each.progress.status, each.progress.owner),
            )
        )
    return pd.DataFrame(rows, columns=OPPORTUNITY_COLUMNS).round(2)
