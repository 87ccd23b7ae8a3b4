import io
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest

from core.domain.bill import Bill, BilledMeter
from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.meter_csv import BILL_TEMPLATE_CSV, write_meter_csv
from core.io.meter_files import read_meter_files
from core.io.read_options import AmbiguousInputError
from tests.support.archives import build_workbook
from tests.support.meter_files import get_finding_kinds, make_csv, read_content

NEW_YORK = "America/New_York"
BOUNDS = [date(2024, 1, 15), date(2024, 2, 14), date(2024, 3, 16), date(2024, 4, 15), date(2024, 5, 15)]
MONTHS = [date(2024, month, 1) for month in range(1, 6)]
QUANTITIES = [1400, 1250, 1310, 980]


def format_bills(header, template, bounds=BOUNDS):
    """`template` has the start `s`, the exclusive end `e`, the last day `l`, days `n`, quantity `q` and cost `c`."""
    rows = [
        template.format(s=start, e=end, l=end - timedelta(1), n=(end - start).days, q=quantity, c=quantity / 4)
        for start, end, quantity in zip(bounds, bounds[1:], QUANTITIES, strict=False)
    ]
    return "\n".join([header, *rows]) + "\n"


def list_rows(meter):
    return [(bill.start, bill.end, bill.quantity) for bill in meter.bills]


def read_only_meter(content, *arguments, **options):
    result = read_content(content, *arguments, **options)
    assert not result.meters
    (meter,) = result.bills.values()
    return meter


DATED_LAYOUTS = {
    "exclusive end": ("start,end,kWh,cost", "{s},{e},{q},{c}"),
    "inclusive end": ("From,To,Usage (kWh),Cost", "{s},{l},{q},{c}"),
    "end of day": ("Start,End,kWh,Total cost", "{s} 00:00,{l} 23:59,{q},{c}"),
    "opower": (
        "Name,A B\nAccount Number,1111\n\nTYPE,START DATE,END DATE,USAGE,UNITS,COST,NOTES",
        "Electric billing,{s:%m/%d/%Y},{l:%m/%d/%Y},{q},kWh,${c:.2f} ,",
    ),
    "german": ("Von;Bis;Verbrauch (kWh);Betrag", "{s:%d.%m.%Y};{l:%d.%m.%Y};{q},0;{c:.0f},50 €"),
    "range": ("Billing period,kWh,Amount", "{s:%d/%m/%Y} - {l:%d/%m/%Y},{q},{c}"),
    "named range": ("Service period,kWh,Amount due", '"{s:%b %d, %Y} to {l:%b %d, %Y}","{q:,}",{c}'),
    "read date and days": (
        "Account,Read Date,Usage (kWh),Number of Days,Usage per day,Charge",
        "555,{e:%m/%d/%Y},{q},{n},41.2,${c}",
    ),
    "bill date": ("Bill date,kWh,Cost (£),Due date", "{e},{q},{c},{e}"),
    "other dates and demand": (
        "Invoice no,Invoice date,Period start,Period end,Days,kWh,Demand (kW),Unit rate,VAT,Total (£)",
        "{q}1,{e},{s},{l},{n},{q},55,0.2,9,{c}",
    ),
    "net and gross": ("From,To,kWh,Net,VAT,Gross", "{s},{e},{q},100,20,{c}"),
    "net and tax": ("From,To,kWh,Net amount,VAT", "{s},{e},{q},{c},0"),
    "total including tax": ("From,To,kWh,Total excl. VAT,Total incl. VAT", "{s},{e},{q},100,{c}"),
    "total due with arrears": ("From,To,kWh,Previous balance,Current charges,Total due", "{s},{e},{q},900,{c},9{c}"),
    "readings beside use": (
        "From,To,Previous reading,Current reading,Consumption (kWh),Cost",
        "{s},{e},9{q},10{q},{q},{c}",
    ),
    "only readings": ("From,To,Previous reading (kWh),Current reading (kWh),Cost", "{s},{e},90000,9{q:04},{c}"),
    "day and night": ("From,To,Day kWh,Night kWh,Cost", "{s},{e},{q},0,{c}"),
    "day, night and total": ("From,To,Day kWh,Night kWh,Total kWh,Cost", "{s},{e},7,9,{q},{c}"),
    "a row for each rate": ("From,To,Rate,kWh,Cost", "{s},{e},Day,{q},{c}\n{s},{e},Night,0,0"),
    "gas volume and energy": ("From,To,Volume (m3),Energy (kWh),Cost", "{s},{e},{c},{q},{c}"),
}
MONTH_LAYOUTS = {
    "name and year": ("Month,kWh,Cost", "{s:%B %Y},{q},{c}"),
    "short": ("Period,kWh,Cost", "{s:%b-%y},{q},{c}"),
    "iso": ("month,kwh,cost", "{s:%Y-%m},{q},{c}"),
    "slash": ("Billing month,kWh,Cost", "{s:%m/%Y},{q},{c}"),
    "compact": ("Month,kWh,Cost", "{s:%Y%m},{q},{c}"),
    "two columns": ("Year,Month,kWh,Cost", "{s:%Y},{s:%b},{q},{c}"),
    "two numbers": ("Year,Month,kWh,Cost", "{s:%Y},{s.month},{q},{c}"),
    "year in the title": ("Town hall 2024\n\nMonth,kWh,Cost", "{s:%B},{q},{c}"),
    "first days": ("Date,kWh,Cost", "{s},{q},{c}"),
    "last days": ("Date,kWh,Cost", "{l},{q},{c}"),
    "first days, day first": ("Month,kWh,Cost", "{s:%d/%m/%Y},{q},{c}"),
    "month beside the bill date": ("Month,Bill date,kWh,Cost", "{s:%b %Y},{e:%Y-%m}-09,{q},{c}"),
}


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("layout", "bounds"),
    [*((each, BOUNDS) for each in DATED_LAYOUTS.values()), *((each, MONTHS) for each in MONTH_LAYOUTS.values())],
    ids=[*DATED_LAYOUTS, *MONTH_LAYOUTS],
)
def test_layout_gives_the_same_bills(layout, bounds, is_reversed):
    lines, header_count = format_bills(*layout, bounds).splitlines(), layout[0].count("\n") + 1
    meter = read_only_meter("\n".join(lines[:header_count] + lines[header_count:][:: -1 if is_reversed else 1]))
    assert list_rows(meter) == list(zip(bounds, bounds[1:], QUANTITIES, strict=False))
    assert [bill.cost for bill in meter.bills] == pytest.approx([each / 4 for each in QUANTITIES], abs=1)
    assert meter.unit == "kWh"


