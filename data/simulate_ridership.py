"""Write the simulated ridership table: `python data/simulate_ridership.py [OUTPUT_DIRECTORY]`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

SEED = 3
TIMESTAMPS = pd.date_range("2026-04-06", "2026-06-15", freq="4h", inclusive="left")
HOLIDAY = "2026-05-25"

# Entries per four-hour slot from 00:00, as a multiple of the station's scale.
PROFILES = {
    "residential": (0.06, 0.9, 1.0, 0.55, 0.6, 0.25),
    "business": (0.05, 0.15, 0.45, 0.65, 1.5, 0.4),
    "non-working": (0.16, 0.1, 0.38, 0.58, 0.55, 0.35),
}
# station: (scale, weekday profile, factor on non-working days)
STATIONS = {
    "Central": (5200, "business", 0.9),
    "Market Street": (3100, "business", 1.2),
    "University": (1900, "business", 0.6),
    "Harbour": (1100, "business", 2.0),
    "North Park": (2300, "residential", 0.9),
    "Hillside": (1300, "residential", 0.7),
    "Mill Lane": (800, "residential", 0.8),
    "West End": (450, "residential", 1.0),
}


def write_files(output_directory: Path) -> None:
    rng, row_count, slot = np.random.default_rng(SEED), len(TIMESTAMPS), TIMESTAMPS.hour.to_numpy() // 4
    cloudiness = np.convolve(rng.normal(size=row_count), np.ones(5) / np.sqrt(5), "same")
    is_raining = cloudiness > 0.9
    temperature_c = np.linspace(9, 20, row_count) - 4 * np.cos((slot - 0.5) * np.pi / 3) - 2 * cloudiness
    temperature_c += rng.normal(0, 1, row_count)
    weather = pd.DataFrame(
        {
            "time": TIMESTAMPS.strftime("%Y-%m-%d %H:%M"),
            "temperature_c": temperature_c.round(1),
            "rain": is_raining.astype(int),
            "wind_km_h": rng.gamma(4, 3.5, row_count).round(),
            "conditions": np.select([is_raining, cloudiness > 0], ["Rain", "Cloudy"], "Clear"),
        }
    )
    is_non_working = (TIMESTAMPS.day_of_week >= 5) | (TIMESTAMPS.normalize() == HOLIDAY)
    rain_factor = np.where(is_raining, np.where(is_non_working, 0.75, 0.94), 1)
    station_tables = []
    for station, (scale, profile, factor) in STATIONS.items():
        level = np.where(
            is_non_working, factor * np.take(PROFILES["non-working"], slot), np.take(PROFILES[profile], slot)
        )
        expected = scale * level * rain_factor * rng.lognormal(0, 0.12, row_count)
        station_tables.append(weather.assign(station=station, entries=rng.poisson(expected)))
    table = pd.concat(station_tables).sort_values(["time", "station"])
    table = table[rng.random(len(table)) > 0.01]
    columns = ["time", "station", "entries", *weather.columns[1:]]
    table[columns].to_csv(output_directory / "ridership.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    write_files(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
