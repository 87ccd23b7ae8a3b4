"""The configuration of the simulated school district. Its prices and project match data/simulate_district.py."""

from dataclasses import replace
from datetime import date

from ..domain.building import Building
from ..domain.calendar import Calendar, WeeklyHours
from ..domain.config import MeterConfig, SiteConfig
from ..domain.project import Project
from ..domain.tariff import Prices, Tariff, TariffChange
from ..domain.year import Year

_PRICE_CHANGE_DATE = date(2026, 1, 1)
_OFFICE_CALENDAR = "Public holidays only"
_BUILDINGS = (
    Building("High school", 16_000, "School", WeeklyHours(to_hour=17), people=("High school caretaker",)),
    Building("Middle school", 9_000, "School", WeeklyHours(), people=("Middle school caretaker",)),
    Building("Elementary school", 4_500, "School", WeeklyHours(), people=("Elementary school caretaker",)),
    Building("Preschool", 900, "Preschool", WeeklyHours(to_hour=17.5), people=("Elementary school caretaker",)),
    Building("Bus depot", 1_800, "Depot", WeeklyHours(from_hour=5, to_hour=18), people=("Transport supervisor",)),
    Building(
        "District office",
        1_100,
        "Office",
        WeeklyHours(from_hour=8, to_hour=17),
        _OFFICE_CALENDAR,
        people=("Office manager",),
    ),
)
_TARIFFS = {
    "electricity kWh": Tariff(0.15, 0.37, changes=(TariffChange(_PRICE_CHANGE_DATE, Tariff(0.16, 0.37)),)),
    "gas therm": Tariff(1.1, 5.3, changes=(TariffChange(_PRICE_CHANGE_DATE, Tariff(1.2, 5.3)),)),
    "water m3": Tariff(3.0, 0.3),
}
_PROJECT = Project(
    "Middle school boiler controls",
    meters=("Middle school gas",),
    works_start=date(2025, 12, 24),
    works_end=date(2026, 1, 2),
    cost=18_000,
    promised_saving=20,
    promised_unit="%",
)
_BUDGET_YEAR = Year(2026)
_YEARLY_BUDGETS = {
    "High school": {"electricity": 220_000, "gas": 58_000},
    "Middle school": {"electricity": 92_000, "gas": 28_000, "water": 5_100},
    "Elementary school": {"electricity": 56_000},
    "Preschool": {"electricity": 14_000},
    "Bus depot": {"electricity": 19_500},
    "District office": {"electricity": 20_000, "gas": 6_600},
}
_MONTHLY_PERCENTAGES = {
    "electricity": (10, 8, 10, 8, 9, 7, 6, 6, 9, 9, 9, 9),
    "gas": (18, 16, 16, 8, 2, 1, 1, 1, 2, 6, 12, 17),
    "water": (9, 9, 11, 9, 11, 7, 1, 1, 11, 12, 10, 9),
}


def build_demo_config(school_calendar: Calendar) -> SiteConfig:
    return SiteConfig(
        calendar=school_calendar,
        calendars={_OFFICE_CALENDAR: Calendar(school_calendar.country)},
        prices=Prices(tariffs=_TARIFFS),
        buildings={building.name: _add_budgets(building) for building in _BUILDINGS},
        meter_configs=dict.fromkeys(["High school gym", "High school kitchen"], MeterConfig(main_meter="High school")),
        projects={_PROJECT.name: _PROJECT},
    )


def _add_budgets(building: Building) -> Building:
    budgets = {
        commodity: {
            month: amount * percentage / 100
            for month, percentage in zip(_BUDGET_YEAR.month_keys, _MONTHLY_PERCENTAGES[commodity], strict=True)
        }
        for commodity, amount in _YEARLY_BUDGETS[building.name].items()
    }
    return replace(building, budgets=budgets)