@pytest.mark.parametrize(
    "content",
    [
        "kWh,2023,2024\nJan,,7\nFeb,,4\nNov,5,\nDec,6,\nTotal,11,11",
        "Use in kWh\nYear,Jan,Feb,Nov,Dec,Total\n2023,,,5,6,11\n2024,7,4,,,11",
        "Use in kWh\nMeter,Nov 2023,Dec 2023,Jan 2024,Feb 2024\nGym,5,6,7,4\nTotal,5,6,7,4",
        "Year 2023/24\nMonth,kWh\nNovember,5\nDecember,6\nJanuary,7\nFebruary,4\nTotal,22",
    ],
)
def test_months_and_years_in_a_grid(content):
    starts = [date(2023, 11, 1), date(2023, 12, 1), *MONTHS[:3]]
    assert list_rows(read_only_meter(content)) == list(zip(starts, starts[1:], [5, 6, 7, 4], strict=False))


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("From,To,Electricity (kWh),Electricity cost,Gas (therms),Gas cost,Total cost", "{s},{e},{q},{c},{n},7,999"),
        ("From,To,Electricity (kWh),Gas (therms),Gas ($),Electricity ($)", "{s},{e},{q},{n},7,{c}"),
        ("From,To,kWh,Cost,Therms,Cost,Total cost", "{s},{e},{q},{c},{n},7,999"),
        (",,Electricity,,Gas,\nFrom,To,kWh,Cost,therms,Cost", "{s},{e},{q},{c},{n},7"),
        ("Utility,From,To,Usage,Unit,Cost", "Electricity,{s},{e},{q},kWh,{c}\nGas,{s},{e},{n},therms,7"),
        (
            "Electricity from,Electricity to,Electricity kWh,Cost,Gas from,Gas to,Gas therms,Cost",
            "{s},{e},{q},{c},{s},{l},{n},7",
        ),
    ],
)
def test_each_commodity_has_its_own_cost(header, template):
    electricity, gas = read_content(format_bills(header, template)).bills.values()
    assert [(each.name, each.commodity, each.unit) for each in (electricity, gas)] == [
        ("Electricity", "electricity", "kWh"),
        ("Gas", "gas", "therm"),
    ]
    assert [(bill.quantity, bill.cost) for bill in electricity.bills] == [(each, each / 4) for each in QUANTITIES]
    assert [(bill.quantity, bill.cost) for bill in gas.bills] == [(bill.day_count, 7) for bill in gas.bills]


