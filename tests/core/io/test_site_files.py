import gzip

import pytest

from core.io.files import Upload
from core.io.site_files import classify_file
from tests.support.ics import make_event, make_ics


def make_table(header, cells, name="export.csv", row_count=3):
    rows = (f"2026-01-15 {row % 24:02}:00,{cells}\n" for row in range(row_count))
    return Upload(name, f"Time,{header}\n{''.join(rows)}".encode())


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        (make_table("Temperature (°C)", "5"), "weather"),
        (make_table("temp,Humidity,Wind speed (m/s),Solar (W/m²)", "5,60,2,100"), "weather"),
        (make_table("Value", "5", name="Outdoor air temp.csv"), "weather"),
        (make_table("temp", "5", row_count=10_000), "weather"),
        (Upload("a.gz", gzip.compress(make_table("temp", "5").content)), "weather"),
        (make_table("Temperature (°C),Main (kWh)", "5,20"), None),
        (make_table("Temperature (°C),Gym", "5,20"), None),
        (make_table("Temperature (°C),Solar", "5,20"), None),
        (make_table("Temperature (°C),Wind (kW)", "5,20"), None),
        (make_table("T1,T2", "5,20"), None),
        (make_table("High,Low", "5,20"), None),
        (make_table("Value", "5"), None),
        (make_table("Point,Value", "OAT,5\n2026-01-15 05:00,Gym,20"), None),
        (Upload("a.csv", b"\xff\x00\x01"), None),
        (Upload("a.csv", b""), None),
    ],
)
def test_table_is_weather_only_if_it_cannot_hold_a_meter(file, kind):
    assert classify_file(file) == kind


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_calendar_is_recognized_by_content(encoding):
    content = make_ics(make_event("No school", "2026-03-02")).content.decode().encode(encoding)
    assert classify_file(Upload("download", content)) == "calendar"
