import pytest

from core.io.files import Upload, decode_text
from tests.support.meter_files import get_only_meter, get_values, make_csv, read_content

NAMES = [
    ("cp1250", "Zużycie energii Szkoła"),
    ("cp1250", "Spotřeba tělocvična"),
    ("cp1251", "Главный корпус"),
    ("shift_jis", "体育館"),
    ("cp1252", "Küche"),
    ("cp1252", "Café"),
    ("cp1252", "Bjørnsletta skole"),
    ("cp1252", "St Mary’s – east"),
    ("utf-16", "Küche 体育館"),
    ("utf-8", "Café"),
    ("utf-8-sig", "Szkoła"),
]


@pytest.mark.parametrize("row_count", [2, 500])
@pytest.mark.parametrize(("encoding", "name"), NAMES)
def test_meter_name_is_decoded_in_a_header_and_in_a_column(encoding, name, row_count):
    values = [5, 3] * (row_count // 2)
    wide = make_csv(values, f"time,{name} (kWh)")
    long = make_csv([f"{name},{value}" for value in values], "timestamp,meter,kwh")
    assert get_values(read_content(wide.encode(encoding))) == {name: values}
    assert get_values(read_content(long.encode(encoding))) == {name: values}


def test_cp1252_unit_symbols_are_decoded():
    meter = get_only_meter(
        read_content(make_csv(["5,-2", "3,1"], "time,Gas (m³),Outdoor temperature (°C)").encode("cp1252"))
    )
    assert (meter.name, meter.unit, meter.temperature_c.tolist()) == ("Gas", "m3", [-2, 1])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r"])
def test_non_ascii_text_after_a_long_ascii_prefix_is_decoded(encoding, newline):
    text = f"2024-01-15 00:00,5{newline}" * 20_000 + "Zählerstand Küche"
    assert decode_text(Upload("a.csv", text.encode(encoding))) == text