def test_building_with_gas_and_electricity_in_kwh_on_other_dates_is_two_meters():
    template = "Gym,Electricity,{s},{e},{q}\nGym,Natural gas,{s:%Y-%m}-03,{e:%Y-%m}-03,{n}\nPool,Electricity,{s},{e},5"
    bills = read_content(format_bills("Site,Fuel,From,To,kWh", template)).bills
    assert {name: (each.commodity, len(each.bills)) for name, each in bills.items()} == {
        "Gym Electricity": ("electricity", 4),
        "Gym Natural gas": ("gas", 4),
        "Pool Electricity": ("electricity", 4),
    }


@pytest.mark.parametrize(
    ("headers", "cells", "expected"),
    [
        ("Supply charges,Delivery charges", "20,9", 29),
        ("Cost,Demand cost", "20,9", 20),
        ("Charge,VAT,Total", "20,4,24", 24),
    ],
)
def test_cost_is_the_total_or_else_the_sum_of_its_parts(headers, cells, expected):
    assert read_only_meter(format_bills(f"From,To,kWh,{headers}", "{s},{e},{q}," + cells)).bills[0].cost == expected


def test_local_midnights_in_utc_give_local_dates():
    meter = read_only_meter("start,end,kWh\n2023-12-31T23:00:00Z,2024-01-31T23:00:00Z,5")
    assert list_rows(meter) == [(*MONTHS[:2], 5)]


def test_supply_point_names_its_meter_as_in_a_file_of_readings():
    template = "Gym,1200012345678,{s},{e},{q}\nPool,1200012345679,{s},{e},5"
    assert list(read_content(format_bills("Site,MPAN,From,To,kWh", template)).bills) == [
        "1200012345678",
        "1200012345679",
    ]


@pytest.mark.parametrize(
    ("header", "actual", "estimated"),
    [
        ("Estimated", "no", "yes"),
        ("Estimated?", "0", "1"),
        ("Estimated Value (Required)", "F", "T"),
        ("Estimate", "FALSE", "TRUE"),
        ("Read type", "S", "E"),
        ("A/E", "A", "E"),
        ("Actual", "Y", "N"),
        ("Notes", "", "* This read was estimated"),
    ],
)
def test_estimated_flag(header, actual, estimated):
    content = format_bills(f"From,To,kWh,{header}", "{s},{e},{q},<{q}>").replace("<1250>", estimated)
    for quantity in QUANTITIES:
        content = content.replace(f"<{quantity}>", actual)
    assert [bill.is_estimated for bill in read_only_meter(content).bills] == [False, True, False, False]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("Credit,{p},-1250,-312.5\nRebill,{p},1100,275", (1100, 275)),
        ("Credit,{p},(150),($37.50)", (1100, 275)),
        ("Credit,{p},,12.50 CR", (1250, 300)),
        ("Invoice,{p},1250,312.5", (1250, 312.5)),
        ("Invoice,{p},1100,275", (1100, 275)),
    ],
)
def test_credits_and_rebills_leave_one_bill_for_the_period(rows, expected):
    content = format_bills("Type,From,To,kWh,Cost", "Invoice,{s},{e},{q},{c}") + rows.format(p="2024-02-14,2024-03-16")
    result = read_content(content)
    (meter,) = result.bills.values()
    assert [(bill.quantity, bill.cost) for bill in meter.bills] == [(1400, 350), expected, (1310, 327.5), (980, 245)]
    assert "bills" in get_finding_kinds(result)


def test_credit_for_several_bills_cancels_them_all():
    content = format_bills("From,To,kWh", "{s},{e},{q}") + "2024-02-14,2024-04-15,-2560\n2024-02-14,2024-04-15,2000"
    assert list_rows(read_only_meter(content))[1:-1] == [(BOUNDS[1], BOUNDS[3], 2000)]


def test_credit_with_only_its_date_of_issue_goes_to_the_bill_that_it_reverses():
    content = format_bills("Bill date,kWh", "{e},{q}") + "2024-03-28,-1250\n2024-03-28,1100"
    assert list_rows(read_only_meter(content))[1:3] == [(*BOUNDS[1:3], 1100), (*BOUNDS[2:4], 1310)]


