import contextlib
import json
import random
from datetime import date

import pandas as pd
import pytest

from core.domain.calendar import Calendar
from core.errors import MeterwatchError
from core.io.calendars.build import build_calendar
from core.io.calendars.school import build_school_calendar, read_calendar_file
from core.io.files import Upload
from tests.support.ics import make_event, make_ics

TIMEZONE = "America/New_York"
ROUTINE_EVENT = make_event("Varsity soccer", "2026-03-02")


def read_day_types(*files, content_type=None):
    """Return the weekdays of 2026 that are not open, as {"MM-DD": day type}."""
    calendar = build_school_calendar([read_calendar_file(file, TIMEZONE, content_type) for file in files]).merge_into(
        Calendar()
    )
    days = calendar.get_days(date(2026, 1, 1), date(2026, 12, 31))["day_type"]
    return {f"{day:%m-%d}": day_type for day, day_type in days.items() if day_type != "open" and day.day_of_week < 5}


def make_weekdays(first, last, day_type="closed"):
    return dict.fromkeys(pd.bdate_range(f"2026-{first}", f"2026-{last}").strftime("%m-%d"), day_type)


TITLES = {
    "closed": "No School|SCHOOLS CLOSED - weather|Memorial Day|Spring Recess|Half-Term|Vacation Day|Snow day|"
    "Presidents' Day|Student/Teacher Holiday|No school: board meeting|Herbstferien|Yom Kippur|Christmas Day|"
    "No School (make-up day if needed)|District Closed|Thanksgiving|Day off|School Holiday - Offices Open|"
    "Spring Break - no evening activities|Holiday (Thanksgiving Day)|Non-Student Day|Closed for Diwali",
    "staff": "INSET Day|Teacher Workday|In-Service|No Students - Professional Development|Staff Training|"
    "Parent conferences - no school|PD Day|Teacher Work Day (end of quarter)|Teacher Planning Day / Report Cards",
    "half": "Half Day|1/2 day|Early Release - Teacher PD|All schools dismissed 2 hours early|12:30 Dismissal|"
    "Minimum Day|School closes at 1pm|Half day - no school in the afternoon|½ Day",
    "open": "Christmas Jumper Day|Holiday Concert|Teacher Appreciation Week|Classes Resume|School Reopens|"
    "HW: read Winter Break essay|Thanksgiving Lunch|Veterans Day Assembly|Library closed|Breakfast Club|Halloween|"
    "Back to School Night|Snow make-up day|Columbus Day - school in session|Registration closed|Coffee break|"
    "Last day before Winter Break|Return from Spring Break|Indoor recess|No school lunch|2 hour delay|Half marathon|"
    "No Homework Night|Holiday Sing|Pool closed|Classes resume after Winter Break|Break the Rules Day",
}


@pytest.mark.parametrize(
    ("title", "day_type"), [(t, day_type) for day_type, titles in TITLES.items() for t in titles.split("|")]
)
def test_title_is_classified_in_full_calendar(title, day_type):
    assert read_day_types(make_ics(ROUTINE_EVENT, make_event(title, "2026-03-04"))).get("03-04", "open") == day_type


def test_observance_is_open_if_closures_are_explicit():
    file = make_ics(make_event("No School - Passover", "2026-04-02"), make_event("Diwali", "2026-11-09"))
    assert read_day_types(file) == {"04-02": "closed"}


def test_every_event_in_closure_list_is_closed():
    known = make_event("Labor Day", "2026-09-07"), make_event("Thanksgiving", "2026-11-26")
    assert read_day_types(make_ics(*known, make_event("Founders' Day", "2026-10-05")))["10-05"] == "closed"
    assert read_day_types(make_ics(make_event("Founders' Day", "2026-10-05"), name="no-school.ics")) == {
        "10-05": "closed"
    }


@pytest.mark.parametrize(("content_type", "day_type"), [("closures", "closed"), ("half-days", "half")])
def test_content_type_overrides_titles(content_type, day_type):
    assert read_day_types(make_ics(ROUTINE_EVENT), content_type=content_type) == {"03-02": day_type}


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["DTSTART:20260302", "DURATION:P3D"], make_weekdays("03-02", "03-04")),
        (["DTSTART;VALUE=DATE:20260302"], {"03-02": "closed"}),
        (["DTSTART;VALUE=DATE:20260302", "DTEND;VALUE=DATE:20260302"], {"03-02": "closed"}),
        (["DTSTART:20260302T050000Z", "DTEND:20260303T045900Z"], {"03-02": "closed"}),
        (["DTSTART:20260302T000000Z", "DTEND:20260303T000000Z"], {"03-02": "closed"}),
        (["DTSTART;TZID=Eastern Standard Time:20260302T000000", "DURATION:P1D"], {"03-02": "closed"}),
        (["DTSTART;TZID=Europe/London:20260302T000000", "DURATION:P2D"], make_weekdays("03-02", "03-03")),
        (["DTSTART:20260302T080000", "DTEND:20260302T150000"], {"03-02": "closed"}),
        (["DTSTART;VALUE=DATE:20260302", "STATUS:CANCELLED"], {}),
    ],
)
def test_all_day_event_encodings(times, expected):
    assert read_day_types(make_ics(ROUTINE_EVENT, ["SUMMARY:No school", *times])) == expected


