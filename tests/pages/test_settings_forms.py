from datetime import time

import pandas as pd
import pytest
from apprise import Apprise

from core.domain.calendar import Calendar, WeeklyHours
from core.domain.config import SiteConfig
from core.domain.meter import MeterSummary
from core.domain.time import HOUR
from core.errors import MeterwatchError
from pages.components.settings import forms

START = pd.Timestamp("2024-01-01", tz="UTC")
METERS = {name: MeterSummary(name, "kWh", "electricity", HOUR, START, START + HOUR) for name in "AB"} | {
    "C": MeterSummary("C", "m3", "water", HOUR, START, START + HOUR)
}


def test_meter_table_changes_only_edited_fields():
    config = (
        SiteConfig()
        .with_meter_config("A", served_area_m2=900.0, calendar=Calendar("NO"))
        .with_meter_config("C", main_meter="A")
    )
    table = forms.build_meter_table(config, METERS)
    assert forms.apply_meter_table(config, METERS, table) == config
    table.loc["B", "display_name"], table.loc["A", "served_area_m2"] = "  Sports  hall ", None
    expected = config.with_meter_config("A", served_area_m2=None).with_meter_config("B", display_name="Sports hall")
    assert forms.apply_meter_table(config, METERS, table) == expected


def test_meter_table_shows_inferred_types_and_stores_edited_ones():
    table = forms.build_meter_table(SiteConfig(), METERS)
    assert table["commodity"].tolist() == ["electricity", "electricity", "water"]
    table.loc["A", "commodity"], table.loc["B", "role"], table.loc["A", "alert_limit_kw"] = "heat", "generation", 80
    expected = SiteConfig().with_meter_config("A", commodity="heat", alert_limit_kw=80)
    assert forms.apply_meter_table(SiteConfig(), METERS, table) == expected.with_meter_config("B", role="generation")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("display_name", "B", "Two meters"),
        ("main_meter", "C", "sub-meter of itself"),
        ("commodity", "electricity", "gas or water for C"),
        ("alert_limit_kw", 5, "needs readings in kWh"),
    ],
)
def test_invalid_meter_table_is_rejected(column, value, message):
    table = forms.build_meter_table(SiteConfig(), METERS)
    table.loc["C", column] = value
    with pytest.raises(MeterwatchError, match=message):
        forms.apply_meter_table(SiteConfig(), METERS, table)


def test_weekly_hours_require_a_weekday():
    hours = forms.parse_weekly_hours([5, 1], time(18, 15), time(0))
    assert (hours, forms.format_hour_range(hours)) == (WeeklyHours((1, 5), 18.25, 0), "18:15 to 00:00")
    with pytest.raises(MeterwatchError, match="at least one day"):
        forms.parse_weekly_hours([], time(18), time(20))


@pytest.mark.parametrize("password", ["plain", "a@b:c/d?e&f#g +h", "100%25 sure", "blåbær"])
def test_mail_url_preserves_special_characters(password):
    notifier = Apprise.instantiate(
        forms.build_mail_url("a+b@school.example", " mail.example:465", "me@school.example", password)
    )
    assert (notifier.user, notifier.password) == ("me@school.example", password)
    assert (notifier.smtp_host, notifier.port, notifier.secure_mode) == ("mail.example", 465, "ssl")
    assert [target[1] for target in notifier.targets] == ["a+b@school.example"]
