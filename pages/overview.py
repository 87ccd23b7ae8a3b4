"""The Overview page: the incidents that need attention. It reads stored results, and loads no readings."""

import pandas as pd
import streamlit as st

from core.analytics.overview import (
    HEATMAP_DAYS,
    compute_daily_deviations,
    find_stale_meters,
    get_read_until,
    list_pending_steps,
    triage_incidents,
)
from core.domain.time import DAY
from core.formatting import format_count, format_date
from core.models.profile import MAX_PROFILE_DAYS
from core.reporting.charts.overview import plot_deviation_heatmap
from core.reporting.key_figures import build_site_figures
from core.service.temperature import has_temperature
from pages import session
from pages.components import context
from pages.components.bill_flags import show_bills_overview, show_recent_flags
from pages.components.charts import show_chart
from pages.components.links import show_page_link
from pages.components.missing_secrets import show_missing_secrets
from pages.components.run_status import show_run_summary
from pages.components.source_status import show_source_statuses
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.summaries import paginate, show_incident_cards, show_key_figures
from pages.components.text import escape_markdown

# step: (page, label, icon, tooltip, query)
SETUP_LINKS = {
    "calendar": ("calendar", "Add the calendar", "event", "Or holidays raise alerts.", {"tab": "School calendar"}),
    "weather": ("calendar", "Add the weather", "thermostat", "Or cold spells look like waste.", {"tab": "Weather"}),
    "sub-meters": ("settings", "Mark sub-meters", "account_tree", "Or waste counts twice.", {"section": "Meters"}),
    "digest": ("settings", "Get the digest", "mail", "A message when there is news.", {"section": "Alerts"}),
}
PROVISIONAL_CAPTION = (
    "Learning what is normal takes nine weeks of readings: add older ones if you have them. Until then, alerts cover "
    "nights and closed days, your kW limit, leaks and meter faults."
)

show_run_summary()
if not (service := context.get_service()).list_meters():
    show_source_statuses(service)
    if service.list_meter_names():
        show_bills_overview(service)
        st.stop()
service = context.get_evaluated_service()
ledger = service.load_ledger()
config, meters = ledger.config, ledger.meters
now, read_until = pd.Timestamp.now(service.timezone), get_read_until(meters)
triage = triage_incidents(ledger, read_until, now.date())
skipped_meters = evaluation.skipped_meters if (evaluation := service.get_last_evaluation()) else {}
provisional_meters = [
    name
    for name, meter in meters.items()
    if name not in skipped_meters and meter.read_until - meter.first_reading <= MAX_PROFILE_DAYS * DAY
]
totals = service.load_daily_totals(2 * 31)  # the waste is that of two months


def show_data_age() -> None:
    age = now - read_until
    ago = f", {format_count(age.days, 'day')} ago" if age.days > 0 and context.is_stored() else ""
    message = f"Readings run to {format_date(read_until, short=True)} at {read_until:%H:%M}{ago}."
    if context.is_stored() and age > pd.Timedelta(days=config.stale_after_days):
        advice = "Add newer ones on the Data page, or check the sources in Settings and the inbox."
        st.warning(f"{message} {advice if context.can_edit() else ''}", icon=":material/history:")
    else:
        st.caption(message)


def show_pending_steps() -> None:
    can_set_up = context.is_stored() and context.can_edit()
    steps = list_pending_steps(config, meters, has_temperature(service)) if can_set_up else []
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if context.can_edit() and not context.is_anonymized() and not context.get_workspace().list_site_names():
            st.caption("To monitor your own buildings:", width="content")
            show_page_link("data", "Add a file", "upload_file")
            show_page_link("settings", "Add a source", "cloud_download", section="Sources")
        if steps:
            st.caption("Still to set up:", width="content")
        for step in steps:
            page, label, icon, tooltip, query = SETUP_LINKS[step]
            show_page_link(page, label, icon, tooltip, **query)


def show_incidents() -> None:
    st.header("Needs a look", anchor=False)
    if triage.groups:
        show_incident_cards(triage.groups, config, page_size=10)
    elif len(skipped_meters) + len(provisional_meters) < len(meters):
        st.success("Nothing needs a look today.", icon=":material/check_circle:")
    elif provisional_meters:
        st.info("No provisional alert so far. Other faults cannot be seen yet.", icon=":material/hourglass:")
    else:
        st.info("No meter can be judged yet. Add older readings on the Data page.", icon=":material/hourglass:")
    hidden_counts = {
        "older with no verdict": triage.older_count,
        "explained, and not waste": triage.explained_count,
        "snoozed": triage.snoozed_count,
        "muted or too small": triage.muted_count,
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        if hidden := [f"{count:,} {reason}" for reason, count in hidden_counts.items() if count]:
            st.caption(f"Not shown: {'; '.join(hidden)}.")
        if any(group.uses_default_prices for group in triage.groups):
            tooltip = "These costs use round prices, not those on your bill."
            show_page_link("settings", "Set your prices", "sell", tooltip, section="Prices")
        show_page_link("incidents", "All incidents", "list")


def show_unmonitored_meters(title: str, reasons: dict[str, str], caption: str | None = None) -> None:
    if not reasons:
        return
    with st.card(title, caption=caption):
        rows = st.container(gap="xsmall")
        for meter in paginate(list(reasons), 5, title.lower()):
            with rows.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                show_page_link("meter", escape_markdown(config.get_display_name(meter)), "speed", meter=meter)
                st.caption(escape_markdown(reasons[meter]))


def show_heatmap() -> None:
    if totals.empty or (deviations := compute_daily_deviations(totals, ledger.records, meters.values())).empty:
        return
    caption = "Use against normal, the most unusual meter first. Click a day to see its readings."
    with st.card(f"The last {HEATMAP_DAYS // 7} weeks", caption=caption):
        container, names = st.container(), paginate(deviations.index.tolist(), 20, "meters")
        figure = plot_deviation_heatmap(deviations.loc[names], [config.get_display_name(name) for name in names])
        with container:
            chart = show_chart(figure, "Each meter's days against normal", on_select="rerun", selection_mode="points")
    for point in chart.selection.points:
        session.METER.set(names[point["y"]])  # switch_page cannot set a query parameter that is bound to a widget
        st.switch_page("pages/meter.py", query_params={"day": point["x"][:10]})


stale_reasons = {
    meter.name: f"No reading since {format_date(meter.read_until, short=True)}."
    for meter in find_stale_meters(meters, config.stale_after_days)
}
provisional_reasons = {
    name: f"Readings since {format_date(meters[name].first_reading, short=True)}." for name in provisional_meters
}
show_data_age()
show_source_statuses(service)
show_missing_secrets(service)
show_sub_meter_prompt()
show_pending_steps()
show_key_figures(build_site_figures(triage, ledger, totals[~totals["meter"].isin(provisional_meters)]))
show_incidents()
show_recent_flags(service)
show_unmonitored_meters("Gone quiet", stale_reasons)
show_unmonitored_meters("Provisional alerts only", provisional_reasons, PROVISIONAL_CAPTION)
show_unmonitored_meters("Not judged yet", dict(skipped_meters))
show_heatmap()