def test_timed_half_day_uses_local_date():
    assert read_day_types(make_ics(["SUMMARY:Half Day", "DTSTART:20260306T155000Z", "DTEND:20260307T045900Z"])) == {
        "03-06": "half"
    }


def test_series_applies_exceptions_overrides_and_breaks():
    rule = "UID:a", "RRULE:FREQ=WEEKLY;UNTIL=20260408", "EXDATE;VALUE=DATE:20260311"
    file = make_ics(
        make_event("Early release", "2026-03-04", None, *rule),
        make_event("Early release", "2026-03-19", None, "UID:a", "RECURRENCE-ID;VALUE=DATE:20260318"),
        make_event(
            "Early release", "2026-03-25", None, "UID:a", "RECURRENCE-ID;VALUE=DATE:20260325", "STATUS:CANCELLED"
        ),
        make_event("Spring break", "2026-03-30", "2026-04-03"),
    )
    assert read_day_types(file) == {"03-04": "half", "03-19": "half", "04-08": "half"} | make_weekdays("03-30", "04-03")


@pytest.mark.parametrize("end", ["", ";COUNT=999", ";UNTIL=99991231"])
def test_unbounded_series_does_not_extend_coverage(end):
    file = make_ics(make_event("Christmas Day", "1970-12-25", None, f"RRULE:FREQ=YEARLY{end}"), ROUTINE_EVENT)
    assert read_day_types(file) == {"12-25": "closed"}
    assert build_calendar(TIMEZONE, ics=[file]).covered == ((date(2026, 3, 2), date(2026, 3, 2)),)


def test_events_with_shared_uid_are_all_read():
    file = make_ics(
        make_event("No school", "2026-03-02", None, "UID:a"), make_event("No school", "2026-03-09", None, "UID:a")
    )
    assert read_day_types(file) == {"03-02": "closed", "03-09": "closed"}


def make_revision(day, sequence, *lines, title="No school"):
    return make_event(title, f"2026-{day}", None, "UID:a", f"SEQUENCE:{sequence}", *lines)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("revision", "expected"),
    [
        (make_revision("03-04", 2, "STATUS:CANCELLED"), {}),
        (["UID:a", "SEQUENCE:2", "STATUS:CANCELLED"], {}),
        (make_revision("03-04", 2, title="Canceled: No school"), {}),
        (make_revision("03-04", 10, title="Half day"), {"03-04": "half"}),
        (make_revision("03-11", 2), {"03-11": "closed"}),
        (make_revision("03-04", 0, "STATUS:CANCELLED"), {"03-04": "closed"}),
        (make_revision("03-04", 1, "STATUS:CANCELLED", "DTSTAMP:20260201T000000Z"), {}),
        (make_revision("03-04", 1, "STATUS:CANCELLED", "DTSTAMP:20251201T000000Z"), {"03-04": "closed"}),
    ],
)
def test_latest_revision_wins_in_any_order(revision, expected, step):
    events = [make_revision("03-04", 1, "DTSTAMP:20260101T000000Z"), revision][::step]
    assert read_day_types(make_ics(ROUTINE_EVENT, *events)) == expected


@pytest.mark.parametrize("step", [1, -1])
def test_revision_in_another_file_wins(step):
    original = make_ics(make_revision("03-04", 0))
    assert read_day_types(*[original, make_ics(make_revision("03-04", 1, "STATUS:CANCELLED"))][::step]) == {}
    assert read_day_types(*[original, make_ics(make_revision("03-11", 1))][::step]) == {"03-11": "closed"}


@pytest.mark.parametrize(
    ("revisions", "expected_days"),
    [
        ([make_revision("03-04", 1, "RRULE:FREQ=WEEKLY;COUNT=2")], "03-04 03-11"),
        ([make_revision("03-04", 1, "RRULE:FREQ=WEEKLY;COUNT=3", "STATUS:CANCELLED")], ""),
        ([["UID:a", "SEQUENCE:1", "RECURRENCE-ID;VALUE=DATE:20260311", "STATUS:CANCELLED"]], "03-04 03-18"),
        (
            [make_revision(day, n, "RECURRENCE-ID;VALUE=DATE:20260311") for day, n in (("03-13", 2), ("03-12", 1))],
            "03-04 03-13 03-18",
        ),
    ],
)
def test_series_and_its_occurrences_are_revised(revisions, expected_days):
    file = make_ics(make_revision("03-04", 0, "RRULE:FREQ=WEEKLY;COUNT=3"), *revisions)
    assert list(read_day_types(file)) == expected_days.split()


