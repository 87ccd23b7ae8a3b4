import io
from datetime import date

import pandas as pd
import pytest
from typer.testing import CliRunner

from core.cli import app
from core.domain.building import Building
from core.domain.calendar import WeeklyHours
from core.domain.opportunity import Progress
from core.domain.tariff import Prices, Tariff
from core.errors import MeterwatchError
from core.opportunities.ranking import sum_avoidable_cost
from core.reporting.context import load_report_context
from core.reporting.opportunities import build_opportunities_panel
from core.reporting.report import render_monthly_report
from core.service.anonymization import create_anonymous_copy
from core.service.opportunities import list_opportunities, load_evidence, set_progress
from core.service.workspace import Workspace, create_temporary_copy, create_temporary_site
from tests.support.buildings import make_site
from tests.support.habits import HOUR, IS_WORKDAY, TIMEZONE, simulate_electricity
from tests.support.storage import format_csv

LATE_STOP = 30 * IS_WORKDAY * (HOUR >= 17) * (HOUR < 21)
METERS = simulate_electricity(LATE_STOP, "Gym"), simulate_electricity(LATE_STOP / 2, "Care home", 1)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("opportunities")
    site = make_site(*METERS, simulate_electricity(LATE_STOP / 2, "Hall", 2))
    for name in site.meters:
        site = site.with_meter_config(name, main_meter_status="rejected")
    list_opportunities(Workspace(directory).add_site(site.with_building(Building("Hall", people=("ann",)), ["Hall"])))
    return directory


@pytest.fixture
def service(directory):
    return create_temporary_copy(Workspace(directory).get_site("Town"))


def test_prices_and_opening_hours_apply_at_once(service):
    gym, hall = list_opportunities(service)
    assert (gym.meter, hall.meter, gym.yearly_cost) == ("Gym", "Hall", pytest.approx(0.16 * LATE_STOP.sum(), rel=0.03))
    service.update_config(prices=Prices(tariffs={"electricity kWh": Tariff(0.32, 0)}))
    assert list_opportunities(service)[0].yearly_cost == pytest.approx(2 * gym.yearly_cost)
    config = service.load_config()
    service.save_config(config.with_building(Building("Gym", opening_hours=WeeklyHours(to_hour=21))), based_on=config)
    assert [each.meter for each in list_opportunities(service)] == ["Hall"]


def test_evidence_shows_the_listed_quantity(service):
    gym, _ = list_opportunities(service)
    evidence = load_evidence(service, gym)
    assert (evidence.observed - evidence.reference).sum() * 260 == pytest.approx(gym.avoidable, rel=0.02)


def test_progress_keeps_the_date_of_its_status_and_leaves_the_totals(service):
    set_progress(service, "Gym", "late stop", "done", today=date(2024, 1, 5))
    set_progress(service, "Gym", "late stop", "done", " Bo ", date(2024, 2, 1))
    opportunities = list_opportunities(create_temporary_copy(service))
    assert opportunities[0].progress == Progress("done", "Bo", date(2024, 1, 5))
    assert list(sum_avoidable_cost(opportunities)) == ["Hall"]
    assert [item.title for item in build_opportunities_panel(service).items] == ["Hall: stops late"]
    service.delete_meter("Gym")
    service.import_readings({"Gym": METERS[0]}, "Again")
    assert {each.progress for each in list_opportunities(service)} == {Progress()}


@pytest.mark.parametrize(
    ("parameter", "value"), [("meter", "Pool"), ("kind", "lights"), ("status", "Done!"), ("owner", "x" * 201)]
)
def test_invalid_progress_names_its_parameter(service, parameter, value):
    with pytest.raises(MeterwatchError) as error:
        set_progress(service, **{"meter": "Gym", "kind": "late stop", "status": "done", parameter: value})
    assert error.value.parameter == parameter


def test_hidden_names_change_no_figure(service):
    set_progress(service, "Gym", "late stop", "in progress", "Bo")
    hidden = list_opportunities(create_anonymous_copy(service, "Site 1"))
    assert [each.yearly_cost for each in hidden] == [each.yearly_cost for each in list_opportunities(service)]
    assert (hidden[0].progress.status, hidden[0].progress.owner) == ("in progress", "a colleague")


def test_limited_user_sees_only_their_buildings(service):
    limited = service.restrict_to("ann")
    assert [each.meter for each in list_opportunities(limited)] == ["Hall"]
    assert load_evidence(limited, list_opportunities(service)[0]) is None
    with pytest.raises(MeterwatchError):
        set_progress(limited, "Gym", "late stop", "done")


def test_report_lists_open_opportunities_with_escaped_owners(service):
    set_progress(service, "Gym", "late stop", "in progress", "<b>Bo</b>")
    html = render_monthly_report(load_report_context(service), pd.Period("2023-12", "M"))
    assert html.index("Gym: stops late") < html.index("Owner: &lt;b&gt;Bo") < html.index("Hall: stops late")


def test_site_without_meters_has_no_opportunities():
    assert list_opportunities(create_temporary_site(make_site())) == []


def test_command_gives_the_same_row_for_a_file_and_a_stored_site(directory, tmp_path):
    path = tmp_path / "gym.csv"
    path.write_text(format_csv(METERS[0]))
    for arguments in ([str(path), "--timezone", TIMEZONE], ["--site", "Town", "--workspace", str(directory)]):
        table = pd.read_csv(io.StringIO(CliRunner().invoke(app, ["opportunities", *arguments]).stdout))
        assert list(table.columns[:5]) == ["meter", "kind", "avoidable", "unit", "yearly_cost"]
        assert table.iloc[0, :4].tolist() == ["Gym", "late stop", pytest.approx(LATE_STOP.sum(), rel=0.05), "kWh"]


@pytest.mark.parametrize("arguments", [[], ["gym.csv"], ["gym.csv", "--site", "Town"]])
def test_command_needs_either_files_or_a_site(arguments):
    assert "--site" in str(CliRunner().invoke(app, ["opportunities", *arguments]).exception)
