"""The health of the daily run, as sentences and as Prometheus metrics."""

from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

from ..formatting import format_count, format_timestamp
from ..service.health import HealthState, RunHealth

_TRIGGER_LABELS = {"command": "from the command line", "schedule": "on schedule", "button": "with Run now"}


def describe_state(health: RunHealth) -> str:
    """Return a sentence that names no site, so that every user may see it."""
    last_run = health.status.last_run
    return {
        "ok": "The daily run is working." if last_run else "The first daily run has not finished yet.",
        "problems": f"The last daily run had {format_count(last_run.problem_count if last_run else 0, 'problem')}.",
        "failed": "The last daily run failed.",
        "overdue": "The daily run is overdue.",
        "stalled": "The daily run started long ago, and has not finished.",
        "never_run": "There has been no daily run, and none is scheduled.",
    }[health.state]


def describe_runs(health: RunHealth, timezone: str | None = None) -> dict[str, str]:
    """Return the times of the runs by label, in `timezone`, else that of the schedule, else the machine's."""
    zone_name = timezone or (health.schedule.timezone if health.schedule else None)

    def format_time(timestamp: datetime) -> str:
        local = timestamp.astimezone(ZoneInfo(zone_name) if zone_name else None)
        return f"{format_timestamp(local, weekday=True, year=local.year != health.checked_at.year)} {local:%Z}"

    descriptions = {"Last run": "none"}
    if run := health.status.last_run:
        descriptions["Last run"] = f"{format_time(run.started_at)}, {_TRIGGER_LABELS[run.trigger]}"
    if run := health.status.current_run:
        descriptions["Running since"] = format_time(run.started_at)
    if not health.due_at:
        return descriptions | {"Next run": "not scheduled here"}
    return descriptions | {"Next run": "due since " * (health.due_at <= health.checked_at) + format_time(health.due_at)}


def list_error_messages(health: RunHealth) -> list[str]:
    """Return the failure and the problems of the last run. They name sites, meters and files."""
    if not (run := health.status.last_run):
        return []
    messages = [f"{run.step}: {run.failure}"] * bool(run.failure) + list(run.problems)
    omitted_count = run.problem_count - len(run.problems)
    return messages + [f"The run's output has {omitted_count:,} more."] * bool(omitted_count)


def format_prometheus_metrics(health: RunHealth) -> str:
    """Return Prometheus' text exposition format. A metric that has no value is omitted."""
    from prometheus_client import CollectorRegistry, Enum, Gauge, generate_latest

    registry, run = CollectorRegistry(), health.status.last_run
    state = Enum("meterwatch_run_state", "The state of the daily run.", states=get_args(HealthState), registry=registry)
    state.state(health.state)
    gauges: dict[str, tuple[str, float]] = {
        "run_in_progress": ("Whether a run is in progress.", bool(health.status.current_run))
    }
    if health.due_at:
        gauges["next_run_timestamp_seconds"] = "When the next scheduled run is due.", health.due_at.timestamp()
    if run:
        gauges |= {
            "last_run_timestamp_seconds": ("When the last run started.", run.started_at.timestamp()),
            "last_run_duration_seconds": ("How long it took.", (run.updated_at - run.started_at).total_seconds()),
            "last_run_problems": ("The number of its errors that did not stop it.", run.problem_count),
        }
    for name, (documentation, value) in gauges.items():
        Gauge(f"meterwatch_{name}", documentation, registry=registry).set(value)
    return generate_latest(registry).decode()
