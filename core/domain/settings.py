"""The hyperparameters of a model."""

from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any, Literal, get_args

from ..errors import require, require_choice, require_number, require_type
from .regressors import get_regressor_spec

Preset = Literal["recommended", "classic"]

# name: (label, help). Columns are always built in this order, regardless of the order of selection.
FEATURES = {
    "time_of_day": ("Time of day", "The local clock time: the daily rhythm."),
    "day_of_week": ("Day of week", "Monday to Sunday: the weekly rhythm."),
    "day_of_year": ("Day of year", "The season: how far the date is from midwinter."),
    "month": ("Month", "A coarser view of the season."),
    "closed_day": ("Closed day", "Weekends, holidays and other days on which the building is closed."),
    "half_day": ("Half day", "Days that end early."),
    "occupied_hours": ("Occupied hours", "Whether the reading falls in the opening hours of an open day."),
    "temperature": ("Temperature", "Outdoor temperature now and over the last two days, and sunshine if known."),
    "other_meters": ("Other meters", "How unusual the site's other meters are at the same time."),
    "past_readings": ("Past readings", "This meter's own readings in the input window."),
    "window_mean": ("Window mean", "The mean reading in the input window."),
    "window_median": ("Window median", "The middle reading in the input window."),
    "window_std": ("Window standard deviation", "How much the readings in the input window vary."),
    "window_min": ("Window minimum", "The lowest reading in the input window: the baseload."),
    "window_max": ("Window maximum", "The highest reading in the input window: the peak."),
}
WINDOW_STATISTICS = ("window_mean", "window_median", "window_std", "window_min", "window_max")
WINDOW_FEATURES = ("past_readings", *WINDOW_STATISTICS)
OUTPUT_HOURS = (1, 2, 3, 4, 6, 8, 12, 24, 48, 72, 96, 120, 144, 168)
RESOLUTIONS_MINUTES = (15, 30, 60, 120, 180, 240, 360, 720, 1440)


@dataclass(frozen=True)
class Windows:
    """The output window is predicted at once, from an input window that ends `gap_hours` before it starts.

    An output window divides a day or is a whole number of days. Daily ones start at local midnight.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    input_hours: int = 28 * 24
    gap_hours: int = 24
    output_hours: int = 24

    def __post_init__(self) -> None:
        require_number("input_hours", self.input_hours, 0, 84 * 24, integer=True)
        require_number("gap_hours", self.gap_hours, 0, 28 * 24, integer=True)
        require_choice("output_hours", self.output_hours, OUTPUT_HOURS)


@dataclass(frozen=True)
class Forest:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    trees: int = 16
    max_depth: int | None = None
    min_leaf_rows: int = 6
    features_per_split: float = 0.8
    """The fraction of the columns that each split samples."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_number("trees", self.trees, 1, 1000, integer=True)
        if self.max_depth is not None:
            require_number("max_depth", self.max_depth, 1, integer=True)
        require_number("min_leaf_rows", self.min_leaf_rows, 1, integer=True)
        require_number("features_per_split", self.features_per_split, 0, 1)
        require(self.features_per_split > 0, "features_per_split", "above 0", self.features_per_split)
        require_number("seed", self.seed, 0, 2**31 - 1, integer=True)


@dataclass(frozen=True)
class Descent:
    """Batch gradient descent. The default `learning_rate` is 0.1, or less where that would diverge."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    learning_rate: float | None = None
    iterations: int = 75

    def __post_init__(self) -> None:
        if self.learning_rate is not None:
            require_number("learning_rate", self.learning_rate)
            require(self.learning_rate > 0, "learning_rate", "above 0", self.learning_rate)
        require_number("iterations", self.iterations, 1, 100_000, integer=True)


@dataclass(frozen=True)
class Settings:
    """The defaults are the Recommended preset; `Settings.of("classic")` returns the other."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    preset: Preset = "recommended"
    model: str = "forest"
    """A key of `REGRESSORS`."""
    features: frozenset[str] = frozenset(FEATURES) - {"month", "occupied_hours", *WINDOW_STATISTICS}
    past_resolution_minutes: int = 60
    """Past readings are averaged to this resolution, or to the meter's interval if that is longer."""
    windows: Windows = field(default_factory=Windows)
    forest: Forest = field(default_factory=Forest)
    descent: Descent = field(default_factory=Descent)
    learn_from: date | None = None
    learn_until: date | None = None
    """The last local date of the training period. By default, three quarters of the way through the readings."""

    def __post_init__(self) -> None:
        require_choice("preset", self.preset, get_args(Preset))
        get_regressor_spec(self.model)
        is_collection = isinstance(self.features, frozenset | set | list | tuple)
        require(is_collection and self.features, "features", "a non-empty set of feature names", self.features)
        for feature in self.features:
            require_choice("features", feature, FEATURES)
        object.__setattr__(self, "features", frozenset(self.features))
        require_choice("past_resolution_minutes", self.past_resolution_minutes, RESOLUTIONS_MINUTES)
        for parameter, expected_type in {"windows": Windows, "forest": Forest, "descent": Descent}.items():
            require_type(parameter, getattr(self, parameter), expected_type)
        for parameter, day in {"learn_from": self.learn_from, "learn_until": self.learn_until}.items():
            # A datetime is an instance of date, but cannot be compared with one.
            require(day is None or type(day) is date, parameter, "a datetime.date", day)
        if self.learn_from and self.learn_until:
            is_ordered = self.learn_from <= self.learn_until
            require(is_ordered, "learn_from", f"on or before {self.learn_until}", self.learn_from)

    @staticmethod
    def of(preset: str, **changes: Any) -> "Settings":
        """Return the settings of `preset`, in any letter case, with `changes` applied."""
        require_choice("preset", str(preset).lower(), get_args(Preset))
        for name in changes:
            require_choice("changes", name, [each.name for each in fields(Settings)])
        return replace(_CLASSIC if preset.lower() == "classic" else Settings(), **changes)


_CLASSIC = Settings(
    "classic",
    features=frozenset(FEATURES) - {"occupied_hours", "temperature", "other_meters"},
    forest=Forest(trees=40, min_leaf_rows=1, features_per_split=1.0),
)
