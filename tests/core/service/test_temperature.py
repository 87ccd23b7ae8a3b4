from dataclasses import replace

from core.service.temperature import has_temperature
from core.service.workspace import Workspace
from tests.support.storage import TIMEZONE, import_meters, simulate_building


def test_temperatures_of_a_meter_count_without_site_weather(tmp_path):
    service, meter = Workspace(tmp_path).create_site("Town", TIMEZONE), simulate_building(weeks=3)
    assert not has_temperature(service)
    import_meters(service, meter)
    assert not has_temperature(service)
    import_meters(service, replace(meter, temperature_c=meter.readings / 4))
    assert has_temperature(service)
