"""Importing the same readings in any pieces and order, by any route, stores what one import of the whole does."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from core.service.workspace import Workspace
from tests.support.feed import ROUTES, import_text
from tests.support.meter_files import TIMEZONE, read_content

SEED_COUNT = int(os.environ.get("FEED_SEEDS", "2"))
FIRST_DAYS = "2024-01-15", "2024-03-29", "2024-10-25"  # the last two lead into a clock change


@dataclass
class Feed:
    header: str
    rows: list[str]
    truth: pd.Series
    """The use in each interval of the first meter, by its start."""


def simulate_feed(kind, rng):
    day = pd.Timestamp(rng.choice(FIRST_DAYS), tz=TIMEZONE)
    freq, days = {"daily": ("D", 40), "quarter hours": ("15min", 2), "power": ("30min", 3)}.get(kind, ("h", 4))
    edges = pd.date_range(day, day + pd.DateOffset(days=days), freq=freq)
    edges = edges[13:] if kind == "ends from 14:00" else edges
    use = pd.Series(rng.integers(8, 400, len(edges) - 1) / 4, edges[:-1])
    starts, ends = ([f"{time:%Y-%m-%d %H:%M}" for time in times] for times in (edges[:-1], edges[1:]))
    header, columns = "time,Main (kWh)", [starts, use]
    if kind.startswith("ends"):
        columns = [ends, use]
    elif kind == "24:00":
        columns = [[f"{a[:10]} 24:00" if b.endswith("00:00") else b for a, b in zip(starts, ends, strict=True)], use]
    elif kind == "power":
        header, columns = "time,Main (kW)", [starts, use * 2]
    elif kind == "unnamed":
        header = "time,kWh"
    elif kind == "wide with gaps":
        use = use.mask(rng.random(len(use)) < 0.1 * (np.arange(len(use)) > 0))
        header, columns = "time,Main (kWh),Gym (kWh)", [starts, use.fillna(""), rng.integers(1, 9, len(use))]
    elif kind == "long":
        rows = [f"{name},{time.isoformat()},{value},-2.5" for time, value in use.items() for name in ("Main", "Gym")]
        return Feed("meter,timestamp,kwh,temperature_c", rows, use)
    elif kind.startswith("register"):
        totals = np.append(0, use.cumsum()) + (99_000 if kind == "register that rolls over" else 50_000)
        columns = [[*starts, ends[-1]], totals % 100_000]
    elif kind == "hours then quarter hours":
        quarters = pd.date_range(edges[-25], edges[-1], freq="15min")[:-1]
        values = [*use[:-24], *np.repeat(use[-24:] / 4, 4)]
        columns = [[f"{time:%Y-%m-%d %H:%M}" for time in (*edges[:-25], *quarters)], values]
    return Feed(header, [",".join(map(str, cells)) for cells in zip(*columns, strict=True)], use)


def cut_pieces(rows, rng):
    """Return `rows` in shuffled pieces. Some have a single row, and some overlap the next."""
    cuts = rng.choice(np.arange(1, len(rows) - 2), 4, replace=False)
    cuts = sorted({0, *cuts, cuts[0] + 1, cuts[1] + 2, len(rows)})
    # Without an offset, a piece that begins or ends inside the repeated hour does not say which of the two it has.
    is_repeated = ["10-27 02:" in row for row in [*rows, ""]]
    cuts = [cut for cut in cuts if not is_repeated[cut]]
    ends = [end if is_repeated[min(end + 3, len(rows))] else end + rng.choice([0, 0, 3]) for end in cuts[1:]]
    pieces = [rows[start:end] for start, end in zip(cuts[:-1], ends, strict=True)]
    return [pieces[index] for index in rng.permutation(len(pieces))]


def assert_same_meters(actual, expected):
    """Names are not compared, since they are those of whichever piece came first."""
    pairs = zip(
        *(sorted(each.values(), key=lambda meter: meter.name.lower()) for each in (actual, expected)), strict=True
    )
    for first, second in pairs:
        assert (first.interval, first.unit) == (second.interval, second.unit)
        pd.testing.assert_frame_equal(*(convert_to_frame(meter) for meter in (first, second)), check_freq=False)


def convert_to_frame(meter):
    return meter.readings.to_frame("value").assign(temperature=meter.temperature_c, gap=meter.gap_use).dropna(how="all")


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize(
    "kind",
    [
        *("starts", "ends", "ends from 14:00", "24:00", "quarter hours", "hours then quarter hours", "daily", "power"),
        *("register", "register that rolls over", "unnamed", "wide with gaps", "long"),
    ],
)
def test_pieces_in_any_order_store_what_the_whole_does(tmp_path, kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    feed, workspace = simulate_feed(kind, rng), Workspace(tmp_path)
    whole, in_pieces = (workspace.create_site(name, TIMEZONE) for name in ("Whole", "Pieces"))
    text = "\n".join([feed.header, *feed.rows])
    import_text(whole, text)
    for number, rows in enumerate(cut_pieces(feed.rows, rng), 1):
        header = feed.header.replace("Main", rng.choice(["Main", "MAIN"]))
        ROUTES[rng.integers(3)](in_pieces, f"Lastgang 2024-11-{number:02}.csv", "\n".join([header, *rows]))

    stored = whole.load_site().meters
    assert next(iter(stored.values())).readings.dropna().to_dict() == pytest.approx(
        feed.truth.dropna().tz_convert("UTC").to_dict()
    )
    assert_same_meters(stored, read_content(text).meters)
    assert_same_meters(in_pieces.load_site().meters, stored)