@pytest.mark.parametrize(("quantity", "day_count", "has_gap"), [(1000, 31, True), (2000, 61, False)])
def test_long_step_between_bill_dates_is_a_missing_bill_unless_the_quantity_fills_it(quantity, day_count, has_gap):
    rows = {"01-15": 1010, "02-15": 990, "03-15": 1000, "05-15": quantity, "06-15": 980}
    result = read_content("Bill date,kWh\n" + "\n".join(f"2024-{day},{value}" for day, value in rows.items()))
    assert result.bills["file"].bills[3].day_count == day_count
    assert ("gaps" in get_finding_kinds(result)) == has_gap


def test_missing_month_between_bills_of_zero_is_a_gap():
    result = read_content("Month,kWh\nApr 2024,900\nMay 2024,0\nJul 2024,0\nAug 2024,0\nSep 2024,400")
    assert result.bills["file"].bills[2].start == date(2024, 7, 1)
    assert "gaps" in get_finding_kinds(result)


def test_gaps_and_overlaps_are_reported():
    rows = ["01-01,2024-01-31", "02-01,2024-02-29", "03-11,2024-03-31", "03-27,2024-04-30", "05-01,2024-05-31"]
    result = read_content(
        "From,To,kWh\n" + "\n".join(f"2024-{row},{900 + index % 2}" for index, row in enumerate(rows))
    )
    assert [finding.text for finding in result.findings] == [
        "1 gap between bills, of 10 days in all (first from 2024-03-01 to 2024-03-10).",
        "1 overlap between bills, of 5 days in all (first from 2024-03-27 to 2024-03-31).",
    ]


@pytest.mark.parametrize(
    ("header", "cell", "timezone", "expected_c"),
    [
        ("Mean temp (°C)", "5", "Europe/London", 5),
        ("Average Temperature", "41", NEW_YORK, 5),
        ("HDD 15.5", "{n}0", "Europe/London", 5.5),
        ("Heating degree days", "{n}0", NEW_YORK, (55 - 32) / 1.8),
    ],
)
def test_weather_column_gives_the_mean_temperature(header, cell, timezone, expected_c):
    meter = read_only_meter(format_bills(f"From,To,kWh,{header}", "{s},{e},{q}," + cell), timezone)
    assert [bill.temperature_c for bill in meter.bills] == pytest.approx([expected_c] * 4, abs=1e-3)


@pytest.mark.parametrize("header", ["Date,Meter reading (kWh)", "Date,kWh"])
def test_monthly_register_readings_give_the_use_between_them(header):
    totals = pd.Series([80_000, *QUANTITIES]).cumsum()
    result = read_content("\n".join([header, *(f"{day},{total}" for day, total in zip(BOUNDS, totals, strict=True))]))
    assert list_rows(result.bills["file"]) == list(zip(BOUNDS, BOUNDS[1:], QUANTITIES, strict=False))
    assert "register" in get_finding_kinds(result)


def test_use_that_rises_into_the_winter_is_no_register():
    quantities = [100, 150, 400, 900, 1500, 1900]
    meter = read_only_meter(make_csv(quantities, "Date,Total kWh", "2023-08-01", "MS"))
    assert [bill.quantity for bill in meter.bills] == quantities


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Date,kWh,Cost", "{0:%m/%d/%Y},{1},2"),
        ("Month,Date,kWh", "{0:%b %Y},{0:%Y-%m-%d},{1}"),
        ("Bill start,Bill end,Date,kWh", "2024-01-01,2024-01-31,{0:%Y-%m-%d},{1}"),
        ("Start,End,kWh", "{0:%Y-%m-%d},{0:%Y-%m-%d},{1}"),
    ],
)
def test_daily_readings_are_not_bills(header, template):
    rows = [template.format(day, 50 + day.day % 3) for day in pd.date_range("2024-01-01", periods=6)]
    result = read_content("\n".join([header, *rows]), NEW_YORK)
    assert not result.bills
    assert [meter.readings.count() for meter in result.meters.values()] == [6]


def test_first_days_that_may_be_months_or_days_need_the_date_order():
    content = format_bills("Date,kWh", "{s:%d/%m/%Y},{q}", MONTHS)
    with pytest.raises(AmbiguousInputError, match="day or the month first"):
        read_content(content)
    assert read_only_meter(content, date_order="dmy").end == MONTHS[-1]


