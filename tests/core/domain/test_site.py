from datetime import date

from core.domain.calendar import Calendar, ExpectedEvent
from core.domain.site import Feedback
from tests.support.buildings import make_site, simulate_building

THURSDAY, SUNDAY = date(2024, 6, 13), date(2024, 6, 16)


def list_day_types(calendar):
    return calendar.get_days(THURSDAY, SUNDAY)["day_type"].tolist()


def test_expected_events_overlay_the_calendar_without_changing_the_config():
    closure = ExpectedEvent(THURSDAY, THURSDAY, is_closure=True, is_site_wide=True)
    tournament = ExpectedEvent(date(2024, 6, 14), date(2024, 6, 15), is_closure=False)
    feedback = {"Gym": Feedback(expected_events=(closure, tournament))}
    site = make_site(simulate_building("Gym"), simulate_building("Hall"), feedback=feedback)
    assert list_day_types(site.get_calendar("Gym")) == ["closed", "open", "staff", "closed"]
    assert list_day_types(site.get_calendar()) == ["closed", "open", "closed", "closed"]
    assert site.get_calendar("Hall") == site.config.calendar == Calendar()
