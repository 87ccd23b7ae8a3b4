"""Whether a site has an outdoor temperature, without loading its history."""

from ..domain.time import DAY
from ..storage.meters import read_meter, read_meter_summaries
from ..storage.sites import read_weather
from .site_service import SiteService


def has_temperature(service: SiteService) -> bool:
    """Return whether the site has weather, or else its first meter has temperatures of its own."""
    with service.begin_read() as transaction:
        if read_weather(transaction) is not None:
            return True
        first = next(iter(read_meter_summaries(transaction).values()), None)
        meter = read_meter(transaction, first.name, first.read_until - 7 * DAY, None) if first else None
    return meter is not None and meter.temperature_c is not None
