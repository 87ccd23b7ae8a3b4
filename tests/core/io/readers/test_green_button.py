import pytest

from core.errors import MeterwatchError
from core.io.read_options import AmbiguousInputError
from tests.support.meter_files import get_finding_kinds, get_first_timestamp, get_only_meter, get_values, read_content
from tests.support.standard_formats import GREEN_BUTTON, START_S, format_elements, make_block, make_feed

HOUR_S, DAY_S = 3600, 86400
USE = [5, 3, 4, 1]
REGISTER = {"accumulationBehaviour": 1}
DECOY = [9, 8, 9, 8]


def test_links_are_followed_and_net_demand_and_reactive_are_omitted():
    result = read_content(GREEN_BUTTON, name="a.xml")
    assert get_values(result) == {"12345": [5, 3], "12345 export": [1, 2]}
    assert get_first_timestamp(result.meters["12345"]) == "2024-01-15T00:00:00+01:00"


def make_register(values, **fields):
    return make_block(values, START_S - HOUR_S), REGISTER | fields


EQUIVALENT_STREAMS = {
    "tariffs padded with zeros": [([5, 0, 0, 1], {"tou": 1}), ([0, 3, 4, 0], {"tou": 2})],
    "disjoint tariffs": [([5, None, None, 1], {"tou": 1}), ([None, 3, 4, None], {"tou": 2})],
    "a tariff numbered zero": [([5, None, None, 1], {"tou": 0}), ([None, 3, 4, None], {"tou": 1})],
    "tariff and critical peak": [([5, None, None, 1], {"tou": 1}), ([None, 3, 4, None], {"cpp": 1})],
    "tiers": [([5, 1, 0, 0], {"consumptionTier": 1}), ([0, 2, 4, 1], {"consumptionTier": 2})],
    "tariffs beside their total": [(USE, {}), ([5, 0, 0, 1], {"tou": 1}), ([0, 3, 4, 0], {"tou": 2})],
    "tariffs with two multipliers": [
        ([5, 0, 0, 1], {"tou": 1}),
        ([0, 3000, 4000, 0], {"tou": 2, "powerOfTenMultiplier": 0}),
    ],
    "phases": [([2, 1, 1, 0], {"phase": 128}), ([2, 1, 1, 1], {"phase": 64}), ([1, 1, 2, 0], {"phase": 32})],
    "phases beside their total": [(USE, {"phase": 224}), ([2, 1, 1, 0], {"phase": 129})],
    "quadrants": [([5, 1, 0, 0], {"flowDirection": 15}), ([0, 2, 4, 1], {"flowDirection": 18})],
    "forecast": [(USE, {}), ([*DECOY, 9], {"defaultQuality": 12})],
    "forecast readings": [([*USE, (9, 12), (9, 17, 12)], {})],
    "actual readings of a forecast type": [([*((value, 0) for value in USE), 9], {"defaultQuality": 12})],
    "normalized for weather": [(USE, {}), ([*DECOY, 9], {"defaultQuality": 15})],
    "raw beside validated": [(USE, {"defaultQuality": 17}), (DECOY, {"defaultQuality": 14})],
    "secondary beside primary": [(USE, {"commodity": 2}), (DECOY, {"commodity": 1})],
    "reactive direction": [(USE, {}), (DECOY, {"flowDirection": 5})],
    "losses": [(USE, {}), (DECOY, {"kind": 48})],
    "peak beside mean power": [(USE, {"uom": 38, "dataQualifier": 2}), (DECOY, {"uom": 38, "dataQualifier": 8})],
    "daily totals": [(USE, {}), (make_block([99, 98], length_s=DAY_S), {})],
    "a continuation": [([5, 3], {}), (make_block([4, 1], START_S + 2 * HOUR_S), {})],
    "a change of interval": [([5, 3], {}), (make_block([1, 3, 0, 1], START_S + 2 * HOUR_S, 1800), {})],
    "a copy": [(USE, {}), (USE, {})],
    "register beside intervals": [(USE, {}), make_register([100, 109, 117, 126, 134])],
    "latching register": [make_register([100, 105, 108, 112, 113], accumulationBehaviour=13)],
    "register from zero": [make_register([0, 5, 8, 12, 13])],
    "registers by tariff": [make_register([10, 15, 0, 15, 16], tou=1), make_register([20, None, 23, 27], tou=2)],
    "intervals labelled cumulative": [(USE, REGISTER)],
    "no periods": [(make_block(USE, has_periods=False), {"intervalLength": HOUR_S})],
    "no periods or interval length": [(make_block(USE, has_periods=False), {})],
    "no periods in two blocks": [
        (make_block([4, 1], START_S + 2 * HOUR_S, has_periods=False) + make_block([5, 3], has_periods=False), {})
    ],
}


