from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from core.domain.building import Building
from core.domain.config import SiteConfig
from core.domain.meter import Meter
from core.domain.pricing import compute_rates, price_quantities, price_rows
from core.domain.tariff import Prices, Tariff, TariffChange, TimeOfUse
from core.domain.time import DAY, HOUR
from core.errors import MeterwatchError
from core.storage.serialization import decode_config, encode_config

NIGHT_RATE = Tariff(0.30, 0.4, (TimeOfUse(22, 6, 0.10),))
DATED = Tariff(0.1, 0.5, changes=(TariffChange(date(2026, 1, 1), Tariff(0.3, 0.2)),))


def make_config(tariff):
    return SiteConfig(prices=Prices(tariffs={"electricity kWh": tariff}))


def make_meter(name="Gym", **fields):
    return Meter(name, pd.Series(1.0, pd.date_range("2026-01-01", periods=3, freq="h", tz="UTC")), HOUR, **fields)


def test_a_daily_quantity_takes_the_mean_price_of_its_day():
    quantities = pd.Series([24.0], pd.DatetimeIndex(["2026-03-02"], tz="Europe/Oslo"))
    priced = price_quantities(make_config(NIGHT_RATE), make_meter(), quantities, DAY)
    assert priced.iloc[0].tolist() == pytest.approx([16 * 0.30 + 8 * 0.10, 24 * 0.4])


def test_a_bill_across_a_change_is_split_by_days_unless_a_tariff_date_is_given():
    period = {"start": [pd.Timestamp("2025-12-22")], "end": [pd.Timestamp("2026-01-21")]}
    arguments = make_config(DATED), {"Gym": make_meter()}, pd.DataFrame({"meter": "Gym", "quantity": 30, **period})
    assert price_rows(*arguments).loc[0, ["cost", "co2_kg"]].tolist() == pytest.approx([1 + 6, 5 + 4])
    assert price_rows(*arguments, date(2026, 1, 1)).loc[0, "cost"] == pytest.approx(9)


def test_each_meter_takes_the_tariff_of_its_building_and_role():
    config = make_config(Tariff(0.2, 0, export_price_per_unit=0.05))
    config = config.with_building(Building("Pool", tariffs={"electricity kWh": Tariff(0.5, 0)}), ["Pool"])
    meters = [make_meter(), make_meter("Pool"), make_meter("Roof", role="export")]
    meters = {each.name: each for each in (*meters, make_meter("Door", unit="count", commodity="count"))}
    start = pd.Timestamp("2026-01-01")
    rows = pd.DataFrame({"meter": list(meters), "start": start, "end": start + DAY, "quantity": 10})
    assert price_rows(config, meters, rows)["cost"].tolist() == pytest.approx([2, 5, 0.5, np.nan], nan_ok=True)


@pytest.mark.parametrize("seed", range(5))
def test_rates_equal_a_lookup_of_each_quarter_hour(seed):
    rng = np.random.default_rng(seed)

    def draw_tariff():
        hours = [rng.choice(96, 2, replace=False) / 4 for _ in range(rng.integers(3))]
        return Tariff(rng.random(), 0, tuple(TimeOfUse(*each, rng.random(), rng.random() < 0.5) for each in hours))

    def look_up_price(timestamp):
        version, hour = tariff.get_version(timestamp.date()), timestamp.hour + timestamp.minute / 60
        prices = [
            each.price_per_unit
            for each in version.times_of_use
            if (hour - each.from_hour) % 24 < (each.to_hour - each.from_hour) % 24
            and (timestamp.day_of_week < 5 or not each.weekdays_only)
        ]
        return [version.price_per_unit, *prices][-1]

    tariff = draw_tariff()
    for day in rng.choice(12, 2, replace=False):
        tariff = tariff.with_version(date(2026, 1, 1) + timedelta(int(day)), draw_tariff())
    quarters = pd.date_range("2025-12-30", periods=16 * 96, freq="15min")
    prices = np.array([look_up_price(each) for each in quarters])
    starts, ends = np.sort([rng.choice(len(quarters), 2, replace=False) for _ in range(30)]).T
    expected = [prices[start:end].mean() for start, end in zip(starts, ends, strict=True)]
    assert compute_rates(tariff, "consumption", quarters[starts], quarters[ends])[:, 0] == pytest.approx(expected)


def test_a_dated_tariff_survives_storage():
    assert decode_config(encode_config(make_config(DATED))) == make_config(DATED)


def test_two_changes_on_one_date_are_refused():
    with pytest.raises(MeterwatchError, match="distinct dates"):
        Tariff(0.1, 0.5, changes=DATED.changes * 2)
