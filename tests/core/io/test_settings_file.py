import json
from datetime import date
from pathlib import Path

import pytest

from core.domain.calendar import DayRange, WeeklyHours
from core.domain.settings import Settings, Windows
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.errors import MeterwatchError
from core.io.settings_file import format_settings_file, read_settings_file

VERSION_1 = Path(__file__).with_name("settings-version-1.json")


def select_keys(value, template):
    """Return `value` without the keys that `template` lacks, at any depth."""
    if isinstance(template, dict):
        return {key: select_keys(value[key], template[key]) for key in template}
    if isinstance(template, list):
        return [select_keys(*pair) for pair in zip(value, template, strict=True)]
    return value


def test_a_version_1_file_is_read_whole_and_written_back_with_the_same_values():
    config = read_settings_file(VERSION_1)
    windows = Windows(168, 0, 24)
    assert config.settings == Settings.of("classic", model="linear", windows=windows, learn_until=date(2024, 5, 26))
    assert config.calendar.ranges == (DayRange(date(2024, 2, 19), date(2024, 2, 23)),)
    assert config.calendar.opening_hours == WeeklyHours((0, 1, 2, 3), 8, 15.5)
    assert config.prices == Prices("£", {"gas m3": Tariff(0.5, 2, (TimeOfUse(22, 6, 0.25),))})
    expected = json.loads(VERSION_1.read_bytes())
    assert select_keys(json.loads(format_settings_file(config)), expected) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b", "not a settings file"), ('{"setings": {}}', "setings"), ('{"settings": {"model": "x"}}', "model must be")],
)
def test_an_invalid_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "settings.json").write_text(content)
    with pytest.raises(MeterwatchError, match=message):
        read_settings_file(tmp_path / "settings.json")
