import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from core import api
from core.cli import app
from core.cli.meter_types import apply_meter_types
from core.domain.config import SiteConfig
from core.evaluation.metrics import compute_metrics
from core.io.settings_file import format_settings_file
from tests.support.buildings import TIMEZONE, modify_readings, simulate_building

SNOW_DAYS = [date(2017, 2, 9), date(2017, 2, 13), date(2017, 3, 14), date(2017, 3, 15)]


@pytest.fixture
def run_check(tmp_path):
    meter = modify_readings(simulate_building(until="2024-04-21"), "2024-04-10 11:00", "2024-04-10 13:00", 60)
    table = pd.DataFrame({"meter": "=School, east", "timestamp": meter.readings.index, "kwh": meter.readings.round(2)})
    table.to_csv(tmp_path / "readings.csv", index=False)

    def invoke(*options):
        arguments = [
            "check",
            tmp_path / "readings.csv",
            "--timezone",
            TIMEZONE,
            "--out",
            tmp_path / "new" / "out",
            *options,
        ]
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (0, "")
        return *(
            pd.read_csv(tmp_path / "new" / "out" / f"{name}.csv") for name in ("predictions", "incidents")
        ), result.stderr

    return invoke


def test_last_quarter_is_evaluated_and_both_files_are_written(run_check):
    predictions, incidents, messages = run_check()
    assert list(predictions) == ["meter", "timestamp", "observed", "predicted", "lower", "upper"]
    assert predictions["timestamp"].iloc[[0, -1]].tolist() == ["2024-03-25T00:00:00+01:00", "2024-04-21T23:00:00+02:00"]
    assert list(incidents)[:7] == ["meter", "start", "end", "raised", "kind", "score", "excess"]
    times = [f"2024-04-10T{hour}:00:00+02:00" for hour in (11, 13, 12)]
    assert incidents.iloc[:, :5].to_numpy().tolist() == [["'=School, east", *times, "spike"]]
    assert incidents.notna().all(axis=None)
    assert "provisional" in messages


def test_options_override_the_settings_file(run_check, tmp_path):
    config = SiteConfig(settings=api.Settings.of("classic", learn_until=date(2024, 3, 1)))
    (tmp_path / "s.json").write_text(format_settings_file(config))
    predictions, incidents, _ = run_check("--settings", tmp_path / "s.json", "--learn-until", "2024-04-14")
    assert predictions["timestamp"][0] == "2024-04-15T00:00:00+02:00"
    assert (predictions["upper"] - predictions["lower"]).std() < 1e-3
    assert incidents.empty


def test_settings_that_select_temperature_warn_without_weather(run_check, tmp_path):
    (tmp_path / "s.json").write_text(format_settings_file(SiteConfig()))
    warning = "s.json selects Temperature, but it was left out for 1 meter"
    assert run_check("--settings", tmp_path / "s.json")[2].startswith(warning)
    assert warning in (tmp_path / "new" / "out" / "notes.txt").read_text("utf-8")


def test_failed_meter_is_reported_and_the_others_are_written(run_check, tmp_path):
    sparse = pd.date_range("2024-01-01", "2024-04-21", freq="h", tz="UTC").to_series()
    sparse = sparse[sparse.dt.hour < 3]
    pd.DataFrame({"meter": "Shed", "timestamp": sparse, "kwh": sparse.dt.hour}).to_csv(tmp_path / "b.csv", index=False)
    predictions, _, messages = run_check(tmp_path / "b.csv", "--preset", "classic")
    assert set(predictions["meter"]) == {"'=School, east"}
    assert "Meters checked: 1. Not checked: Shed." in messages


def test_summary_is_short_and_the_notes_file_has_every_meter(run_check, tmp_path):
    table = pd.read_csv(tmp_path / "readings.csv").drop(range(100, 130))
    pd.concat(table.assign(meter=f"Hall: {number}") for number in range(7)).to_csv(tmp_path / "b.csv", index=False)
    predictions, _, messages = run_check(tmp_path / "b.csv")
    notes = (tmp_path / "new" / "out" / "notes.txt").read_text("utf-8")
    errors = [
        compute_metrics(rows["observed"], rows["predicted"])["cv_rmse"] for _, rows in predictions.groupby("meter")
    ]
    assert re.search(rf"Median of 8 meters +{np.median(errors):.1%}", messages)
    assert (len(messages.splitlines()) <= 12, "missing" in messages, "provisional" in messages) == (True, False, True)
    assert all(notes.count(f"Hall: {number}") >= 2 for number in range(7))


def test_commodity_changes_the_cost(run_check):
    default_cost, heat_cost = (run_check(*options)[1]["cost"].sum() for options in ([], ["--commodity", "heat"]))
    assert 0 < heat_cost < default_cost


def test_meter_types_are_matched_by_name_or_wildcard():
    meters = {name: replace(simulate_building(until="2024-01-02"), name=name) for name in ("A=[1]", "B1", "B2")}
    config = apply_meter_types(SiteConfig(), meters, ["A=[1]=electricity", "Heat"], ["A*"])
    types = [(each.commodity, each.role) for each in map(config.apply_meter_type, meters.values())]
    assert types == [("electricity", "generation"), ("heat", "consumption"), ("heat", "consumption")]
    for commodities, patterns in ((["C=heat"], []), (["water"], []), (["oil"], []), (["B1="], []), ([], ["C"])):
        with pytest.raises(api.MeterwatchError, match="must be"):
            apply_meter_types(SiteConfig(), meters, commodities, patterns)


@pytest.mark.parametrize(("preset", "mape", "median_ape"), [("recommended", 0.165, 0.12), ("classic", 0.185, 0.14)])
def test_real_high_school_accuracy_and_snow_days(shared_data, preset, mape, median_ape):
    directory, timezone = shared_data / "high-school", "America/New_York"
    site, _ = api.read_site(
        directory / "power.csv", timezone, calendars=[directory / "no-school.ics", directory / "half-days.ics"]
    )
    result = api.check(
        site if preset == "recommended" else site.select_meters("Main"),
        api.Settings.of(preset, learn_until=date(2017, 1, 31)),
    )
    rows = result.predictions["Main"].judged.tz_convert(timezone).loc[:"2017-03-17"]
    ordinary = rows[~pd.Index(rows.index.date).isin(SNOW_DAYS)]
    metrics = compute_metrics(ordinary["observed"], ordinary["predicted"])
    assert metrics["mape"] <= mape
    assert metrics["median_ape"] <= median_ape
    low_incidents = [incident for incident in result.incidents if incident.meter == "Main" and incident.excess < 0]
    assert all(
        any(incident.start.date() <= day <= incident.end.date() for incident in low_incidents) for day in SNOW_DAYS
    )