def test_monthly_summary_beside_readings_is_left_out():
    readings = [
        ["time", "kWh"],
        *([str(time), time.hour] for time in pd.date_range("2024-01-01", periods=48, freq="h")),
    ]
    summary = [["Month", "Total"], ["Jan 2024", 5], ["Feb 2024", 4]]
    result = read_content(build_workbook(Data=readings, Summary=summary), name="a.xlsx")
    assert (len(result.meters), result.bills) == (1, {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_bills("From,To,kWh", "{s},{e},{q}") + "2024-05-15,,5", "row 6: a date of the bill is missing"),
        (
            format_bills("From,To,kWh", "{s},{e},{q}") + "2024-05-15,2023-06-15,5",
            "row 6: the bill ends before it starts",
        ),
        (format_bills("From,To,kWh", "{s},{e},{q}") + "2204-05-15,2204-06-15,5", "row 6: .* 30 years"),
        (format_bills("From,To,kWh", "{s},{e},{q}") + "2024-05-15,2024-06-15,1x", 'row 6: "1x" .* not a number'),
        ("Year,Jan,Feb,Mar", "holds no readings"),
        (format_bills("From,To,Cost", "{s},{e},{c}"), "no quantity"),
        (format_bills("From,To,Usage", "{s},{e},{q}"), "does not state the unit"),
        (format_bills("Month,kWh", "{s:%B},{q}", MONTHS), "months without a year"),
    ],
)
def test_invalid_bills_name_the_cause(content, message):
    with pytest.raises(MeterwatchError, match=rf"^file\.csv.*{message}"):
        read_content(content)


def test_portfolio_manager_workbook():
    header = ["Property Name", "Portfolio Manager ID", "Portfolio Manager Meter ID", "Meter Name", "Meter Type"]
    header += ["Meter Consumption ID", "Start Date", "End Date", "Delivery Date", "Usage/Quantity", "Usage Units"]
    header += ["Cost ($)", "Estimation?", "Demand (kW)", "Demand Cost ($)", "Last Modified Date", "Last Modified By"]
    meters = [
        ("Library", "Meter 1", "Electric - Grid", "kWh (thousand Watt-hours)"),
        ("Depot", "Meter 1", "Natural Gas", "kBtu (thousand Btu)"),
        ("Depot", "Tank", "Fuel Oil (No. 2)", "Gallons (US)"),
        ("Depot", "Steam", "District Steam", "KLbs. (thousand pounds)"),
        ("Pool", "Grid", "Electric - Grid", "kWh (thousand Watt-hours)"),
        ("Pool", "Grid", "Electric - Grid", "kWh (thousand Watt-hours)"),
        ("Pool", "Loop", "District Chilled Water - Electric", "ton hours"),
    ]
    rows, none = [], "Not Available"
    for number, (building, name, kind, unit) in enumerate(meters):
        for start, end, quantity in zip(BOUNDS, BOUNDS[1:], QUANTITIES, strict=False):
            dates = [none, none, str(end)] if name == "Tank" else [str(start), str(end), none]
            rest = [quantity, unit, 20 if quantity == 980 else none, "Yes" if quantity == 1250 else "No", none, none]
            rows.append([building, 7001, 9000 + number, name, kind, len(rows), *dates, *rest, "2024-06-01", "me"])
    properties = [
        ["Property Name", "Year Built", "Gross Floor Area", "Date"],
        ["Library", 1950, 9000, "2024-01-01"],
    ]
    workbook = build_workbook(Properties=properties, Entries=[["Meter Entries"], [], header, *rows])
    result = read_content(workbook, NEW_YORK, "export.xlsx")
    assert {name: (each.commodity, each.unit) for name, each in result.bills.items()} == {
        "Library Meter 1": ("electricity", "kWh"),
        "Depot Meter 1": ("gas", "kWh"),
        "Depot Tank": ("heat", "gal"),
        "Pool Grid 9004": ("electricity", "kWh"),
        "Pool Grid 9005": ("electricity", "kWh"),
        "Pool Loop": ("heat", "kWh"),
    }
    for name in ("Library Meter 1", "Depot Tank"):
        assert list_rows(result.bills[name]) == list(zip(BOUNDS, BOUNDS[1:], QUANTITIES, strict=False))
    assert [(bill.is_estimated, bill.cost) for bill in result.bills["Depot Meter 1"].bills[1::2]] == [
        (True, None),
        (False, 20),
    ]
    assert any("KLbs" in finding.text for finding in result.findings)


