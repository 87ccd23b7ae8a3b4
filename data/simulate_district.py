"""Write the simulated school district: `python data/simulate_district.py [OUTPUT_DIRECTORY]`."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SEED = 7
TIMESTAMPS = pd.date_range("2024-12-19", "2026-12-19", freq="h", tz="America/New_York", inclusive="left")
WALL_TIMES = TIMESTAMPS.tz_localize(None)
DATES = pd.DatetimeIndex(WALL_TIMES.normalize().unique())
DAY_INDEX = DATES.get_indexer(WALL_TIMES.normalize())
HOUR_OF_DAY = TIMESTAMPS.hour.to_numpy()
UNLISTED_SNOW_DAY = "2026-12-09"

# title: (day type, dates). No event covers the summer: it is implied by the last and first days of school.
CALENDAR_EVENTS = {
    "First Day of School": ("open", "2024-08-28 2025-08-27 2026-09-02"),
    "Last Day of School - Early Release": ("half", "2025-06-18 2026-06-17 2027-06-17"),
    "Early Release": (
        "half",
        "2025-01-31 2025-03-14 2025-05-09 2025-09-26 2025-11-26 2025-12-12 2026-01-30 2026-03-13 2026-05-08 "
        "2026-09-25 2026-11-25 2026-12-04 2027-01-29 2027-03-12 2027-05-07",
    ),
    "Teacher Workday - No Students": (
        "staff",
        "2025-03-28 2025-08-25..2025-08-26 2025-11-04 2026-03-27 2026-08-31..2026-09-01 2026-11-03 2027-04-02",
    ),
    "Labor Day - No School": ("closed", "2024-09-02 2025-09-01 2026-09-07"),
    "Indigenous Peoples' Day - No School": ("closed", "2024-10-14 2025-10-13 2026-10-12"),
    "Veterans Day - No School": ("closed", "2024-11-11 2025-11-11 2026-11-11"),
    "Thanksgiving Break": ("closed", "2024-11-28..2024-11-29 2025-11-27..2025-11-28 2026-11-26..2026-11-27"),
    "Winter Break": ("closed", "2024-12-23..2025-01-01 2025-12-24..2026-01-02 2026-12-24..2027-01-01"),
    "Martin Luther King Jr. Day - No School": ("closed", "2025-01-20 2026-01-19 2027-01-18"),
    "February Break": ("closed", "2025-02-17..2025-02-21 2026-02-16..2026-02-20 2027-02-15..2027-02-19"),
    "Good Friday - No School": ("closed", "2025-04-18 2026-04-03 2027-03-26"),
    "April Break": ("closed", "2025-04-21..2025-04-25 2026-04-20..2026-04-24 2027-04-19..2027-04-23"),
    "Memorial Day - No School": ("closed", "2025-05-26 2026-05-25 2027-05-31"),
    "Snow Day - No School": ("closed", "2025-02-06 2026-01-26..2026-01-27"),
    "Spirit Week": ("open", "2025-10-06..2025-10-10 2026-10-05..2026-10-09"),
    "Holiday Concert": ("open", "2025-12-17 2026-12-16"),
    "Science Fair": ("open", "2025-03-06 2026-03-05 2027-03-04"),
    "Report Cards Issued": ("open", "2025-04-11 2025-11-14 2026-04-10 2026-11-13"),
}
SUMMERS = "2025-06-19..2025-08-26 2026-06-18..2026-09-01"


@dataclass(frozen=True)
class LoadProfile:
    """Parameters of one meter. Loads are per hour in its unit, slopes per hour and °C, `event_rate` per week."""

    base: float
    plant: float
    occupants: float
    heating_slope: float = 0
    cooling_slope: float = 0
    start_hour: float = 5.5
    stop_hour: float = 16.5
    events: float = 0
    event_rate: float = 0
    lunch: float = 0
    summer_level: float = 0.15
    noise: float = 0.07


PROFILES = {
    "High school": LoadProfile(78, 58, 80, 1.1, 6, stop_hour=17.5, events=30, event_rate=1.2, summer_level=0.3),
    "High school gym": LoadProfile(11, 24, 17, 0.3, 1.5, 6, 19, events=18, event_rate=1.6, noise=0.1),
    "High school kitchen": LoadProfile(12, 6, 5, 0, 0.25, 5.5, 14.5, lunch=26, summer_level=0.05, noise=0.1),
    "Middle school": LoadProfile(42, 48, 50, 0.8, 3, 6, 16.5, events=20, event_rate=0.7, lunch=12),
    "Elementary school": LoadProfile(
        21, 22, 30, 1.9, 1.6, 6, 17, events=11, event_rate=0.4, lunch=7, summer_level=0.25
    ),
    "Preschool": LoadProfile(5.5, 5, 8, 0.45, 0.6, 6.5, 17.5, lunch=2.5, summer_level=0.1, noise=0.1),
    "Bus depot": LoadProfile(7, 11, 3, 0.7, 0.2, 4.5, 18, events=3, event_rate=1, noise=0.1),
    "Middle school water": LoadProfile(0, 0.06, 0.85, start_hour=6, events=0.2, event_rate=0.7, lunch=0.6, noise=0.16),
}
SUB_METERS = ("High school gym", "High school kitchen")
BOILER_WORKS_END, BOILER_SAVING = "2026-01-03", 0.22
PRICE_CHANGE_DATE = pd.Timestamp("2026-01-01")
PRICES = {"kWh": (0.15, 0.16), "therm": (1.1, 1.2)}  # before and from PRICE_CHANGE_DATE

# meter, kind, start, end (None if ongoing), excess per hour, description
FAULTS = (
    ("Middle school", "meter frozen", "2025-05-06 09:00", "2025-05-08 14:00", 0, "The logger hung"),
    ("High school gym", "left on out of hours", "2025-10-17 19:00", "2025-10-20 06:00", 27, "Fans left on manual"),
    ("Preschool", "zero then catch-up", "2026-09-15 03:00", "2026-09-16 11:00", 0, "The logger lost its link"),
    ("Elementary school", "baseload rise", "2026-09-28 00:00", "2026-10-23 10:00", 11, "A pump ran on, until fixed"),
    ("Bus depot", "meter frozen", "2026-10-06 10:00", "2026-10-08 15:00", 0, "The logger hung"),
    ("High school", "late stop", "2026-10-26 17:00", "2026-10-30 23:00", 62, "A schedule was extended for a week"),
    ("Preschool", "no data", "2026-11-05 08:00", "2026-11-07 12:00", 0, "The logger was unplugged"),
    ("High school gym", "left on out of hours", "2026-11-13 19:00", "2026-11-16 06:00", 42, "Lights and fans left on"),
    ("Bus depot", "spike", "2026-11-19 11:00", "2026-11-19 14:00", 38, "A hired heater"),
    ("Middle school", "early start", "2026-11-30 02:00", None, 52, "The air handlers start at 02:00"),
    ("Middle school water", "baseload rise", "2026-12-11 14:00", None, 0.45, "A flush valve is stuck"),
)


def parse_date_ranges(text: str) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    return [(pd.Timestamp(part[:10]), pd.Timestamp(part[-10:])) for part in text.split()]


def build_day_types() -> np.ndarray:
    types = pd.Series("open", DATES)
    for day_type, dates in [("summer", SUMMERS), *CALENDAR_EVENTS.values(), ("closed", UNLISTED_SNOW_DAY)]:
        for first, last in parse_date_ranges(dates) if day_type != "open" else ():
            types[first:last] = day_type
    types[DATES.day_of_week >= 5] = "closed"
    return types.to_numpy()


def simulate_ar1(rng: np.random.Generator, size: int, time_constant: float) -> np.ndarray:
    """Return `size` values of an AR(1) process with unit variance and a time constant of `time_constant` steps."""
    phi = np.exp(-1 / time_constant)
    return np.asarray(lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=size)))


def compute_overlap(start_hours: np.ndarray, stop_hours: np.ndarray) -> np.ndarray:
    """Return the fraction of each hour that lies between its day's entries in `start_hours` and `stop_hours`."""
    overlap = np.minimum(HOUR_OF_DAY + 1, stop_hours[DAY_INDEX]) - np.maximum(HOUR_OF_DAY, start_hours[DAY_INDEX])
    return np.asarray(np.clip(overlap, 0, 1))


