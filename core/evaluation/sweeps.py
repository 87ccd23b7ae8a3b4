"""Lists of runs that vary one setting. The first run of each list is the reference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..domain.regressors import get_regressor_spec
from ..domain.settings import Settings
from ..formatting import format_hours
from .runs import Run
from .study import Study

WINDOW_HOURS = {"input": (0, 24, 168, 336, 672, 1344), "gap": (0, 24, 72, 168, 336), "output": (1, 6, 24, 72, 168)}
TREE_COUNTS = (4, 8, 16, 32, 64)


def sweep_features(study: Study) -> list[Run]:
    ablations = [Run(f"Without {name}", settings) for name, settings in study.list_ablations().items()]
    return [Run("All features", study.settings), *ablations]


def sweep_window(window: str, study: Study) -> list[Run]:
    """Vary the length of `window`, a key of `WINDOW_HOURS`."""
    settings, runs = study.settings, []
    for hours in dict.fromkeys([getattr(settings.windows, f"{window}_hours"), *WINDOW_HOURS[window]]):
        selected = evaluated = replace(settings, windows=replace(settings.windows, **{f"{window}_hours": hours}))
        if window == "gap" and isinstance(settings, Settings):
            evaluated = replace(selected, features=settings.features - {"other_meters"})
        name = f"{window.capitalize()} of {format_hours(hours)}" if hours else f"No {window}"
        runs.append(Run(name, evaluated, selected_settings=selected))
    return runs


def sweep_trees(study: Study) -> list[Run]:
    settings = study.settings
    counts = dict.fromkeys([settings.forest.trees, *TREE_COUNTS])
    return [Run(f"{trees} trees", replace(settings, forest=replace(settings.forest, trees=trees))) for trees in counts]


@dataclass(frozen=True)
class Sweep:
    make_runs: Callable[[Study], list[Run]]
    description: str
    window: str | None = None
    """The window that it varies."""

    def get_disabled_reason(self, study: Study) -> str | None:
        """Return why the sweep has no effect on `study`, or None."""
        regressor = get_regressor_spec(study.settings.model)
        if self.make_runs is sweep_trees and regressor.parameter_group != "forest":
            return f"{regressor.label} has no setting for trees."
        return study.inactive_choices.get(f"{self.window}_hours")


SWEEPS = {
    "Leave out each feature": Sweep(
        sweep_features,
        "A feature matters if the run without it is worse. Features that say the same thing cover for each other.",
    ),
    "Input window": Sweep(partial(sweep_window, "input"), "How much recent history the model sees.", "input"),
    "Gap": Sweep(
        partial(sweep_window, "gap"),
        "How old the newest reading is that the model sees. Other meters are left out: they would hide what it costs.",
        "gap",
    ),
    "Output window": Sweep(partial(sweep_window, "output"), "How much is predicted at once.", "output"),
    "Number of trees": Sweep(sweep_trees, "Whether more trees are worth their time."),
}
