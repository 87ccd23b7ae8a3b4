import re
from dataclasses import replace
from itertools import product

import pytest

from core.domain.incident import Incident
from core.domain.incident_kind import METER_FAULTS, Explanation, Kind
from core.domain.meter import COMMODITIES, ROLES
from tests.support.buildings import parse_local_time

START, END = parse_local_time("2024-06-11 19:00"), parse_local_time("2024-06-12 05:00")
INCIDENT = Incident("Gym", START, END, END, Kind.LEFT_ON, 2.0, 420.4, cost=67.3, duration_hours=10)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "left on overnight. 42 kW above normal from Tue 11 Jun 19:00 to Wed 12 Jun 05:00: 420 kWh, about $67."),
        (
            {"is_open": True, "occasion_count": 3, "currency": "NOK"},
            "left on out of hours. 42 kW above normal on 3 occasions since Tue 11 Jun: 420 kWh so far, about 67 NOK.",
        ),
        (
            {
                "kind": Kind.LOWER,
                "excess": -4.2,
                "cost": -12,
                "unit": "m3",
                "end": parse_local_time("2024-06-11 23:00"),
            },
            "using less than normal. 0.42 m³ an hour below normal from Tue 11 Jun 19:00 to 23:00: 4.2 m³.",
        ),
        (
            {"excess_lower": 380, "excess_upper": 461.2, "is_open": True},
            "left on overnight. 42 kW above normal since Tue 11 Jun 19:00: 420 kWh so far (likely 380 to 461 kWh), "
            "about $67.",
        ),
        (
            {"explanation": Explanation.HEAT_WAVE, "cost": 0, "is_open": True},
            "use followed a heat wave. 42 kW above normal since Tue 11 Jun 19:00: 420 kWh so far. This is not waste.",
        ),
        (
            {"is_possible_new_normal": True, "is_open": True},
            "is using more the new normal? 42 kW above normal since Tue 11 Jun 19:00: 420 kWh, about $67. "
            "It has lasted so long that nothing more is being counted.",
        ),
        (
            {"is_provisional": True, "is_open": True},
            "left on overnight. 42 kW above normal since Tue 11 Jun 19:00: 420 kWh so far, about $67. "
            "Provisional: the meter has too few readings to know what is normal.",
        ),
        (
            {"kind": Kind.NO_DATA, "is_open": True, "end": parse_local_time("2025-03-01")},
            "no readings arrived since Tue 11 Jun 2024, 19:00.",
        ),
        ({"kind": Kind.NO_DATA, "is_open": True}, "no readings arrived since Tue 11 Jun 19:00."),
    ],
)
def test_the_sentence_is_rendered_from_the_fields(changes, expected):
    assert replace(INCIDENT, **changes).sentence == f"Gym: {expected}"


def test_sub_meters_are_described_by_their_display_names():
    _, detail = replace(INCIDENT, explained_by=(("a", 0.7), ("b", 0.2))).describe(str.upper)
    assert detail.endswith("Seen on A (70%), B (20%).")


@pytest.mark.parametrize(
    ("bounds", "expected"), [((-500, -300), "300 to 500 kWh"), ((-500, 20), "0 to 500 kWh"), ((-420.4, -420.1), "")]
)
def test_size_range_of_low_use_is_unsigned_and_ascending(bounds, expected):
    assert replace(INCIDENT, excess=-420, excess_lower=bounds[0], excess_upper=bounds[1]).size_range == expected


def test_checks_never_name_the_equipment_of_another_commodity():
    foreign_terms = {
        "electricity": "boiler|toilet",
        "gas": "breaker|portable heater|lights|toilet",
        "heat": "boiler|gas|breaker|portable heater|lights|toilet",
        "water": "boiler|breaker|heating|lights",
        "count": "boiler|breaker|heating|lights|toilet",
    }
    usage_kinds = set(Kind) - {Kind.LEAK, Kind.LOST_OUTPUT}
    for kind, commodity, role in product(usage_kinds, COMMODITIES, ("consumption", "net")):
        checks = replace(INCIDENT, kind=kind, commodity=commodity, role=role).checks
        assert checks and not re.search(foreign_terms[commodity], " ".join(checks)), (kind, commodity)


def test_generation_gets_no_advice_about_use():
    for kind, role, excess in product(set(Kind) - METER_FAULTS, ROLES[1:3], (-1, 1)):
        check = replace(INCIDENT, kind=kind, role=role, excess=excess).checks[0]
        assert ("inverter" if excess < 0 else "not a fault") in check


def test_urgent_low_gas_use_is_a_heating_failure():
    incident = replace(INCIDENT, kind=Kind.LOWER, excess=-400, cost=0, commodity="gas", is_urgent=True)
    assert incident.headline == "little or no heating in cold weather"
    assert "pipes can freeze" in incident.checks[0]