def format_green_button(content):
    point = (
        "<entry><title>Gym</title><content><UsagePoint><ServiceCategory><kind>1</kind></ServiceCategory></UsagePoint>"
    )
    return f"<feed>{point}</content></entry>{content}</feed>"


@pytest.mark.parametrize("clock_timezone", ["UTC", NEW_YORK])
@pytest.mark.parametrize("is_summary", [False, True])
def test_green_button_billing_periods(clock_timezone, is_summary):
    times_s, content = [int(pd.Timestamp(day, tz=clock_timezone).timestamp()) for day in BOUNDS], ""
    for start_s, end_s, quantity in zip(times_s, times_s[1:], QUANTITIES, strict=False):
        period, value = f"<duration>{end_s - start_s}</duration><start>{start_s}</start>", f"<value>{quantity}</value>"
        content += (
            f"<entry><UsageSummary><billingPeriod>{period}</billingPeriod><billLastPeriod>1250000</billLastPeriod>"
            f"<overallConsumptionLastPeriod><uom>169</uom>{value}</overallConsumptionLastPeriod></UsageSummary></entry>"
            if is_summary
            else f"<IntervalReading><cost>1250000</cost><timePeriod>{period}</timePeriod>{value}</IntervalReading>"
        )
    if not is_summary:
        reading_type = "<entry><ReadingType><uom>169</uom></ReadingType></entry>"
        content = f"{reading_type}<entry><IntervalBlock>{content}</IntervalBlock></entry>"
    meter = read_only_meter(format_green_button(content), NEW_YORK, "file.xml")
    assert list_rows(meter) == list(zip(BOUNDS, BOUNDS[1:], QUANTITIES, strict=False))
    assert (meter.name, meter.commodity, meter.unit, meter.bills[0].cost) == ("Gym", "gas", "therm", 12.5)


@pytest.mark.parametrize("has_readings", [False, True])
def test_output_is_read_back_unchanged(has_readings):
    bills = read_content(BILL_TEMPLATE_CSV).bills
    odd = [Bill(*BOUNDS[:2], -5.5, -1.0, True, 3.25, True), Bill(BOUNDS[2], BOUNDS[2] + timedelta(2), 0)]
    bills |= {
        "=Main": BilledMeter("=Main", tuple(odd), "kWh", "heat"),
        "Main": replace(bills["Library gas"], name="Main"),
    }
    bills["Main"] = replace(bills["Main"], unit="kWh", commodity="electricity")
    meters, output = read_content(make_csv([5, 3, 4] * 20)).meters if has_readings else {}, io.BytesIO()
    write_meter_csv(meters.values(), "Europe/Berlin", output, bills.values())
    assert output.getvalue().startswith(b"meter,timestamp,value,unit,")
    result = read_content(output.getvalue())
    assert result.bills == bills
    assert [meter.readings.sum() for meter in result.meters.values()] == [240] * has_readings


@pytest.mark.parametrize(
    ("header", "template"),
    [("From,To,kWh", "{s},{e},{q}"), ("From,To,kWh", "{s},{l},{q}"), ("Bill date,kWh", "{e},{q}")],
)
def test_one_file_for_each_bill_leaves_no_gap_or_overlap(header, template):
    lines = format_bills(header, template).splitlines()[1:]
    files = [Upload(f"bill 2024-0{index + 1}.csv", f"{header}\n{line}".encode()) for index, line in enumerate(lines)]
    result = read_meter_files(files, "UTC")
    (meter,) = result.bills.values()
    assert [(bill.start, bill.quantity) for bill in meter.bills] == list(zip(BOUNDS, QUANTITIES, strict=False))
    assert not {"gaps", "overlaps"} & get_finding_kinds(result)


@pytest.mark.parametrize("spelling", ["CAFÉ", "café", "Café.", "Cafe\u0301"])
def test_one_misspelled_building_name_does_not_split_its_meter(spelling):
    header, template = "building,start,end,kWh", "{s},{e},{q}"
    clean = format_bills(header, f"Café,{template}") + format_bills("", f"Gym,{template}").lstrip()
    result = read_content(clean.replace("Café", spelling, 1))
    assert result.bills == read_content(clean).bills
    assert [bill.quantity for bill in result.bills["Café"].bills] == QUANTITIES
