import numpy as np
import pandas as pd
import pytest

from core.io.files import Upload
from core.io.meter_files import read_meter_files
from core.io.readings.merge import merge_meters
from tests.support.meter_files import TIMEZONE, get_finding_kinds, get_only_meter, get_values, make_csv, read_content

USES = [5, 3, 4, 1, 2, 6] * 12
START = pd.Timestamp("2024-01-15", tz=TIMEZONE)


def accumulate_uses(uses, first=9000):
    return np.cumsum([first, *uses]).tolist()


@pytest.mark.parametrize("zero_count", [0, 1, 8])
def test_register_that_starts_at_zero(zero_count):
    uses = [0] * zero_count + USES[:12]
    assert get_values(read_content(make_csv(accumulate_uses(uses, 0), step="D"))) == {"Main": uses}


@pytest.mark.parametrize("totals", [accumulate_uses(USES), [*accumulate_uses(USES, 4), 0]], ids=["high", "offline"])
def test_leading_zeros_that_are_no_readings_are_left_out(totals):
    result = read_content(make_csv([0, 0, *totals]))
    assert (get_values(result), "leading zeros" in get_finding_kinds(result)) == ({"Main": USES}, True)


@pytest.mark.parametrize("values", [list(range(1, 15)), list(range(15, 1, -1))])
def test_ramp_within_one_day_is_interval_use(values):
    assert get_values(read_content(make_csv(values, step="15min"))) == {"Main": values}


@pytest.mark.parametrize("spread_gaps", [False, True])
def test_replaced_meter_that_starts_higher_gives_one_missing_interval(spread_gaps):
    uses = [*USES[:30], 300_000, *USES[30:]]
    meter = get_only_meter(read_content(make_csv(accumulate_uses(uses)), spread_gaps=spread_gaps))
    assert meter.readings.dropna().tolist() == USES
    assert meter.register_jumps == (START + pd.Timedelta(hours=30),)
    assert merge_meters(meter, meter, TIMEZONE)[0].register_jumps == meter.register_jumps


def test_meter_replaced_during_a_gap_gives_no_gap_use():
    totals = accumulate_uses(USES) + [""] * 48 + accumulate_uses(USES, 500_000)
    meter = get_only_meter(read_content(make_csv(totals)))
    assert (meter.readings.dropna().tolist(), meter.gap_use, len(meter.register_jumps)) == (USES * 2, None, 1)


@pytest.mark.parametrize("event", [[400, 450, 380], [0] * 100 + [400], [60]], ids=["burst", "catch-up", "peak"])
def test_real_use_is_not_a_jump(event):
    uses = USES + event + USES
    assert get_values(read_content(make_csv(accumulate_uses(uses)))) == {"Main": uses}


def test_use_across_a_gap_is_kept_beside_the_readings():
    totals = accumulate_uses(USES)
    meter = get_only_meter(read_content(make_csv(totals[:13] + [""] * 11 + totals[24:], "time,Main (MWh)")))
    assert meter.gap_use.notna().equals(meter.readings.isna())
    assert meter.gap_use.sum() == pytest.approx(1000 * sum(USES[12:24]))
    later = get_only_meter(read_content(make_csv([5, 3], start="2024-02-01")))
    assert merge_meters(meter, later, TIMEZONE)[0].gap_use.dropna().equals(meter.gap_use.dropna())


@pytest.mark.parametrize(
    ("header", "commodity"), [("Heizöl Füllstand (Liter)", "heat"), ("Cuve (L)", "water"), ("Oil (L)", "heat")]
)
def test_tank_level_gives_use_except_at_a_refill(header, commodity):
    uses = [*USES[:20], -500, *USES[:20]]
    levels = [-total for total in accumulate_uses(uses, -900)]
    meter = get_only_meter(read_content(make_csv(levels, f"date,{header}", step="D")))
    np.testing.assert_allclose(meter.readings * 1000, [*USES[:20], np.nan, *USES[:20]])
    assert meter.commodity == commodity


def test_noise_and_dropouts_of_a_level_sensor_add_no_use():
    levels = (900 - 0.5 * np.arange(400) + np.random.default_rng(0).normal(0, 1, 400)).round(1)
    levels[100:103] = 0
    meter = get_only_meter(read_content(make_csv(levels, "time,Tank level (gal)"), spread_gaps=True))
    assert meter.readings.sum() == pytest.approx(200, abs=4)


@pytest.mark.parametrize("header", ["time,Main (kWh)", "time,kWh"])
@pytest.mark.parametrize("piece_length", [1, 24])
def test_register_in_pieces_equals_the_whole(header, piece_length):
    title, *lines = make_csv(accumulate_uses(USES), header).splitlines()
    pieces = ["\n".join([title, *lines[row : row + piece_length]]) for row in range(0, len(lines), piece_length)]
    files = [Upload(f"part {number}.csv", piece.encode()) for number, piece in enumerate(pieces)]
    for ordered in (files, files[::-1]):
        assert get_only_meter(read_meter_files(ordered, TIMEZONE)).readings.tolist() == USES


def test_unnamed_registers_of_two_buildings_stay_apart():
    uses = {"a": USES, "b": USES[::-1]}
    files = [Upload(f"{name}.csv", make_csv(accumulate_uses(uses[name]), "time,kWh").encode()) for name in uses]
    assert get_values(read_meter_files(files, TIMEZONE)) == uses


def test_names_in_separate_files_are_joined_regardless_of_case():
    texts = make_csv([5, 3]), make_csv([4, 1], "time,MAIN (kWh)", "2024-01-15 02:00")
    assert get_values(read_meter_files([Upload("a.csv", text.encode()) for text in texts], TIMEZONE)) == {
        "Main": [5, 3, 4, 1]
    }
