"""What each kind of opportunity is called, its sentence, and what to check, in a caretaker's words."""

from collections.abc import Mapping
from datetime import date

from ..domain.meter import HEATING_COMMODITIES, Commodity
from ..domain.opportunity import OpportunityKind as Kind
from ..domain.time import YEAR
from ..formatting import format_amount, format_rate_unit

_HEADLINES = {
    Kind.BASELOAD: "Baseload above its own best",
    Kind.PEER_BASELOAD: "Baseload above like buildings",
    Kind.NIGHTS: "Left on at night",
    Kind.WEEKENDS: "Running at weekends",
    Kind.HOLIDAYS: "Running in holidays",
    Kind.EARLY_START: "Starts early",
    Kind.LATE_STOP: "Stops late",
    Kind.WARM_HEATING: "Heating in warm weather",
    Kind.CLOSED_HEATING: "Heating on closed days",
    Kind.CONTINUOUS_FLOW: "Water never stops flowing",
    Kind.PEAK_DEMAND: "Short peaks of demand",
    Kind.UNUSED_CAPACITY: "Supply capacity never used",
}
_STANDING_LOAD_HEADLINE = "Never switches off"
_STANDING_LOAD_SENTENCE = "On {days} days it drew a standing {rate} or so, which continues on warm nights and {saving}"
_CLOSED_DAYS = "it averaged {observed}, where {reference} would do{if_empty}"
_SENTENCES = {
    Kind.BASELOAD: "On {days} days its lowest load, less heating and cooling, was about {rate} above the "
    "{reference} of its {weeks} best weeks, the last of which was in {date}{daytime}",
    Kind.PEER_BASELOAD: "At rest it draws {observed}, where the median building of its type would draw {reference} "
    "for this floor area",
    Kind.NIGHTS: "On {days} nights it drew about {rate} more than it does at rest in the same weather, for {hours}",
    Kind.WEEKENDS: "On {days} weekend days " + _CLOSED_DAYS,
    Kind.HOLIDAYS: "On {days} days of holiday " + _CLOSED_DAYS,
    Kind.CLOSED_HEATING: "On {days} closed days " + _CLOSED_DAYS,
    Kind.EARLY_START: "On {days} working days it drew about {rate} more than it needs for {hours}, from {hour}, "
    "{opens} {opening}",
    Kind.LATE_STOP: "On {days} working days it drew about {rate} more than it needs for {hours}, until {hour}, "
    "{closes} {closing}",
    Kind.WARM_HEATING: "On {days} days that averaged {temperature} °C or more it drew {observed}, of which about "
    "{rate} was heating that it did not need",
    Kind.CONTINUOUS_FLOW: "On {days} days about {rate} kept flowing, even at night",
    Kind.PEAK_DEMAND: "Each month's peak is set on one or two days, on average {rate} above all the others",
    Kind.UNUSED_CAPACITY: "The supply is for {reference}, and demand has never passed {observed}",
}
_DEDUCTIONS = {
    "fraction_under_caps": "the estimate is {} lower, since savings are capped at a share of the meter's use",
    "fraction_outside_incidents": "the estimate omits {}, which is listed on the Incidents page instead",
}
_MIN_STATED_DEDUCTION = 0.03
_IS_IT_IN_USE = "If the building is in use then, set its opening hours or community hours in Settings."
_SCHEDULE_CHECKS = (
    "Compare the time switches of ventilation, heating and lighting with the opening hours, and check their clocks.",
    _IS_IT_IN_USE,
)
_HEATING_SCHEDULE_CHECKS = (
    "Move the heating's time switch by half an hour each week, until someone notices. Check its optimum start.",
    _IS_IT_IN_USE,
)
_BASELOAD_CHECKS = (
    "Walk round after closing, and list what is running: ventilation, pumps, computers, fridges and water heaters.",
    "Look for plant that is set to Hand instead of Auto.",
)
_CLOSED_DAY_CHECKS = (
    "Check that time switches have a programme for closed days, and that the holiday dates are entered.",
    "Give the last person out a switch-off list.",
    _IS_IT_IN_USE,
)
_CHECKS = {
    Kind.BASELOAD: ("Ask what was installed or reset since the baseload was lower.", *_BASELOAD_CHECKS),
    Kind.PEER_BASELOAD: (*_BASELOAD_CHECKS, "Check the floor area, and whether it has a server room, pool or kitchen."),
    Kind.NIGHTS: (
        "Compare the high nights with lettings, cleaning and who locked up.",
        "Look for overrides that keep ventilation, heating or lighting on until someone cancels them.",
    ),
    Kind.WEEKENDS: _CLOSED_DAY_CHECKS,
    Kind.HOLIDAYS: _CLOSED_DAY_CHECKS,
    Kind.EARLY_START: _SCHEDULE_CHECKS,
    Kind.LATE_STOP: _SCHEDULE_CHECKS,
    Kind.WARM_HEATING: (
        "Set an outdoor cut-off on the heating, and feel for warm radiators and pipes on a warm day.",
        "If a large boiler runs all summer for hot water, consider a time switch or local water heaters.",
        "Catering, a pool or a process may need this heat. If so, dismiss it.",
    ),
    Kind.CLOSED_HEATING: ("Set closed days to frost protection only, and test the frost thermostat.", _IS_IT_IN_USE),
    Kind.CONTINUOUS_FLOW: (
        "Look for running toilets, urinals that flush all night and overflowing tanks.",
        "Close the stopcock for an hour. If the meter still turns, the supply pipe leaks.",
    ),
    Kind.PEAK_DEMAND: ("Stagger the start of large loads, such as electric heating, the kitchen and chargers.",),
    Kind.UNUSED_CAPACITY: (
        "Ask the network operator for the measured peak and the price of a lower capacity.",
        "Keep what planned heat pumps or chargers will need: it can be costly to get back.",
    ),
}
_HEATING_CHECKS = {
    Kind.EARLY_START: _HEATING_SCHEDULE_CHECKS,
    Kind.LATE_STOP: _HEATING_SCHEDULE_CHECKS,
    Kind.NIGHTS: ("Check the night setback, and whether the frost thermostat is set above about 4 °C.",),
    **dict.fromkeys(
        (Kind.BASELOAD, Kind.PEER_BASELOAD),
        (
            "Look for a valve that is stuck open, a bypass, or a boiler that fires only to keep itself warm.",
            "Put the hot water and its circulation on a time switch, as far as legionella control allows.",
            "A pool or a process may need heat at all hours. If so, dismiss it.",
        ),
    ),
}
_WATER_CHECKS = ("Look for timed flushing, irrigation and cleaning that run then.", _IS_IT_IN_USE)


