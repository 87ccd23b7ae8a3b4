"""The contrast of the theme's colours, as WCAG 2 defines it."""

import tomllib

import numpy as np
import pytest

from pages.components.styles import PRIMARY_FILL
from tests.support.browser import ROOT

THEME = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text("utf-8"))["theme"]


def compute_contrast(*colours):
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    luminances = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    return luminances.max() / luminances.min()


@pytest.mark.parametrize("background", ["light", "dark"])
def test_observed_line_of_either_theme_is_visible_on_each_background(background):
    for theme in ("light", "dark"):
        assert compute_contrast(THEME[theme]["chartCategoricalColors"][0], THEME[background]["backgroundColor"]) >= 3


def test_text_of_primary_buttons_and_tabs_is_legible():
    assert compute_contrast(PRIMARY_FILL, "#FFFFFF") >= 4.5
    for theme in ("light", "dark"):
        assert compute_contrast(THEME[theme]["primaryColor"], THEME[theme]["backgroundColor"]) >= 4.5
