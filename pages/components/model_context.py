"""The current site's readings and predictions, and the settings that a browser tab is trying on the Model page."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from core.domain.settings import Settings
from core.domain.site import Site
from core.errors import MeterwatchError
from core.evaluation.experiment import Experiment
from core.evaluation.overrides import ModelOverrides
from core.features.training_period import describe_history_shortfall
from core.models.prediction import Prediction
from core.reporting.context import ReportContext
from pages import session
from pages.components import context
from pages.components.cache import TRAINING_LABEL, show_progress


@dataclass
class _ExperimentState:
    experiment: Experiment = field(default_factory=Experiment)


def get_experiment() -> Experiment:
    return session.get_site_state(_ExperimentState).experiment


def set_experiment(experiment: Experiment) -> None:
    session.get_site_state(_ExperimentState).experiment = experiment


def get_overrides() -> ModelOverrides:
    """Return the settings and holidays that the Model page uses in place of the site's."""
    return get_experiment().overrides


def set_overrides(overrides: ModelOverrides) -> None:
    set_experiment(replace(get_experiment(), overrides=overrides))


def override_settings(settings: Settings) -> None:
    is_saved = settings == context.get_service().load_settings(context.get_meter_name())
    set_overrides(replace(get_overrides(), settings=None if is_saved else settings))


def save_overrides() -> None:
    """Save the overrides to the site, so that monitoring uses them."""
    service, overrides, config = context.get_service(), get_overrides(), context.get_config()
    edited = overrides.calendar.apply_to(service.load_site().with_config(config))
    service.save_config(edited.config, based_on=config)
    if overrides.settings:
        service.save_settings(overrides.settings, context.get_meter_name())
    set_overrides(ModelOverrides())


def _get_active_overrides() -> ModelOverrides:
    return get_overrides() if session.get_state(session.NavigationState).is_exploring else ModelOverrides()


def get_saved_site() -> Site:
    """Return the current site with all its readings. A page about a whole estate uses `context.get_service` instead."""
    return context.get_service().load_site()


def get_site() -> Site:
    """Return `get_saved_site()`, with the calendar overrides on an Explore page."""
    return _get_active_overrides().calendar.apply_to(get_saved_site())


def get_settings(meter: str | None = None) -> Settings:
    return _get_active_overrides().settings or context.get_service().load_settings(meter or session.METER.get())


def get_predictions(meters: Collection[str] | None = None, site: Site | None = None) -> dict[str, Prediction]:
    """Return the predictions of `meters` (default: all) of `site` (default: `get_site()`)."""
    settings, site = _get_active_overrides().settings, site or get_site()
    with show_progress(TRAINING_LABEL) as progress:
        return context.get_service().predict_meters(meters, settings, site=site, progress=progress)


def get_prediction(meter: str) -> Prediction:
    """Return the prediction of `meter`. A profile is refused on an Explore page, since it has no model to explore."""
    prediction = get_predictions([meter])[meter]
    if prediction.is_profile and session.get_state(session.NavigationState).is_exploring:
        shortfall = describe_history_shortfall(get_site(), get_settings(meter), meter)
        raise MeterwatchError(shortfall or f"{meter} has no reading after its training period yet.")
    return prediction


def get_peer_predictions(meter: str) -> dict[str, Prediction]:
    """Return the predictions of `meter` and its peers, which a refit of that meter needs."""
    with show_progress(TRAINING_LABEL) as progress:
        return context.get_service().predict_peer_group(meter, get_settings(meter), site=get_site(), progress=progress)


def get_report_context() -> ReportContext:
    return ReportContext(context.get_evaluated_service(), get_prediction)
