import pandas as pd
import pytest

from core.errors import MeterwatchError
from tests.support.meter_files import get_finding_kinds, get_first_timestamp, get_values, read_content
from tests.support.standard_formats import NEM12


def test_nem12_uses_market_time_and_merges_a_reopened_channel():
    result = read_content(NEM12, "Australia/Sydney")
    assert get_values(result) == {
        "NMI0000001 E1": [*[2, 1] * 23, 2, None, *[3] * 48],
        "NMI0000001 B1": [0.002, 0.001] * 24,
    }
    meter = result.meters["NMI0000001 E1"]
    assert (get_first_timestamp(meter, "Australia/Sydney"), meter.interval) == (
        "2024-01-15T01:00:00+11:00",
        pd.Timedelta("30min"),
    )
    assert {"estimated", "left out"} <= get_finding_kinds(result)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kWh,30", "kWh,60", "row 3: .* 48 values, where the 60-minute interval of its 200 record requires 24"),
        ("kWh,30", "kWh,15", "row 3: .* 48 values, where .* requires 96"),
        ("kWh,30", "k?h,30", "does not state the unit of .NMI0000001 E1"),
        ("kWh,30", "kWh,7", 'row 2: .* IntervalLength .* not "7"'),
        ("300,20240115", "300,20241315", 'row 3: .* "20241315" is not a date'),
        ("300,20240115,2", "300,20240115,2x", "row 3: .*2x"),
        ("300,20240115", "30,20240115", "row 3: .* its type is not 300"),
        (",V,", ",,", "row 3: .* no quality flag"),
        ("400,3,47", "400,3,49", "row 5: .* within 1 to 48"),
        ("200,NMI0000001,E1B1Q1,1,E1,N1,M1,kWh,30,", "", "row 3: .* no 200 record"),
    ],
)
def test_invalid_record_is_named_with_its_cause(old, new, message):
    with pytest.raises(MeterwatchError, match=message):
        read_content(NEM12.replace(old, new, 1), "Australia/Sydney")
