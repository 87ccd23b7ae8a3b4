from dataclasses import replace
from datetime import date
from functools import reduce

import pytest

from core.domain.calendar import CLOSED_DAY_REASON, Calendar, DayRange
from core.errors import MeterwatchError
from core.io.calendars.build import build_calendar, list_countries, list_regions
from core.io.calendars.school import build_school_calendar, read_calendar_file
from tests.support.ics import make_event, make_ics

TIMEZONE = "America/New_York"


def encode_march_days(calendar, first=2, last=9):
    """Return the initial of each day type from `first` to `last` March 2026. The 2nd is a Monday."""
    return "".join(day_type[0] for day_type in calendar.get_days(date(2026, 3, first), date(2026, 3, last))["day_type"])


@pytest.mark.parametrize("codes", [("US-MA",), ("us", "ma"), ("USA", "Massachusetts")])
def test_region_adds_its_public_holiday(codes):
    day = build_calendar(TIMEZONE, *codes).get_days(date(2026, 4, 20), date(2026, 4, 20)).iloc[0]
    assert (day["day_type"], day["reason"]) == ("closed", "Patriots' Day")


@pytest.mark.parametrize("country", ["GB", "UK", "AU", "CA", "CH", "ES"])
def test_region_is_required_where_country_lacks_common_holidays(country):
    with pytest.raises(MeterwatchError, match=r"depend on the region.* Give one of [A-Z]{2}-") as error:
        build_calendar(TIMEZONE, country)
    assert error.value.parameter == "holidays"


@pytest.mark.parametrize("country", ["US", "NO", "DE", "FR", "DK"])
def test_country_alone_is_accepted_elsewhere(country):
    assert build_calendar(TIMEZONE, country) == Calendar(country)


def test_stored_calendar_without_region_keeps_working():
    calendar = build_calendar(TIMEZONE, "GB", closed=["2026-03-02"], base=Calendar("GB"))
    assert calendar.get_days(date(2026, 4, 3), date(2026, 4, 3))["reason"].item() == "Good Friday"


def make_closures(*days, name="calendar.ics", title="No school"):
    return make_ics(*(make_event(title, f"2026-03-{day:02}") for day in days), name=name)


def add_files(*files, base=Calendar()):
    return reduce(lambda calendar, file: build_calendar(TIMEZONE, ics=[file], base=calendar), files, base)


def drop_sources(calendar):
    """Return `calendar` as the first release stored it."""
    return replace(calendar, ranges=tuple(replace(each, source="") for each in calendar.ranges))


@pytest.mark.parametrize("prepare", [lambda calendar: calendar, drop_sources])
@pytest.mark.parametrize("name", ["calendar.ics", "calendar (1).ics"])
def test_new_version_reopens_removed_day_and_keeps_other_files(name, prepare):
    stored = prepare(add_files(make_closures(2, 4, 6), make_closures(3, name="snow.ics", title="Snow day")))
    assert encode_march_days(add_files(make_closures(2, 6, name=name), base=stored), 2, 6) == "ccooc"


def test_new_version_reopens_its_last_day():
    assert encode_march_days(add_files(make_closures(2, 4), make_closures(2)), 2, 6) == "coooo"


def test_other_file_with_same_name_and_titles_replaces_nothing():
    assert encode_march_days(add_files(make_closures(3, 5), make_closures(2, 6)), 2, 6) == "ccocc"


def test_cancellation_or_correction_reopens_stored_day():
    stored = add_files(make_closures(2, 3))
    cancellation = make_ics(make_event("No school", "2026-03-03", None, "STATUS:CANCELLED"), name="update.ics")
    assert encode_march_days(add_files(cancellation, base=stored), 2, 3) == "co"
    corrected = build_school_calendar(
        [read_calendar_file(make_closures(2, 3), TIMEZONE)], corrections={"No school": "open"}
    )
    assert stored.count_changed_days(corrected.merge_into(drop_sources(stored))) == 2


def test_accepted_suggestion_survives_files_and_can_be_undone():
    suggestion = DayRange(date(2026, 3, 3), date(2026, 3, 5), "closed", CLOSED_DAY_REASON)
    calendar = add_files(make_closures(2, 6), base=Calendar(ranges=(suggestion,)))
    assert encode_march_days(calendar.clear_user_changes(date(2026, 3, 2), date(2026, 3, 4)), 2, 6) == "coocc"


def test_calendar_of_other_year_gets_warning():
    file = read_calendar_file(make_closures(2, 6), TIMEZONE)
    assert "right year" in file.list_warnings((date(2024, 1, 1), date(2024, 12, 31)))[0]
    assert file.list_warnings((date(2024, 1, 1), date(2026, 3, 2))) == []


def test_countries_and_regions_are_listed_by_code():
    assert (list_countries()["GB"], list_regions("US")["MA"]) == ("United Kingdom", "Massachusetts")


def test_manual_dates_override_files_in_any_order():
    file = make_ics(make_event("No school", "2026-03-02", "2026-03-04"))
    manual = build_calendar(TIMEZONE, half=["2026-03-03"], closed=["2026/3/6, 2026-03-09 .. 2026-03-09"])
    merged = build_calendar(TIMEZONE, ics=[file], base=manual)
    assert encode_march_days(merged) == "chcocccc"
    assert build_calendar(TIMEZONE, ics=[file], base=merged) == merged


def test_range_opens_weekend_only_if_it_has_no_weekday():
    assert encode_march_days(build_calendar(TIMEZONE, half=["2026-03-06..2026-03-09"]), 6) == "hcch"
    assert encode_march_days(build_calendar(TIMEZONE, half=["2026-03-07"]), 6) == "ohco"


def test_clearing_manual_ranges_restores_imported_days():
    calendar = build_calendar(
        TIMEZONE, ics=[make_ics(make_event("Half day", "2026-03-03"))], closed=["2026-03-02..2026-03-05"]
    )
    assert encode_march_days(calendar.clear_user_changes(date(2026, 3, 3), date(2026, 3, 4)), 2, 6) == "choco"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"country": "Narnia"}, 'No public holidays are known for "Narnia"'),
        ({"country": "US-XX"}, 'no region "XX". Give one of AK'),
        ({"region": "MA"}, "requires a country"),
        ({"closed": ["01/02/2026"]}, '"01/02/2026" is not a date'),
        ({"closed": ["2026-02-30"]}, '"2026-02-30" is not a date'),
        ({"half": ["2026-03-02..2026-03-01"]}, "ends before it starts"),
        ({"closed": ["2026-03-02..2062-03-06"]}, "more than 30 years"),
    ],
)
def test_invalid_input_names_cause_and_parameter(arguments, message):
    with pytest.raises(MeterwatchError, match=message) as error:
        build_calendar(TIMEZONE, **arguments)
    assert error.value.parameter == next((name for name in ("closed", "half") if name in arguments), "holidays")
