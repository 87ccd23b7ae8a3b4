"""Stored budgets, and the annual report."""

from html import escape

import pytest
from typer.testing import CliRunner

from core import api
from core.cli import app
from core.domain.year import Year, parse_year
from core.errors import MeterwatchError
from core.reporting.annual_report import render_annual_report
from core.reporting.budgets import build_budget_figures, describe_budget, describe_own_use, format_change
from core.service.anonymization import create_anonymous_copy
from core.service.budgets import list_years, load_year_review, save_budgets
from core.service.league import load_league_table
from core.service.workspace import Workspace
from tests.support.storage import MARKUP
from tests.support.years import make_billed_meter, make_meter, make_site

YEAR, SCHOOL, DEPOT = Year(2024), ("School", "electricity"), (MARKUP, "gas")


@pytest.fixture
def service(tmp_path):
    site = make_site(make_meter(cooling_c=1, factor=0.9), bills={"Depot": make_billed_meter()})
    service = Workspace(tmp_path).add_site(site.with_building(api.Building(MARKUP, people=("ann",)), ["Depot"]))
    save_budgets(service, load_year_review(service, YEAR), {SCHOOL: 25000, DEPOT: 17000})
    return service


def test_budget_is_phased_by_season_and_deleted_alone(service):
    review = load_year_review(service)
    assert list_years(service) == {Year(2025): 0, YEAR: 12, Year(2023): 12}
    assert review.tabulate_budgets()["budget"].to_dict() == pytest.approx({SCHOOL: 25000, DEPOT: 17000})
    months = review.sum_months()["budget"]
    assert months.iloc[0] > 2 * months.iloc[6]
    save_budgets(service, review, {SCHOOL: None})
    assert load_year_review(service).sum_budgets()["budget"] == pytest.approx(17000)


@pytest.mark.parametrize("amounts", [{SCHOOL: -1}, {SCHOOL: float("nan")}, {SCHOOL: [1, 2]}, {("School", "gas"): 1}])
def test_invalid_budget_is_refused(amounts):
    with pytest.raises(MeterwatchError, match="budgets must be"):
        api.with_budgets(make_site(make_meter()), 2024, amounts)


def test_proposal_keeps_the_budgets_of_an_overlapping_year(service):
    site = api.with_budgets(service.load_site(), 2024, start_month=7)
    assert api.review_year(site, 2024, 1).sum_budgets()["budget"] == pytest.approx(42000)
    assert api.review_year(site, 2024, 7).tabulate_budgets()["budget"].notna().all()


def test_limited_user_reads_only_their_budgets_and_writes_none(service):
    limited = service.restrict_to("ann")
    review = load_year_review(limited, YEAR)
    assert review.tabulate_budgets()["budget"].to_dict() == pytest.approx({DEPOT: 17000})
    assert "School" not in render_annual_report(limited, YEAR)
    with pytest.raises(MeterwatchError):
        save_budgets(limited, review, {DEPOT: 1})


def test_anonymous_report_keeps_the_budget_and_hides_the_names(service):
    html = render_annual_report(create_anonymous_copy(service, "Site 1"), YEAR)
    assert "$42,000" in html
    assert not any(name in html for name in ("Town", "Depot", escape(MARKUP)[:10]))


def test_command_writes_the_figures_of_the_pages(service, tmp_path):
    path, prices = tmp_path / "year.html", service.load_config().prices
    result = CliRunner().invoke(app, ["report", "--year", "2024", "--out", str(path), "--workspace", str(tmp_path)])
    assert result.exit_code == 0
    html, review = path.read_text(), load_year_review(service, YEAR)
    league = load_league_table(service, (YEAR.first, YEAR.last)).buildings
    expected = [describe_budget(review, prices), describe_own_use(review), prices.format_money(league["cost"].sum())]
    expected += [figure.value.lstrip("+−") for figure in build_budget_figures(review, prices)]
    expected += [*map(prices.format_money, league["cost"]), *map(format_change, league["change"])]
    assert [text for text in expected if text not in html] == []
    assert MARKUP not in html
    assert html == api.render_annual_report(service.load_site(), 2024)


def test_year_without_data_is_refused(service):
    with pytest.raises(MeterwatchError, match="from 2023 to 2024"):
        render_annual_report(service, Year(2030))


def test_split_year_needs_its_start_month():
    assert parse_year("2024/25", 8) == parse_year("2024-2025", 8) == Year(2024, 8)
    with pytest.raises(MeterwatchError, match="start_month"):
        parse_year("2024/25", 1)