def test_cancel_method_cancels_its_events():
    content = make_ics(make_revision("03-04", 1)).content.replace(b"VERSION:2.0", b"VERSION:2.0\r\nMETHOD:CANCEL")
    assert read_day_types(Upload("cancel.ics", content)) == {}


@pytest.mark.parametrize(
    ("start_title", "end_title", "last_day"),
    [
        ("Début des Vacances d'Été", "Rentrée scolaire des élèves", "08-31"),
        ("Vacances d'été - début", "Fin des vacances d'été", "09-01"),
        ("Beginn der Sommerferien", "Erster Schultag", "08-31"),
        ("Sommerferien (Beginn)", "Sommerferien (Ende)", "09-01"),
        ("Start zomervakantie", "Einde zomervakantie", "09-01"),
        ("Inicio de las vacaciones de verano", "Inicio de clases", "08-31"),
        ("Sommerferien starter", "Første skoledag", "08-31"),
        ("Beginning of summer holidays", "Summer holidays - end", "09-01"),
    ],
)
def test_break_markers_are_paired(start_title, end_title, last_day):
    file = make_ics(make_event(start_title, "2026-07-06"), make_event(end_title, "2026-09-01"))
    assert read_day_types(file) == make_weekdays("07-06", last_day)


def test_long_break_is_paired_only_with_its_own_end():
    start = make_event("Winter break begins", "2026-01-05")
    assert read_day_types(make_ics(start, make_event("Winter break ends", "2026-03-06"))) == make_weekdays(
        "01-05", "03-06"
    )
    assert list(read_day_types(make_ics(start, make_event("Spring break ends", "2026-03-06")))) == ["01-05", "03-06"]


def test_summer_without_end_marker_lasts_six_weeks():
    assert read_day_types(make_ics(make_event("Début des Vacances d'Été", "2026-07-04"))) == make_weekdays(
        "07-04", "08-15"
    )


def test_staff_days_do_not_open_weekends():
    calendar = build_calendar(TIMEZONE, ics=[make_ics(make_event("Teacher planning", "2026-03-06", "2026-03-09"))])
    assert list(calendar.get_days(date(2026, 3, 6), date(2026, 3, 9))["day_type"]) == [
        "staff",
        "closed",
        "closed",
        "staff",
    ]


def test_summer_break_is_inferred_across_files():
    spring = make_ics(make_event("Last day for seniors", "2026-06-01"), make_event("Last Day of School", "2026-06-17"))
    autumn = make_ics(
        make_event("First day for teachers", "2026-08-31"), make_event("First Day of School", "2026-09-02")
    )
    assert read_day_types(spring, autumn) == make_weekdays("06-18", "09-01") | {"08-31": "staff"}


def test_unlisted_summer_is_not_covered():
    file = make_ics(*(make_event("No school", day) for day in ("2026-04-20", "2026-05-25", "2026-09-07", "2026-10-12")))
    known = build_calendar(TIMEZONE, ics=[file]).get_days(date(2026, 1, 1), date(2026, 12, 31))["known"]
    assert list(known[["2026-04-01", "2026-05-05", "2026-07-15", "2026-09-22", "2026-11-03"]]) == [0, 1, 0, 1, 0]


def test_half_day_list_covers_no_dates():
    file = make_ics(make_event("Half day", "2026-03-04"), make_event("Half day", "2026-04-08"))
    assert build_calendar(TIMEZONE, ics=[file]).covered == ()


@pytest.mark.parametrize(
    "events",
    [
        [make_event("Spring Term", "2026-01-05", "2026-03-27"), make_event("Summer Term", "2026-04-13", "2026-07-17")],
        [
            make_event("Spring half term 2", "2026-02-23", "2026-03-27"),
            make_event("Term 5", "2026-04-13", "2026-05-22"),
        ],
        [make_event("Term ends", "2026-03-27"), make_event("Summer term starts", "2026-04-13")],
        [make_event("Spring break begins", "2026-03-30"), make_event("Classes resume", "2026-04-13")],
        [make_event("Spring break begins", "2026-03-30"), make_event("Spring break ends", "2026-04-10")],
    ],
)
def test_break_is_inferred_from_terms_or_boundaries(events):
    assert read_day_types(make_ics(*events)) == make_weekdays("03-30", "04-10")