def simulate_weather(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return hourly temperature in °C and irradiance in W/m² for a New England climate."""
    year_angle = 2 * np.pi * TIMESTAMPS.day_of_year.to_numpy() / 365.25
    solar_hour = TIMESTAMPS.tz_convert("UTC").hour.to_numpy() - 4.8
    clearness = 1 / (1 + np.exp(-0.5 - 1.6 * simulate_ar1(rng, len(TIMESTAMPS), 20)))
    hours_since_snow_day = ((WALL_TIMES - pd.Timestamp(UNLISTED_SNOW_DAY)) / pd.Timedelta(hours=1)).to_numpy()
    storm = np.exp(-(((hours_since_snow_day - 8) / 24) ** 2))
    clearness *= 1 - storm
    latitude, declination = np.radians(42.6), np.radians(-23.4) * np.cos(year_angle + 0.17)
    hour_angle = solar_hour * np.pi / 12
    sin_elevation = np.sin(latitude) * np.sin(declination) - np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    anomaly_c = lfilter([1 / 8], [1, -7 / 8], simulate_ar1(rng, len(TIMESTAMPS), 60)) * (4 + np.cos(year_angle))
    diurnal_c = (2 + 4 * clearness) * np.cos((solar_hour - 15) * np.pi / 12)
    temperature_c = 10 - 12.5 * np.cos(year_angle - 0.38) + anomaly_c + diurnal_c
    irradiance = 950 * np.clip(sin_elevation, 0, None) * (0.2 + 0.8 * clearness)
    return temperature_c + storm * (-4 - temperature_c), irradiance


def simulate_readings(
    rng: np.random.Generator, profile: LoadProfile, temperature_c: np.ndarray, irradiance: np.ndarray
) -> np.ndarray:
    types, day_count, hour_count = build_day_types(), len(DATES), len(TIMESTAMPS)
    weekday = DATES.day_of_week.to_numpy()

    def map_day_types(**values: float) -> np.ndarray:
        return np.array([values.get(day_type, 0) for day_type in types])

    def jitter(hour: float | np.ndarray, scale: float) -> np.ndarray:
        return hour + scale * rng.standard_t(6, day_count)

    maintenance = (types == "closed") * (weekday < 5) * rng.uniform(0, 0.15, day_count)
    summer = profile.summer_level * np.where(DATES.month == 7, 1.3, 0.8) * rng.uniform(0.75, 1.25, day_count)
    plant_level = map_day_types(open=1, half=1, staff=0.9) + maintenance + (types == "summer") * summer * 1.5
    occupancy = map_day_types(open=1, half=0.95, staff=0.35) + maintenance / 2 + (types == "summer") * summer / 2
    occupancy *= 1 + 0.12 * simulate_ar1(rng, day_count, 2)
    plant_level *= 1 + 0.12 * simulate_ar1(rng, day_count, 2) + 0.1 * simulate_ar1(rng, day_count, 40)
    early_stop_hours = map_day_types(half=3, staff=1.5, summer=2.5)
    preheat_hours = np.clip(-pd.Series(temperature_c).groupby(DAY_INDEX).min().to_numpy(), 0, 15) / 20
    plant = plant_level[DAY_INDEX] * compute_overlap(
        jitter(profile.start_hour - preheat_hours, 0.15),
        jitter(profile.stop_hour - early_stop_hours - 0.8 * (weekday == 4), 0.55),
    )
    class_hours = 0.65 * compute_overlap(jitter(7.6, 0.1), jitter(14.6 - early_stop_hours, 0.15))
    staff_hours = compute_overlap(jitter(6.8, 0.2), jitter(profile.stop_hour - early_stop_hours + 0.7, 0.7))
    occupants = occupancy[DAY_INDEX] * (class_hours + 0.35 * staff_hours)
    lunch_shape = np.exp(-(((HOUR_OF_DAY - jitter(10.7, 0.3)[DAY_INDEX]) / 1.8) ** 2))
    lunch = map_day_types(open=1, half=0.3)[DAY_INDEX] * lunch_shape

    # Events fall on weekday evenings, with a probability per weekday and meter, or on weekend mornings.
    weekday_weights = [*rng.permutation([2.4, 1.6, 0.5, 0.3, 0.2]), 0.8, 0.2]
    probability = profile.event_rate / 6 * np.array(weekday_weights)[weekday] * np.where(types == "summer", 0.2, 1)
    has_event = rng.random(day_count) < probability
    has_event &= (types != "closed") | (weekday >= 5)
    event_start = jitter(np.where(weekday < 5, profile.stop_hour + 0.5, 9.5), 0.6)
    events = (has_event * rng.uniform(0.4, 1.1, day_count))[DAY_INDEX]
    events *= compute_overlap(event_start, event_start + rng.uniform(1.5, 3.5, day_count))

    effective_c = pd.Series(temperature_c + irradiance / 250).ewm(halflife=5).mean().to_numpy()
    summer_weight = pd.Series(types == "summer").rolling(7, 1).mean().to_numpy()
    readings = (profile.base * (1 + 0.07 * simulate_ar1(rng, day_count, 90) - 0.12 * summer_weight))[DAY_INDEX]
    readings = readings + 0.08 * profile.base * (irradiance == 0) + profile.plant * plant
    occupant_load = profile.occupants * occupants * (1.08 - irradiance / 4000)
    readings += occupant_load + profile.lunch * lunch + profile.events * events
    readings += profile.heating_slope * np.clip(13 - effective_c, 0, None) * (0.5 + 0.5 * plant)
    readings += profile.cooling_slope * np.clip(effective_c - 19, 0, None) * (0.2 + 0.8 * plant)
    residual = 0.6 * simulate_ar1(rng, hour_count, 4) + 0.4 * simulate_ar1(rng, hour_count, 40)
    residual += 0.55 * rng.standard_t(5, hour_count)
    return np.asarray(readings * np.exp(profile.noise * residual))


def simulate_gas(rng: np.random.Generator, temperature_c: np.ndarray) -> pd.DataFrame:
    """Return hourly therms. The high school has no setback on closed weekdays; the middle school has a retrofit."""
    is_school_day = np.isin(build_day_types(), ("open", "half", "staff"))[DAY_INDEX]
    is_scheduled = (HOUR_OF_DAY >= 6) & (HOUR_OF_DAY < 16)
    heating_degrees = np.clip(14 - pd.Series(temperature_c).ewm(halflife=4).mean().to_numpy(), 0, None)

    def simulate_boiler(slope: float, hot_water: float, is_heated_day: np.ndarray) -> np.ndarray:
        heating = slope * heating_degrees * np.where(is_heated_day & is_scheduled, 1, 0.3)
        residual = simulate_ar1(rng, len(TIMESTAMPS), 3) + 0.5 * simulate_ar1(rng, len(TIMESTAMPS), 60)
        return np.asarray((heating + hot_water * (0.2 + is_school_day * is_scheduled)) * np.exp(0.08 * residual))

    retrofit_factor = 1 - BOILER_SAVING * mask_period(BOILER_WORKS_END, None)
    readings = {
        "High school gas": simulate_boiler(1.5, 1.6, WALL_TIMES.day_of_week < 5),
        "Middle school gas": simulate_boiler(0.9, 0.9, is_school_day) * retrofit_factor,
    }
    return pd.DataFrame(readings)


def simulate_solar(rng: np.random.Generator, temperature_c: np.ndarray, irradiance: np.ndarray) -> np.ndarray:
    """Return the hourly kWh of a 60 kW array, whose efficiency falls by 0.4% per °C of cell temperature."""
    efficiency = 0.85 * (1 - 0.004 * (temperature_c + irradiance / 35 - 25))
    return np.asarray(60 * irradiance / 1000 * efficiency * rng.lognormal(0, 0.04, len(TIMESTAMPS)))


def simulate_bills(rng: np.random.Generator, temperature_c: np.ndarray, metered_kwh: pd.Series) -> pd.DataFrame:
    """Return monthly bills for the district office, and for the elementary school from its hourly `metered_kwh`."""
    daily_c = pd.Series(temperature_c).groupby(DAY_INDEX).mean().set_axis(DATES)
    daily_usage = {
        ("District office electricity", "kWh"): 210 + 170 * (DATES.day_of_week < 5) + 22 * (daily_c - 18).clip(lower=0),
        ("District office gas", "therm"): 1.5 + 1.9 * (15 - daily_c).clip(lower=0),
        ("Elementary school", "kWh"): metered_kwh.groupby(DAY_INDEX).sum().set_axis(DATES),
    }
    starts = pd.date_range(DATES[0], periods=24, freq=pd.DateOffset(months=1))
    ends = starts + pd.DateOffset(months=1, days=-1)
    tables = []
    for (meter, unit), days in daily_usage.items():
        usage = np.array([days[start:end].sum() for start, end in zip(starts, ends, strict=True)])
        estimated = np.full(len(usage), "no", object)
        if meter == "Elementary school":
            usage[-2] *= 1.2  # more than was metered
        else:
            usage *= rng.lognormal(0, 0.03, len(usage))
        if meter == "District office electricity":
            usage[-1] *= 1.6  # out of line
        if meter == "District office gas":
            estimated[13] = "yes"
            usage[13:15] += np.array([-0.35, 0.35]) * usage[13]  # an underestimate, and its catch-up bill
        usage = usage.round().astype(int)
        cost = usage * np.where(ends < PRICE_CHANGE_DATE, *PRICES[unit])
        columns = {"start": starts, "end": ends, "usage": usage, "unit": unit, "cost": cost.round(2)}
        tables.append(pd.DataFrame({"meter": meter, **columns, "estimated": estimated}))
    return pd.concat(tables)


def mask_period(start: str, end: str | None) -> np.ndarray:
    return np.asarray((pd.Timestamp(start) <= WALL_TIMES) & (pd.Timestamp(end or "2100") > WALL_TIMES))


def inject_faults(readings: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add FAULTS to `readings` in place, and return the ground truth.

    A main meter includes the excess of its sub-meters, but not their metering faults.
    """
    is_school_day = np.isin(build_day_types(), ("open", "half", "staff"))[DAY_INDEX]
    masks = {
        "early start": is_school_day & (HOUR_OF_DAY >= 2) & (HOUR_OF_DAY < 6),
        "late stop": (HOUR_OF_DAY >= 17) & (HOUR_OF_DAY < 23),
    }
    excess = []
    for meter, kind, start, end, size, _ in FAULTS:
        hourly_excess = size * mask_period(start, end) * masks.get(kind, 1) * rng.normal(1, 0.04, len(TIMESTAMPS))
        readings[meter] += hourly_excess
        excess.append(round(hourly_excess.sum(), 1))
    readings["High school"] += readings[list(SUB_METERS)].sum(axis=1)

    for meter, kind, start, end, _, _ in FAULTS:
        rows = readings.index[mask_period(start, end)]
        if kind == "meter frozen":
            readings.loc[rows, meter] = readings[meter][rows[0]]
        elif kind == "no data":
            readings.loc[rows, meter] = np.nan
        elif kind == "zero then catch-up":
            readings.loc[rows, meter] = [0] * (len(rows) - 1) + [readings[meter][rows].sum()]

    labels = pd.DataFrame(FAULTS, columns=["meter", "kind", "start", "end", "size", "story"]).assign(excess=excess)
    snow_day = {"kind": "looks closed", "start": f"{UNLISTED_SNOW_DAY} 05:00", "end": f"{UNLISTED_SNOW_DAY} 18:00"}
    closures = pd.DataFrame(
        {"meter": [*PROFILES, "Middle school gas"], **snow_day, "story": "A snow day that the calendar does not list"}
    )
    labels = pd.concat([labels, closures]).sort_values("start", kind="stable")
    for column in ("start", "end"):
        labels[column] = pd.to_datetime(labels[column]).dt.tz_localize(TIMESTAMPS.tz)
    return labels[["meter", "kind", "start", "end", "excess", "story"]]


def drop_readings(readings: pd.DataFrame, rng: np.random.Generator) -> None:
    """Set random gaps of one or two hours in each column of `readings` to NaN, and one gap of four days."""
    for column in range(readings.shape[1]):
        for start in rng.integers(24, len(readings) - 240, 9):
            readings.iloc[start : start + rng.integers(1, 3), column] = np.nan
    readings.loc[mask_period("2025-07-14 11:00", "2025-07-18 09:00"), "Bus depot"] = np.nan


def render_calendar() -> str:
    events = [
        [
            f"DTSTART;VALUE=DATE:{first:%Y%m%d}",
            f"DTEND;VALUE=DATE:{last + pd.Timedelta(days=1):%Y%m%d}",
            f"SUMMARY:{title}",
        ]
        for title, (_, dates) in CALENDAR_EVENTS.items()
        for first, last in parse_date_ranges(dates)
    ]
    weekly = "RRULE:FREQ=WEEKLY;COUNT=12"
    events.append(["DTSTART:20261201T230000Z", "DTEND:20261202T010000Z", weekly, "SUMMARY:Varsity Basketball"])
    events.append(["DTSTART;VALUE=DATE:20261016", "STATUS:CANCELLED", "SUMMARY:Early Release"])
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Meterwatch//Demo//EN", "X-WR-CALNAME:Simulated district"]
    for index, event in enumerate(sorted(events)):
        lines += ["BEGIN:VEVENT", f"UID:{index}@district.example", "DTSTAMP:20261218T120000Z", *event, "END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])


def write_files(output_directory: Path) -> None:
    rng = np.random.default_rng(SEED)
    temperature_c, irradiance = simulate_weather(rng)
    readings = pd.DataFrame(
        {name: simulate_readings(rng, profile, temperature_c, irradiance) for name, profile in PROFILES.items()}
    )
    labels = inject_faults(readings, rng)
    metered_kwh = readings["Elementary school"].copy()
    drop_readings(readings, rng)
    gas, solar = simulate_gas(rng, temperature_c), simulate_solar(rng, temperature_c, irradiance)
    daily_gas = gas.pop("Middle school gas").groupby(DAY_INDEX).sum().set_axis(DATES.rename("Date"))

    # Naive local timestamps, as in utility exports: DST skips an hour each spring and repeats one each autumn.
    timestamps = pd.Index(WALL_TIMES.strftime("%Y-%m-%d %H:%M"), name="Time")
    readings = readings.set_axis(timestamps)
    weather = {
        "Outdoor temperature (°F)": (temperature_c * 1.8 + 32).round(1),
        "Sunshine (W/m²)": irradiance.astype(int),
    }
    tables = {
        "water.csv": readings.pop("Middle school water").round(3).rename("Middle school water (m3)").reset_index(),
        "electricity.csv": readings.round(2).add_suffix(" (kWh)").reset_index(),
        "gas.csv": gas.set_axis(timestamps).round(2).add_suffix(" (therm)").reset_index(),
        "daily-gas.csv": daily_gas.round(1).rename("Middle school gas (therm)").reset_index(),
        "solar.csv": pd.DataFrame({"Middle school solar (kWh)": solar.round(1)}, timestamps).reset_index(),
        "bills.csv": simulate_bills(rng, temperature_c, metered_kwh),
        "weather.csv": pd.DataFrame(weather, timestamps).reset_index(),
        "faults.csv": labels,
    }
    for name, table in tables.items():
        table.to_csv(output_directory / name, index=False, lineterminator="\n")
    (output_directory / "school-calendar.ics").write_bytes(render_calendar().encode())


if __name__ == "__main__":
    write_files(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
