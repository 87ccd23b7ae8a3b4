"""Yearly budgets, phased over the months and written to a site's config."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...domain.building import create_default_building
from ...domain.config import SiteConfig
from ...domain.year import MONTH_COUNT
from ...errors import require, require_number
from .review import KEYS, YearReview

BudgetAmounts = Mapping[tuple[str, str], float | Sequence[float] | None]
"""By building and commodity: the year's amount, the amounts of its twelve months, or None to delete the budget."""


def propose_budgets(review: YearReview) -> dict[tuple[str, str], list[float]]:
    """Fill each month that has no budget with last year's use at normal weather and this year's prices."""
    table = review.tabulate_budgets()
    amounts = review.months["budget"].fillna(review.months["proposed"].clip(lower=0).round())
    is_proposed = (table["budget"].isna() & (table["proposed"] > 0)).to_numpy()
    rows = amounts.to_numpy().reshape(-1, MONTH_COUNT)[is_proposed]
    return dict(zip(table.index[is_proposed], rows.tolist(), strict=True))


def apply_budgets(config: SiteConfig, review: YearReview, amounts: BudgetAmounts) -> SiteConfig:
    """Return `config` with `amounts` as budgets of the year of `review`, whose start month becomes the site's.

    A yearly amount is phased like the proposed budget, or evenly if there is none.
    """
    buildings, month_keys = dict(config.buildings), review.year.month_keys
    lines = review.months.groupby(KEYS).size().index
    profiles = dict(zip(lines, review.months["proposed"].to_numpy().reshape(-1, MONTH_COUNT), strict=True))
    for key, amount in amounts.items():
        require(key in profiles, "budgets", "keyed by a building and a commodity that it has a meter for", key)
        name, commodity = key
        building = buildings.get(name) or create_default_building(name)
        months = {month: each for month, each in building.budgets.get(commodity, {}).items() if month not in month_keys}
        if amount is not None:
            months |= zip(month_keys, _phase_amount(amount, profiles[key]), strict=True)
        budgets = {each: values for each, values in {**building.budgets, commodity: months}.items() if values}
        buildings[name] = replace(building, budgets=budgets)
    return replace(config, buildings=buildings, year_start_month=review.year.start_month)


def _phase_amount(amount: float | Sequence[float], profile: np.ndarray) -> list[float]:
    if isinstance(amount, list | tuple):
        require(len(amount) == MONTH_COUNT, "budgets", "one amount, or twelve", amount)
        return list(amount)
    require_number("budgets", amount, 0)
    weights = np.maximum(profile, 0) if profile.sum() > 0 else np.ones(MONTH_COUNT)
    totals = (weights.cumsum() / weights.sum() * amount).round(2)  # rounding the running total preserves the sum
    return list(np.diff(totals, prepend=0).round(2).tolist())
