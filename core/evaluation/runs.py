"""Runs: the named configurations that a comparison evaluates."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count

from ..domain.calendar import Calendar
from ..domain.regressors import get_regressor_spec
from ..domain.settings import FEATURES, Settings
from ..errors import MeterwatchError
from ..formatting import format_count, format_hours
from .overrides import CalendarOverrides
from .study import AnySettings

MAX_RUN_COUNT = 20
_MAX_CHANGES_IN_NAME = 3


@dataclass(frozen=True)
class Run:
    """Runs with equal `settings` and `calendar` are equal, and share cached results."""

    name: str = field(compare=False)
    settings: AnySettings
    calendar: Calendar | None = None
    """Replaces the meter's configured calendar."""
    overrides: CalendarOverrides = field(default=CalendarOverrides(), compare=False)
    """The unsaved part of `calendar`, so that it can be restored when the run is selected."""

    selected_settings: AnySettings | None = field(default=None, compare=False)
    """The settings to use when the run is selected, if a sweep evaluates it with fewer features."""

    @property
    def parameters(self) -> dict[str, str]:
        """The settings that affect a comparison, except the holidays, flattened and formatted."""
        unused_groups = {"forest", "descent"} - {get_regressor_spec(self.settings.model).parameter_group}
        flattened: dict[str, object] = {}
        for name, value in asdict(self.settings).items():
            if name not in {"learn_until", "closed", *unused_groups}:
                flattened |= value if isinstance(value, dict) else {name: value}
        return {name.replace("_", " "): _format_value(value) for name, value in flattened.items()}

    def list_changes(self, reference: "Run") -> list[str]:
        reference_parameters, features = reference.parameters, self.settings.features
        changes = [
            f"{name}: {value}"
            for name, value in self.parameters.items()
            if name != "features" and reference_parameters.get(name, value) != value
        ]
        changes += [f"with {name}" for name in sorted(features - reference.settings.features)]
        changes += [f"without {name}" for name in sorted(reference.settings.features - features)]
        return changes + ["other holidays"] * (self._holidays != reference._holidays)

    def describe_change(self, reference: "Run") -> str:
        """Return the only change from `reference` as the subject of a sentence, or else the run's name in quotes."""
        settings, original = self.settings, reference.settings
        if len(self.list_changes(reference)) == 1:
            for feature in settings.features ^ original.features:
                label = FEATURES[feature][0].lower() if isinstance(settings, Settings) else feature
                return f"{'Adding' if feature in settings.features else 'Leaving out'} {label}"
            for window in ("input", "gap", "output"):
                if (hours := getattr(settings.windows, f"{window}_hours")) != getattr(
                    original.windows, f"{window}_hours"
                ):
                    return _describe_window(window, hours)
            if settings.model != original.model:
                return get_regressor_spec(settings.model).label
            if settings.forest.trees != original.forest.trees:
                return f"Using {format_count(settings.forest.trees, 'tree')}"
        return f'"{self.name}"'

    @property
    def _holidays(self) -> object:
        return getattr(self.settings, "closed", (self.calendar, self.overrides))


def append_run(runs: Sequence[Run], new_run: Run) -> list[Run]:
    """Return `runs` and `new_run`, with a unique name that defaults to its changes from the first run."""
    if len(runs) >= MAX_RUN_COUNT:
        raise MeterwatchError(f"{MAX_RUN_COUNT} runs are pinned, which is the limit. Remove one.")
    changes = new_run.list_changes(runs[0]) if runs else []
    summary = ", ".join(changes[:_MAX_CHANGES_IN_NAME]) + " and more" * (len(changes) > _MAX_CHANGES_IN_NAME)
    name = " ".join(new_run.name.split()) or summary[:1].upper() + summary[1:] or f"Run {len(runs) + 1}"
    candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
    used_names = {run.name for run in runs}
    return [*runs, replace(new_run, name=next(each for each in candidates if each not in used_names))]


def _describe_window(window: str, hours: int) -> str:
    noun = "gap" if window == "gap" else f"{window} window"
    if not hours:
        return f"Having no {noun}"
    lengths = {1: "An hour's", 24: "A day's", 168: "A week's"}
    return (
        f"{lengths[hours]} {noun}"
        if hours in lengths
        else f"{'A' if window == 'gap' else 'An'} {noun} of {format_hours(hours)}"
    )


def _format_value(value: object) -> str:
    return (" ".join(sorted(value)) or "none") if isinstance(value, frozenset) else str(value).replace("None", "none")
