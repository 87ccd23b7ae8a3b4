"""What to check for an incident, by kind, commodity and role, in a caretaker's words. The first is the likeliest."""

from .incident_kind import METER_FAULTS, Kind
from .meter import OUTPUT_ROLES, Commodity, Role

EXPLAINED_CHECKS = ("Nothing needs doing, unless use stays like this once the cause has passed.",)
NEW_NORMAL_CHECK = "Ask whether the building, its equipment or its hours changed. If so, mark this as the new normal."
NO_HEATING_CHECKS = (
    "Check that the building is warm, and at once if this is still going on: pipes can freeze within hours.",
    "Look for a lockout or an alarm on the heating plant, and check its supply, pumps and system pressure.",
    "Check that the controls are not left on holiday or summer mode.",
)
_LEAK_TEST = "Read the meter when the building is empty, and again an hour later: if it moved, there is a leak."
_LEAK_CHECKS = (
    "Look for a running toilet, urinal or tap.",
    _LEAK_TEST,
    "Close the main stop valve: if the meter still moves, the leak is in the pipe outside.",
)
_ADD_TO_CALENDAR = "If the building was closed, add the day to the calendar."
_BOOKING = "Ask whether the building was booked or cleaned at that time."
_OCCUPANCY = "Ask whether more people were in the building than usual."
_COMMON_CHECKS = {
    Kind.LEAK: _LEAK_CHECKS,
    Kind.OVER_LIMIT: (
        "Find which large loads ran together, and stagger their start times.",
        "If this demand is needed, ask the supplier whether the agreed capacity covers it.",
    ),
    Kind.LOST_OUTPUT: (
        "Look for a fault code on the inverter or generator, and for a tripped breaker or isolator.",
        "On solar panels, compare the strings: one that reads nothing has a blown fuse or a loose connector.",
        "Look for snow, dirt or new shade on the panels.",
    ),
    Kind.FROZEN: (
        "Compare the meter's own display with the reading here.",
        "Ask the data provider whether the readings are estimates.",
    ),
    Kind.NO_DATA: (
        "Check that the meter and its logger have power and a connection.",
        "Check that the latest export has arrived.",
    ),
    Kind.CATCH_UP: (
        "Check the connection between the meter and its logger.",
        "Make sure that the catch-up reading is not billed as a peak.",
    ),
    Kind.IMPLAUSIBLE: (
        "Ask whether the meter was replaced or reset, and compare its own display with the reading here.",
        "Make sure that the reading is not billed.",
    ),
}
_ELECTRICITY_CHECKS = {
    Kind.LEFT_ON: (
        "Check the ventilation and heating schedules, and any manual override.",
        "Ask whether the building was booked or cleaned at that time.",
        "Walk round at closing time: lights, kitchen and IT equipment.",
    ),
    Kind.BASELOAD_RISE: (
        "Ask what was installed, repaired or switched on that day.",
        "Look for a pump, fan or portable heater that now runs all the time.",
        "Check whether a timer or controller was left on manual.",
    ),
    Kind.EARLY_START: (
        "Check the start time of the heating and ventilation, and the controller's clock.",
        "Check whether optimum start or frost protection is bringing the plant on early.",
    ),
    Kind.LATE_STOP: (
        "Check the stop time of the heating and ventilation, and the controller's clock.",
        "Ask whether an evening booking was added to the schedule and never removed.",
    ),
    Kind.SPIKE: (
        "Ask whether there was an event, building work or a test of equipment.",
        "Check whether several large loads started together, which can raise the peak charge.",
    ),
    Kind.HIGHER: (
        "Check the temperature set points, and for heating and cooling running together.",
        "Ask whether more people or equipment were in the building than usual.",
    ),
    Kind.LOWER: (
        "Check that the heating, ventilation and refrigeration are running.",
        "Look for a tripped breaker or an alarm on the control panel.",
    ),
    Kind.LOOKS_CLOSED: (
        "If the building was closed, add the day to the calendar.",
        "If it was open, check that the heating and ventilation came on.",
    ),
}
_HEATING_CHECKS: dict[Kind, tuple[str, ...]] = {
    Kind.LEFT_ON: (
        "Check the heating and hot water schedules, the holiday dates, and any manual override.",
        "Check the frost and night set points: set too high, they keep the heating on.",
        _BOOKING,
    ),
    Kind.BASELOAD_RISE: (
        "Check whether the heating or hot water was left on constant or on manual.",
        "Look for a valve that is stuck open, a failed thermostat or a hot water leak.",
    ),
    Kind.EARLY_START: (
        "Check the start time of the heating and hot water, and the controller's clock.",
        "Check whether optimum start or frost protection is bringing the heating on early.",
    ),
    Kind.LATE_STOP: (
        "Check the stop time of the heating and hot water, and the controller's clock.",
        "Ask whether an evening booking was added to the schedule and never removed.",
    ),
    Kind.SPIKE: ("Ask whether the heating was serviced or tested, or a pool or hot water tank was reheated.",),
    Kind.HIGHER: (
        "Check the room and flow temperature set points, and the outdoor sensor.",
        "Look for open windows and doors, and for ventilation that runs harder than usual.",
    ),
    Kind.LOOKS_CLOSED: (_ADD_TO_CALENDAR, "If it was open, check that the heating and hot water came on."),
}
_GAS_CHECKS = _HEATING_CHECKS | {
    Kind.BASELOAD_RISE: (
        *_HEATING_CHECKS[Kind.BASELOAD_RISE],
        "If you smell gas, or the meter moves with every appliance off, call the gas emergency line.",
    ),
    Kind.LOWER: (
        "Check that the building is warm and has hot water.",
        "Look for a lockout on the boiler, low system pressure or a closed gas valve.",
    ),
}
_HEAT_CHECKS = _HEATING_CHECKS | {
    Kind.LOWER: (
        "Check that the building is warm and has hot water.",
        "Check the heat exchanger's valve, strainer and pump, and ask the supplier about an outage.",
    ),
}
_WATER_CHECKS = {
    Kind.LEFT_ON: _LEAK_CHECKS,
    Kind.BASELOAD_RISE: _LEAK_CHECKS,
    Kind.EARLY_START: ("Check the timers of irrigation, urinal flushing and water softeners.", _BOOKING),
    Kind.LATE_STOP: ("Look for a tap, hose or shower left running at closing time.", _BOOKING),
    Kind.SPIKE: ("Ask whether a pool or tank was filled, or pipes were flushed.", "Look for signs of a burst pipe."),
    Kind.HIGHER: ("Look for a running toilet, urinal or tap, or an overflowing tank.", _OCCUPANCY, _LEAK_TEST),
    Kind.LOWER: (
        "Check that taps run at their usual pressure, and that no stop valve is closed or pipe frozen.",
        "If they do, check that the meter turns.",
    ),
    Kind.LOOKS_CLOSED: (_ADD_TO_CALENDAR, "If it was open, check that the water was on."),
}
_CHECKS_BY_COMMODITY: dict[Commodity, dict[Kind, tuple[str, ...]]] = {
    "electricity": _ELECTRICITY_CHECKS,
    "gas": _GAS_CHECKS,
    "heat": _HEAT_CHECKS,
    "water": _WATER_CHECKS,
    "count": {Kind.LOOKS_CLOSED: (_ADD_TO_CALENDAR,)},
}
_COUNT_CHECKS = ("Ask whether there was an event, a closure or a change of hours.", "Check that the counter works.")


def list_checks(kind: Kind, commodity: Commodity, role: Role, is_high: bool) -> tuple[str, ...]:
    """Return the checks for `kind`. `is_high` is whether the meter read more than normal."""
    if role in OUTPUT_ROLES and kind not in METER_FAULTS:
        if is_high:
            return ("More output is not a fault. Ask whether the plant was repaired, cleaned or extended.",)
        own_use = ("Check whether the building used more, which leaves less to export.",) * (role == "export")
        return (*_COMMON_CHECKS[Kind.LOST_OUTPUT], *own_use)
    if kind in _COMMON_CHECKS:
        return _COMMON_CHECKS[kind]
    checks = _CHECKS_BY_COMMODITY[commodity].get(kind, _COUNT_CHECKS)
    if role != "net":
        return checks
    if is_high:
        return (*checks, "Check that the generation was running: on a net meter, lost output looks like more use.")
    return ("Check whether the site generated more than usual: on a net meter, that looks like less use.", *checks)
