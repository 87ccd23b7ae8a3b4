"""The kinds of incident, and their explanations, in a caretaker's words."""

from enum import StrEnum


class Kind(StrEnum):
    LEFT_ON = "left on out of hours"
    BASELOAD_RISE = "baseload rise"
    EARLY_START = "early start"
    LATE_STOP = "late stop"
    SPIKE = "spike"
    HIGHER = "higher than normal"
    LOWER = "lower than normal"
    LOOKS_CLOSED = "looks closed"
    FROZEN = "meter frozen"
    NO_DATA = "no data"
    CATCH_UP = "zero then catch-up"
    LOST_OUTPUT = "lost output"
    LEAK = "leak"
    OVER_LIMIT = "over limit"
    IMPLAUSIBLE = "implausible reading"


class Explanation(StrEnum):
    """A cause of abnormal use that is not waste."""

    HEAT_WAVE = "heat wave"
    COLD_SNAP = "cold snap"
    HEATING_SEASON_START = "start of the heating season"
    HEATING_SEASON_END = "end of the heating season"
    RETURN_FROM_SHUTDOWN = "return from a shutdown"
    REBOUND = "rebound after a fault"
    SEASONAL_CHANGE = "seasonal change"
    CORRECTED_READINGS = "corrected readings"


METER_FAULTS = frozenset({Kind.FROZEN, Kind.NO_DATA, Kind.CATCH_UP, Kind.IMPLAUSIBLE})
HEADLINES = {
    Kind.LEFT_ON: "left on out of hours",
    Kind.BASELOAD_RISE: "using more around the clock",
    Kind.EARLY_START: "starting early",
    Kind.LATE_STOP: "running late",
    Kind.SPIKE: "a short spike",
    Kind.HIGHER: "using more than normal",
    Kind.LOWER: "using less than normal",
    Kind.LOOKS_CLOSED: "looks closed on an open day",
    Kind.LOST_OUTPUT: "generating less than it should",
    Kind.LEAK: "water never stops flowing, which suggests a leak",
    Kind.OVER_LIMIT: "demand went over your limit",
    Kind.IMPLAUSIBLE: "the meter gave an impossible reading",
    Kind.FROZEN: "the meter gave the same reading again and again",
    Kind.NO_DATA: "no readings arrived",
    Kind.CATCH_UP: "the meter read nothing, then caught up in one reading,",
}
EXPLANATION_HEADLINES = {
    Explanation.CORRECTED_READINGS: "the readings have since been corrected",
    Explanation.HEAT_WAVE: "use followed a heat wave",
    Explanation.COLD_SNAP: "use followed a cold snap",
    Explanation.HEATING_SEASON_START: "the heating season started",
    Explanation.HEATING_SEASON_END: "the heating season ended",
    Explanation.RETURN_FROM_SHUTDOWN: "back in use after a shutdown",
    Explanation.REBOUND: "catching up after a fault",
    Explanation.SEASONAL_CHANGE: "use rose gradually, to about its usual level for the season",
}
