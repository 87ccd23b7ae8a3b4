"""An incident: the facts of one run of abnormal use, and the text that is rendered from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

import pandas as pd

from ..formatting import format_amount, format_date, format_money, format_range, format_timestamp
from .checks import EXPLAINED_CHECKS, NEW_NORMAL_CHECK, NO_HEATING_CHECKS, list_checks
from .excess_profile import ExcessProfile
from .incident_kind import EXPLANATION_HEADLINES, HEADLINES, METER_FAULTS, Explanation, Kind
from .meter import HEATING_COMMODITIES, Commodity, Role
from .time import DAY

Category = Literal["waste", "low use", "explained rise", "explained fall", "no cost"]
PRICED_FIELDS = (
    *("cost", "co2_kg", "yearly_cost", "currency", "uses_default_prices"),
    *("counted_in", "duplicate_cost", "duplicate_co2_kg"),
)
"""The fields that `price_incidents` derives from the others and the prices. They are not stored."""


@dataclass(frozen=True)
class Incident:
    """Timestamps are in the site's time zone. More readings may change any field but `meter` and `raised`."""

    meter: str
    start: pd.Timestamp
    end: pd.Timestamp
    """The end of the last abnormal interval so far."""
    raised: pd.Timestamp
    kind: Kind
    score: float
    """The detection score, comparable across meters and kinds."""
    excess: float
    """Observed minus normal use, in `unit`."""
    unit: str = "kWh"
    is_open: bool = False
    """Whether it was ongoing, or could still recur, at the last reading."""
    cost: float = 0.0
    """The cost of `excess`, so negative for low use, but positive for lost output. It is 0 for a meter fault."""
    co2_kg: float = 0.0
    yearly_cost: float | None = None
    """The annualised cost of a persistent or recurring fault."""
    uses_default_prices: bool = True
    explained_by: tuple[tuple[str, float], ...] = ()
    """For a main meter, each contributing sub-meter with its fraction of `excess`."""
    counted_in: str | None = None
    """For a sub-meter, the main meter whose incident already includes most of this one."""
    duration_hours: float = 1.0
    """The total length of the abnormal intervals between `start` and `end`."""
    occasion_count: int = 1
    commodity: Commodity = "electricity"
    currency: str = "$"
    role: Role = "consumption"
    excess_lower: float | None = None
    excess_upper: float | None = None
    """The signed bounds of `excess`, in ascending order, or None if they are unknown."""
    explanation: Explanation | None = None
    """An explained incident has no cost, and never alerts."""
    is_possible_new_normal: bool = False
    """Whether it is a long change whose `excess` has stopped growing."""
    is_provisional: bool = False
    """Whether it was detected before the meter had enough history for a model."""
    is_urgent: bool = False
    """Whether it alerts and ranks first regardless of its cost, as when heating fails in cold weather."""
    profile: ExcessProfile | None = field(default=None, repr=False)
    """The distribution of `excess` over time. By default it is uniform from `start` to `end`."""
    yearly_excess: float | None = None
    """The annualised magnitude of `excess`, for a persistent or recurring fault."""
    duplicate_cost: float = 0.0
    duplicate_co2_kg: float = 0.0
    """The parts of `cost` and `co2_kg` that the incidents of main meters already include."""

    def __post_init__(self) -> None:
        if self.explanation is not None:  # it is a plain string in JSON
            object.__setattr__(self, "explanation", Explanation(self.explanation))

    @property
    def is_meter_fault(self) -> bool:
        return self.kind in METER_FAULTS

    @property
    def category(self) -> Category:
        """A main meter's incident can include only a sub-meter's of the same category."""
        if not self.excess or self.kind in METER_FAULTS or self.kind == Kind.OVER_LIMIT:
            return "no cost"
        if self.explanation:
            return "explained rise" if self.excess > 0 else "explained fall"
        return "waste" if self.excess > 0 or self.kind == Kind.LOST_OUTPUT else "low use"

    @property
    def counted_cost(self) -> float:
        return self.cost - self.duplicate_cost

    def shares_day(self, other: "Incident") -> bool:
        """Return whether both are abnormal on some local date. Most pairs are far apart, and integers compare fast."""
        if max(self.start.value - other.end.value, other.start.value - self.end.value) > 2 * DAY.value:
            return False
        return max(self.start, other.start).date() <= (min(self.end, other.end) - timedelta(seconds=1)).date()

    @property
    def is_heating_failure(self) -> bool:
        return self.is_urgent and self.excess < 0 and self.commodity in HEATING_COMMODITIES

    @property
    def checks(self) -> tuple[str, ...]:
        if self.is_heating_failure:
            return NO_HEATING_CHECKS
        if self.explanation:
            return EXPLAINED_CHECKS
        checks = list_checks(self.kind, self.commodity, self.role, self.excess > 0)
        return (NEW_NORMAL_CHECK, *checks) if self.is_possible_new_normal else checks

    @property
    def headline(self) -> str:
        """What happened, without the meter's name or the time."""
        if self.is_heating_failure:
            return "little or no heating in cold weather"
        if self.explanation:
            return EXPLANATION_HEADLINES[self.explanation]
        if self.is_possible_new_normal:
            direction = "more" if self.excess > 0 else "less"
            change = "generating less" if self.kind == Kind.LOST_OUTPUT else f"using {direction}"
            return f"is {change} the new normal?"
        if self.kind == Kind.LOST_OUTPUT and self.role == "export":
            return "exporting less than it should"
        if self.kind == Kind.LEFT_ON and self.occasion_count == 1 and self.duration_hours < 80:
            if (self.start + (self.end - self.start) / 2).day_of_week >= 5 and self.duration_hours > 14:
                return "left on over the weekend"
            if self.duration_hours < 18 and (self.start.date() != self.end.date() or self.start.hour < 2):
                return "left on overnight"
        return HEADLINES[self.kind]

    @property
    def size_range(self) -> str:
        """The bounds of the absolute `excess`, such as "380 to 460 kWh". Empty if they are unknown or equal."""
        if self.excess_lower is None or self.excess_upper is None:
            return ""
        sign = 1 if self.excess >= 0 else -1
        low, high = sorted(max(sign * bound, 0) for bound in (self.excess_lower, self.excess_upper))
        return format_range(low, high, self.unit)

    @property
    def sentence(self) -> str:
        """For example "Gym: left on overnight. 42 kW above normal from Fri 6 Mar 19:00 to Sat 7 Mar 05:00: ..."."""
        return self.format_sentence()

    def format_sentence(self, get_display_name: Callable[[str], str] = str) -> str:
        headline, detail = self.describe(get_display_name)
        return f"{get_display_name(self.meter)}: {headline}{'' if headline.endswith('?') else '.'} {detail}".rstrip()

    def describe(self, get_display_name: Callable[[str], str] = str) -> tuple[str, str]:
        """Return a headline, without the meter's name, and a detail text, which is empty for a meter fault."""
        if self.is_meter_fault:
            return f"{self.headline} {self._format_period()}", ""
        sub_meters = ", ".join(f"{get_display_name(name)} ({fraction:.0%})" for name, fraction in self.explained_by)
        remarks = {
            f"Seen on {sub_meters}.": sub_meters,
            "This is not waste.": self.explanation,
            "It has lasted so long that nothing more is being counted.": self.is_possible_new_normal,
            "Provisional: the meter has too few readings to know what is normal.": self.is_provisional,
        }
        return self.headline, " ".join([self._describe_size(), *filter(remarks.get, remarks)])

    def _describe_size(self) -> str:
        rate_unit = "kW" if self.unit == "kWh" else f"{self.unit} an hour"
        rate, direction = abs(self.excess) / self.duration_hours, "above normal" if self.excess > 0 else "below normal"
        if self.kind == Kind.LOST_OUTPUT:  # a mean over day and night would match no inverter's display
            rate, rate_unit = 24 * rate, f"{self.unit} a day"
        direction = {Kind.LEAK: "without a break", Kind.OVER_LIMIT: "above the limit"}.get(self.kind, direction)
        total = format_amount(abs(self.excess), self.unit)
        total += " so far" * (self.is_open and not self.is_possible_new_normal)
        if self.size_range:
            total += f" (likely {self.size_range})"
        if self.cost >= 0.5:
            total += f", about {format_money(self.cost, self.currency)}"
        return f"{format_amount(rate, rate_unit)} {direction} {self._format_period()}: {total}."

    def _format_period(self) -> str:
        bounds, year = (self.start, self.end), (self.end - self.start).days >= 180
        if self.occasion_count > 1:
            prefix = f"on {self.occasion_count} occasions "
            start, end = (format_date(each, short=True, weekday=True, year=year) for each in bounds)
        else:
            prefix = ""
            start, end = (format_timestamp(each, weekday=True, year=year) for each in bounds)
            if self.start.date() == self.end.date():
                end = f"{self.end:%H:%M}"
        return prefix + (f"since {start}" if self.is_open else f"from {start} to {end}")
