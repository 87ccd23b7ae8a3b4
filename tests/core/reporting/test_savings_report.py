import html
import io
import re
from dataclasses import replace
from datetime import date
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

from core.domain.project import NonRoutineEvent
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.reporting.savings_report import render_savings_report
from core.savings.project_savings import measure_project
from tests.support.buildings import make_site
from tests.support.projects import PROJECT, scale_readings, simulate_heated_building, sum_into_bills

EVENTS = (
    NonRoutineEvent("School", date(2023, 4, 3), date(2023, 4, 9), "Flood <b>repair</b>"),
    NonRoutineEvent("School", date(2024, 3, 3), date(2024, 3, 9), "Election"),
    NonRoutineEvent("School", date(2024, 9, 1), None, "Extension", 50),
)


def read_tables(report):
    texts = re.findall(r'<pre id="meter-1-(\w+)">(.*?)</pre>', report, re.S)
    return {name: pd.read_csv(io.StringIO(html.unescape(text))) for name, text in texts}


def repeat_sum(tables):
    """Follow the report's instructions, and return the avoided use, its half-width and the avoided cost."""
    days, constants = tables["days"].set_index("date"), tables["constants"].iloc[0]
    effective = days["outdoor_c"].ewm(alpha=0.5, adjust=False).mean()
    day_numbers = pd.Series((pd.to_datetime(days.index) - pd.Timestamp("1970")).days, days.index)
    regression = 0
    for term in tables["terms"].itertuples():
        angle = 2 * np.pi * term.parameter * day_numbers / 365.2425
        values = {
            "constant": days["closed"] * 0 + 1,
            "closed": days["closed"],
            "heating": (term.parameter - effective).clip(lower=0),
            "cooling": (effective - term.parameter).clip(lower=0),
            "cosine": np.cos(angle),
            "sine": np.sin(angle),
        }
        weights = {"all": 1, "closed": days["closed"], "open": 1 - days["closed"]}
        regression += term.coefficient * values[term.kind] * weights[term.day_type]
    periods, rows = tables["periods"], []
    for period in periods[(periods["phase"] == "reporting") & periods["exclusion"].isna()].itertuples():
        baseline = constants["level_factor"] * regression[period.first : period.last].clip(lower=0)
        savings = (baseline.sum() + period.adjustment - period.metered) / len(baseline)
        rows.append(pd.DataFrame({"baseline": baseline, "savings": savings}))
    daily = pd.concat(rows).join(days)
    lag = (
        0.5 + (day_numbers[daily.index].mean() - day_numbers[periods.query("phase == 'baseline'")["last"].max()]) / 365
    )
    noise = constants[["noise", "monthly_cv_rmse", "yearly_use"]].prod()
    variance = (constants["drift"] * daily["baseline"].sum()) ** 2 * lag + noise**2 * len(daily) / 365
    variance += (
        constants["level_uncertainty"]
        * constants["recent_residual"]
        / constants["level_factor"]
        * daily["baseline"].sum()
    ) ** 2
    cost = (daily["savings"] * daily["price"] + daily["load_shift"]).sum()
    return daily["savings"].sum(), constants["placebo_factor"] * variance**0.5, cost


@pytest.mark.parametrize("source", ["hourly", "bills", "no weather"])
def test_the_sum_can_be_repeated_from_the_report_alone(source):
    meter = scale_readings(simulate_heated_building(interval="h" if source == "hourly" else "D"), 0.8)
    halls = [scale_readings(simulate_heated_building(f"Hall {seed}", seed), 0.8) for seed in range(5)]
    tariff = Tariff(0.25, 0.4, times_of_use=(TimeOfUse(0, 6, 0.1),))
    site = make_site(*halls, prices=Prices(tariffs={"electricity kWh": tariff}))
    if source == "bills":
        site = replace(site, bills={"School": sum_into_bills(meter)})
    else:
        site = replace(
            site, meters={**site.meters, "School": meter if source == "hourly" else replace(meter, temperature_c=None)}
        )
    result = measure_project(site, replace(PROJECT, events=EVENTS))
    report, total = render_savings_report(result), result.sum_savings("kWh")
    expected = total.value, total.upper - total.value, result.sum_savings("cost").value
    assert result.meters["School"].placebo_factor > 1
    assert repeat_sum(read_tables(report)) == pytest.approx(expected)
    assert f"{total.value:,.1f}" in report


def test_the_report_is_self_contained_and_escapes_notes():
    project = replace(PROJECT, name="<script>x</script>", events=EVENTS)
    report = render_savings_report(measure_project(make_site(simulate_heated_building()), project))
    assert "<script" not in report
    assert "Flood &lt;b&gt;repair" in report
    assert "7 days of the baseline period: non-routine event" in report
    assert "Guideline 14&#39;s 90% interval" in report
    downloads = re.findall(r'(?:href|src)="(.*?)"', report)
    frames = [pd.read_csv(io.StringIO(unquote(url.removeprefix("data:text/csv;charset=utf-8,")))) for url in downloads]
    for frame, table in zip(frames, read_tables(report).values(), strict=True):
        pd.testing.assert_frame_equal(frame, table)


def test_a_refused_meter_has_a_report_with_the_reason():
    project = replace(PROJECT, works_start=date(2022, 1, 1), meters=("School", "Removed"))
    report = render_savings_report(measure_project(make_site(simulate_heated_building()), project))
    assert "The baseline is too short" in report
    assert "Removed: The meter has no readings or bills." in report