def get_headline(kind: Kind, facts: Mapping[str, float]) -> str:
    return _STANDING_LOAD_HEADLINE if _is_standing_load(kind, facts) else _HEADLINES[kind]


def _is_standing_load(kind: Kind, facts: Mapping[str, float]) -> bool:
    """Return whether a baseload is measured from zero, and not from the meter's best weeks."""
    return kind == Kind.BASELOAD and "reference" not in facts


def list_checks(kind: Kind, commodity: Commodity) -> tuple[str, ...]:
    if commodity == "water" and kind != Kind.CONTINUOUS_FLOW:
        return _WATER_CHECKS
    return _HEATING_CHECKS.get(kind, _CHECKS[kind]) if commodity in HEATING_COMMODITIES else _CHECKS[kind]


def describe_estimate(kind: Kind, facts: Mapping[str, float], unit: str) -> str:
    """Return the sentence of `kind`, from the `facts` of `tabulate_estimates`. `unit` is that of the meter."""
    rate_unit, is_known = format_rate_unit(unit), facts["has_opening_hours"]
    values = {
        name: format_amount(facts[name], rate_unit) for name in ("rate", "observed", "reference") if name in facts
    }
    for name in facts.keys() & {"hour", "opening", "closing"}:
        values[name] = "{:02}:{:02}".format(*divmod(round(facts[name] * 60) % (24 * 60), 60))
    hours = f"{facts.get('hours', 24):.2g} hour" + "s" * (round(facts.get("hours", 24), 1) != 1)
    sentence = (_STANDING_LOAD_SENTENCE if _is_standing_load(kind, facts) else _SENTENCES[kind]).format(
        **values,
        days=f"{facts['day_count']:.0f}",
        hours=hours,
        daytime=f"; the excess is smaller in working hours, so the estimate is for {hours} a day"
        * (facts.get("hours", 24) < 23),
        saving=f"could be off outside opening hours, {hours} a day on average"
        if facts.get("has_hot_water")
        else "serves no demand in summer",
        weeks=f"{facts.get('week_count', 0):.0f}",
        date=f"{date.fromordinal(int(facts['date'])):%B %Y}" if "date" in facts else "",
        temperature=f"{facts.get('temperature', 0):g}",
        if_empty="" if is_known else " if it is empty then",
        opens="though it opens at" if is_known else "well before an assumed opening at",
        closes="though it closes at" if is_known else "well after an assumed closing at",
    )
    for fact, text in _DEDUCTIONS.items():
        if (fraction := 1 - facts.get(fact, 1)) >= _MIN_STATED_DEDUCTION:
            sentence += "; " + text.format(f"{fraction:.0%}")
    is_partial = facts["read_day_count"] < 0.9 * YEAR.days
    return sentence + f" (from {facts['read_day_count']:.0f} days of readings)" * is_partial + "."