@pytest.mark.parametrize("streams", EQUIVALENT_STREAMS.values(), ids=EQUIVALENT_STREAMS)
def test_streams_give_the_use_in_any_order(streams):
    for ordered in (streams, streams[::-1]):
        result = read_content(make_feed(*ordered))
        assert get_values(result) == {"12345": USE}
        assert get_first_timestamp(get_only_meter(result)) == "2024-01-15T00:00:00+01:00"


def test_interval_without_one_phase_is_missing():
    feed = make_feed(([2, None, 1], {"phase": 128}), ([2, 1, 2], {"phase": 64}))
    assert get_values(read_content(feed)) == {"12345": [4, None, 3]}


@pytest.mark.parametrize(("forward", "reverse"), [(1, 19), (8, 10), (15, 16)])
def test_flow_directions_are_two_meters(forward, reverse):
    feed = make_feed((USE, {"flowDirection": forward}), (DECOY, {"flowDirection": reverse}))
    assert get_values(read_content(feed)) == {"12345": USE, "12345 export": DECOY}


def test_indistinguishable_streams_do_not_overwrite_each_other():
    result = read_content(make_feed((USE, {}), (DECOY, {})))
    assert get_values(result) == {"12345": USE, "12345 (2)": DECOY}
    assert "streams" in get_finding_kinds(result)


def test_commodities_of_one_point_are_two_meters():
    result = read_content(make_feed((USE, {}), (DECOY, {"commodity": 7})))
    assert get_values(result) == {"12345 electricity": USE, "12345 gas": DECOY}


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ((USE, {"uom": 38, "dataQualifier": 8}), "only a peak"),
        ((make_block(USE, length_s=DAY_S), {"uom": 38}), "only a peak"),
        (([1, 2, 2, 5], {"uom": 38, "accumulationBehaviour": 13}), "only a peak"),
        ((USE, {"defaultQuality": 12}), "only a forecast"),
        ((USE, {"uom": 29}), 'uom "29"'),
        ((USE, {"powerOfTenMultiplier": "k"}), 'powerOfTenMultiplier is "k"'),
        ((make_block(USE, has_periods=False).replace("e:start", "e:other"), {}), "no timePeriod"),
    ],
)
def test_feed_without_usable_readings_is_refused_with_the_cause(stream, message):
    with pytest.raises(MeterwatchError, match=message):
        read_content(make_feed(stream))


@pytest.mark.parametrize(
    ("uom", "amount", "unit"),
    [
        (169, 2000, "therm"),
        (120, 20, "CCF"),
        (125, 1000, "m3"),
        (130, 9.09218, "m3"),
        (156, 2, "m3"),
        (166, 2000, "m3"),
        (123, 28.316847, "m3"),
        (129, 1000, "gal"),
        (82, 3600, "m3"),
        (133, 0.293071, "kWh"),
    ],
)
def test_2000_of_each_unit_for_half_an_hour(uom, amount, unit):
    meter = get_only_meter(read_content(make_feed((make_block([2, 1], length_s=1800), {"uom": uom}), service=1)))
    assert (meter.readings.iloc[0], meter.unit, meter.commodity) == (pytest.approx(amount), unit, "gas")


def test_default_quality_applies_to_readings_without_one():
    (finding,) = read_content(make_feed(([5, (3, 0), 4], {"defaultQuality": 8}))).findings
    assert finding.text.startswith("2 readings estimated")


def test_block_without_reading_type_takes_its_unit_from_its_interval_or_asks():
    bare = f'<entry xmlns:e="http://naesb.org/espi"><content>{make_block(USE)}</content></entry>'
    with pytest.raises(AmbiguousInputError, match="does not state the unit"):
        read_content(bare)
    assert get_values(read_content(bare, unit="kWh")) == {"file": USE}
    described = bare.replace("<e:interval>", "<e:interval>" + format_elements(servicePointId=77, unitOfMeasure="kWH"))
    assert get_values(read_content(described)) == {"77": USE}
