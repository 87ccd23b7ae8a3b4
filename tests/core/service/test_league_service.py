from datetime import date

import pandas as pd
import pytest

from core import api
from core.domain.bill import Bill, BilledMeter
from core.domain.building import Building
from core.domain.incident_record import Verdict
from core.domain.tariff import Prices, Tariff
from core.service.bills import import_bills
from core.service.league import load_league_table
from tests.support.storage import MARKUP, create_sample_site


@pytest.fixture
def service(tmp_path):
    service = create_sample_site(tmp_path, "Town")
    import_bills(service, {"Barn": BilledMeter("Barn", (Bill(date(2024, 1, 1), date(2024, 4, 22), 500, 70),))}, "Bills")
    return service


def load_column(service, column):
    return load_league_table(service).buildings.set_index("building")[column].dropna().to_dict()


def test_stored_table_matches_the_api_and_follows_verdicts_prices_and_buildings(service):
    site = service.load_site()
    expected = api.league_table(site, result=api.check(site)).buildings
    pd.testing.assert_frame_equal(load_league_table(service).buildings, expected)
    assert load_column(service, "open_incidents") == {"Gym": 1, MARKUP: 0}
    service.record_verdict([record.id for record in service.list_incident_records("Gym")], Verdict.FALSE_ALARM)
    assert load_column(service, "open_incidents") == {"Gym": 0, MARKUP: 0}

    gym_kwh = site.meters["Gym"].readings.iloc[:-1].sum()  # the clock change puts the last hour on a new day
    service.update_config(prices=Prices(tariffs={"electricity kWh": Tariff(2, 0)}))
    config = service.load_config()
    service.save_config(config.with_building(Building("Farm", people=("Ann",)), ["Gym", "Barn"]), based_on=config)
    assert load_column(service.restrict_to("Ann"), "cost") == pytest.approx({"Farm": 2 * gym_kwh + 70})
    assert load_column(service, "cost").keys() == {"Farm", MARKUP}


@pytest.mark.parametrize("dates", [(date(2024, 2, 1), None), (date(2024, 2, 1), date(2024, 1, 1)), ("2024", "2025")])
def test_invalid_period_is_refused(service, dates):
    with pytest.raises(api.MeterwatchError, match="must be"):
        api.league_table(service.load_site(), *dates)