def test_first_semester_end_implies_no_break():
    assert (
        read_day_types(
            make_ics(make_event("First semester ends", "2026-01-22"), make_event("Classes resume", "2026-02-23"))
        )
        == {}
    )


def test_corrections_override_day_types():
    file = read_calendar_file(make_ics(ROUTINE_EVENT, make_event("No school", "2026-03-03")), TIMEZONE)
    school = build_school_calendar([file], corrections={"Varsity soccer": "half", "No school": "open"})
    assert [(each.first.day, each.day_type) for each in school.ranges] == [(2, "half")]


def test_line_folded_inside_multibyte_character():
    content = make_ics(make_event("Høstferie", "2026-10-05")).content.replace(b"\xc3\xb8", b"\xc3\r\n \xb8")
    assert build_calendar(TIMEZONE, ics=[Upload("a.ics", content)]).ranges[0].reason == "Høstferie"


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (Upload("a.csv", b"date,type\n2026-01-01,closed\n"), "a.csv is not a calendar file"),
        (make_ics(), "contains no events"),
        (Upload("a.ics", make_ics(ROUTINE_EVENT).content[:-20]), "truncated|malformed"),
        (Upload("a.ics", b"x" * 5_000_001), "over 5 MB"),
        (make_ics(["SUMMARY:Break", "DTSTART;VALUE=DATE:20260231"]), 'dates of "Break"'),
        (make_ics(make_event("Break", "2026-03-09", "2026-03-02")), '"Break" ends before it starts'),
        (make_ics(make_event("First day of school", "9999-12-02")), "outside the years"),
        (make_ics(ROUTINE_EVENT, ROUTINE_EVENT, make_event("Break", "2206-03-02")), 'Check the year of "Break"'),
        (make_ics(make_event("Break", "2026-03-02", "2062-03-06")), 'Check the year of "Break"'),
        (make_ics(make_event("Break", "2026-03-02", "2028-03-06")), 'Check the year of "Break"'),
        (make_ics(make_event("Break", "2026-03-02", None, "RRULE:FREQ=SECONDLY")), "more than once a day"),
        (
            make_ics(make_event("Break", "2026-03-02", None, "RRULE:FREQ=DAILY;INTERVAL=0")),
            "more than once a day|cannot be read",
        ),
        (make_ics(make_event("Break", "1900-03-02", None, "RRULE:FREQ=DAILY")), "more than 20,000 occurrences"),
    ],
)
def test_invalid_file_error_names_cause(file, message):
    with pytest.raises(MeterwatchError, match=message):
        build_calendar(TIMEZONE, ics=[file])


def test_fuzzed_files_raise_only_meterwatch_error():
    timed = [
        "SUMMARY:Half Day",
        "DTSTART;TZID=Europe/Oslo:20260306T110000",
        "DURATION:PT2H",
        "RRULE:FREQ=WEEKLY;COUNT=3",
    ]
    original, rng, success_count = (
        make_ics(make_event("Last day of school", "2026-06-17"), timed).content,
        random.Random(0),
        0,
    )
    for _ in range(300):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(content))
            content[offset : offset + rng.randint(0, 2)] = rng.choice(
                [b"", b"9", b"0", b";", b":", b",", b"\n", b"\xff", b"-"]
            )
        with contextlib.suppress(MeterwatchError):
            success_count += len(
                build_calendar(TIMEZONE, ics=[Upload("a.ics", bytes(content))]).get_days(
                    date(2026, 1, 1), date(2026, 1, 1)
                )
            )
    assert 0 < success_count < 300


def test_real_calendars_match_expected_days(shared_data):
    entries = json.loads((shared_data / "exports/expected.json").read_text("utf-8"))
    entries = [entry for entry in entries if entry["path"].startswith("calendar/")]
    assert entries
    for entry in entries:
        expected = entry["expected"]
        school = build_school_calendar(
            [read_calendar_file(shared_data / "exports" / entry["path"], expected["time_zone"])]
        )
        days = school.merge_into(Calendar()).get_days(*school.span)["day_type"]
        days = days[days.index.day_of_week < 5].rename(lambda day: f"{day:%Y-%m-%d}")
        days = days.drop(expected.get("closed_for_some_school_types_only", []))
        breaks = expected.get("closed_ranges_inclusive", []) + expected.get("implied_summer_breaks_not_listed", [])
        expected_days = {f"{day:%Y-%m-%d}": "closed" for span in breaks for day in pd.bdate_range(*span)}
        for day_type, key in (("closed", "closed_weekdays"), ("half", "half_days"), ("staff", "of_which_staff_in")):
            expected_days |= dict.fromkeys(expected.get(key, []), day_type)
        assert days[days != "open"].to_dict() == expected_days, entry["path"]
