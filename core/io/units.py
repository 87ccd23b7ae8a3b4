"""The units in meter files, and their conversion to the base units of meters."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from ..domain.meter import COMMODITIES, Commodity, Role, list_commodities
from ..errors import MeterwatchError, require_choice
from . import keywords


@dataclass(frozen=True)
class Unit:
    name: str
    base_unit: str
    factor: float
    """Converts this unit to `base_unit`, or a rate to `base_unit` per hour."""
    commodity: Commodity
    """The default, if the file names no commodity."""
    pattern: str
    is_rate: bool = False

    @property
    def dimension(self) -> str:
        """Equal for units that differ only by a factor."""
        return self.base_unit + "/h" * self.is_rate


_BTU_KWH = 0.000293071070
UNITS = {
    unit.name: unit
    for unit in (
        Unit(
            "kWh", "kWh", 1, "electricity", r"k[ _]?w[ _.·-]?hr?s?|kilo ?watt[ _-]?hours?|kilowattstunden?|квт[ ·*.]?ч"
        ),
        Unit("Wh", "kWh", 1e-3, "electricity", r"wh|watt[ _-]?hours?"),
        Unit("MWh", "kWh", 1e3, "electricity", r"m[ _]?wh|megawatt[ _-]?hours?"),
        Unit("GWh", "kWh", 1e6, "electricity", r"gwh|gigawatt[ _-]?hours?"),
        Unit("kW", "kWh", 1, "electricity", r"k[ _]?w|k(?:ilo)?watts?|kwh/h|квт", True),
        Unit("W", "kWh", 1e-3, "electricity", r"w|watts?", True),
        Unit("MW", "kWh", 1e3, "electricity", r"mw|megawatts?", True),
        Unit("kWh/day", "kWh", 1 / 24, "electricity", r"kwh(?:/| per )d(?:ay)?", True),
        Unit("MJ", "kWh", 1 / 3.6, "heat", r"mj"),
        Unit("GJ", "kWh", 1e3 / 3.6, "heat", r"gj"),
        Unit("Gcal", "kWh", 1163, "heat", r"gcal|гкал"),
        Unit("ton-hour", "kWh", 12e3 * _BTU_KWH, "heat", r"ton[ _-]?h(?:ou)?rs?"),
        Unit("Btu", "kWh", _BTU_KWH, "heat", r"btus?"),
        Unit("kBtu", "kWh", 1e3 * _BTU_KWH, "heat", r"kbtus?"),
        Unit("MMBtu", "kWh", 1e6 * _BTU_KWH, "heat", r"mmbtus?|million btu/de[ck]atherm"),
        Unit("kBtu/h", "kWh", 1e3 * _BTU_KWH, "heat", r"kbtu/hr?|mbh", True),
        Unit("therm", "therm", 1, "gas", r"therms?|thm"),
        Unit("Dth", "therm", 10, "gas", r"dth|de[ck]atherms?"),
        Unit("CCF", "CCF", 1, "gas", r"ccf|hcf"),
        Unit("MCF", "CCF", 10, "gas", r"mcf|kcf"),
        Unit("MMCF", "CCF", 1e4, "gas", r"mmcf"),
        Unit("ft3", "CCF", 0.01, "gas", r"ft\^?[3³]|cf|cu\.? ?ft|cubic[ _]f[eo]+t"),
        Unit(
            "m3",
            "m3",
            1,
            "water",
            r"[ns]?m\^?[3³]|м[3³]|cubic[ _]met(?:er|re)s?|kubikmeter|m[eè]tres cubes|metros c[uú]bicos|"
            r"smc|cbm|kl|kilolit(?:er|re)s?",
        ),
        Unit("L", "m3", 1e-3, "water", r"l|ltr|lit(?:er|re|ro)s?|litri|litern|dm[3³]"),
        Unit("hectolitre", "m3", 0.1, "water", r"he[ck]tolit(?:er|re)s?"),
        Unit("megalitre", "m3", 1e3, "water", r"megalit(?:er|re)s?"),
        Unit("dL", "m3", 1e-4, "water", r"dl|decilit(?:er|re)s?"),
        Unit("m3/h", "m3", 1, "water", r"m[3³][/_]hr?", True),
        Unit("m3/day", "m3", 1 / 24, "water", r"m[3³]/d(?:ay)?", True),
        Unit("L/h", "m3", 1e-3, "water", r"l/hr?", True),
        Unit("L/min", "m3", 0.06, "water", r"l[/_]min|lpm", True),
        Unit("L/s", "m3", 3.6, "water", r"l/s", True),
        Unit("gal", "gal", 1, "water", r"(?:us )?gal(?:lon)?s?|galones"),
        Unit("UK gal", "m3", 4.54609e-3, "water", r"(?:uk|imp|imperial) gal(?:lon)?s?"),
        Unit("cgal", "gal", 100, "water", r"cgal|hgal"),
        Unit("kgal", "gal", 1e3, "water", r"kgals?|tgal"),
        Unit("gal/min", "gal", 60, "water", r"gpm|gal/min", True),
        Unit("gal/day", "gal", 1 / 24, "water", r"gpd|gal(?:lons)?(?:/| per )day", True),
        Unit("count", "count", 1, "count", r"counts?"),
    )
}
_SCALE_WORDS = {
    0.1: r"tenths?|zehntel",
    1e2: r"hundreds?|hundert|honderd(?:en)?|centaines?|cientos|centinaia",
    1e3: r"thousands?|'?000'?s|'000|tausend|tsd|duizend(?:en)?|milliers?|mille|mil|miles(?= de|$)|migliaia|"
    r"tusen|tys|тыс",
    1e6: r"millions?|millionen|mio|miljoen|millones|milioni|mln",
}
# Longest first, so that "kW h" is not read as "kW", nor "m3/h" as "m3".
_ALTERNATIVES = [each for unit in UNITS.values() for each in re.split(r"\|(?![^(]*\))", unit.pattern)]
_SPELLINGS = "|".join(sorted(_ALTERNATIVES, key=len)[::-1])
_UNIT = rf"(?:{_SPELLINGS})(?![^\W\d_]|\s?/|\sper\b)"
_UNIT_PATTERN = re.compile(rf"(?<![^\W_])(?<!/){_UNIT}", re.IGNORECASE)
UNIT_SUFFIX_PATTERN = rf"\s?(?:{'|'.join(each for each in _ALTERNATIVES if 'count' not in each)})"
"""The unit after the number in a cell. It is valid in both `re` and RE2, and is matched case-insensitively."""
_POWER_OF_TEN = r"10\^\d|10[²³]|1e\d|1(?:[,. ']?000){1,2}|10{1,5}|0[.,]0{0,3}1"
_WORD = "|".join(_SCALE_WORDS.values())
_MULTIPLIER = rf"[x\u00d7*] ?(?:{_POWER_OF_TEN}|[1-9]\d{{0,5}})(?![.,]?\d)"
_OPENING, _SEPARATOR = r"(?:^|(?<=[(\[])|(?<=\bin )|(?<=\ben ))", r"[ _,()\[\]]"
# A bare number is a scale only where it cannot be part of a name, as it is in "Building 100 kWh".
_SCALED_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![^\W_])(?P<scale>{_WORD}|{_MULTIPLIER})\.?(?:[ _](?:of|de|di))?{_SEPARATOR}*(?P<unit>{_UNIT})",
        rf"{_OPENING}(?P<scale>{_POWER_OF_TEN})(?:'?s)?(?: of| ?[x\u00d7])?[ _]?(?P<unit>{_UNIT})",
        r"(?:usage|use|consumption|water|gas|read|reading|volume)"
        r"[ _](?P<scale>1,?000?|100)[ _]?(?P<unit>gal\w*|cf|ft3)\b",
        rf"(?<![^\W_])(?P<unit>{_SPELLINGS}){_SEPARATOR}*(?P<scale>{_MULTIPLIER})",
        rf"(?<![^\W_])(?P<unit>{_UNIT}){_SEPARATOR}+(?:in |en )?(?P<scale>{_WORD}|10+(?='?s))(?:'?s)?(?=\.?[)\]]|$)",
    )
]
_UK_GALLON_PATTERN = re.compile(r"\b(gal(?:lon)?s?\)?) ?\((?:uk|imp|imperial)\)", re.IGNORECASE)
_SUFFIX_PATTERN = re.compile(r"(?<=[a-z0-9])(?:[kK][wW][hH]?|MWh)$")
_BRACKET_PATTERN = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\]")
_COMMODITY_KEYWORDS: dict[Commodity, keywords.Keywords] = {
    "electricity": keywords.ELECTRICITY,
    "gas": keywords.GAS,
    "heat": keywords.HEAT,
    "water": keywords.WATER,
}
_NON_METER_PATTERN = re.compile(
    r"[%°$€£]|[(\[](?:[^()\[\]]*\w/\w[^()\[\]]*|deg\w*|[cfva]|va|k?pa|psi|bar|ppm|mm|min|s)[)\]]|/\s?(?:kwh|mwh|m[23²³])",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**12)
def match_unit(text: str) -> Unit | None:
    """Return the unit that the whole of `text` names, such as "kWh" or "100 gal"."""
    text = text.strip(" ()[]")
    if text in ("mW", "mWh"):  # milli, or a typo for mega: a factor of 10^9 is too large to guess
        return None
    if unit := next((unit for unit in UNITS.values() if re.fullmatch(unit.pattern, text, re.IGNORECASE)), None):
        return unit
    remainder, unit = _split_scaled_unit(text[:300])
    return unit if remainder == "\0" else None


def parse_unit(text: object, parameter: str = "unit") -> Unit:
    if isinstance(text, str) and (unit := match_unit(text)):
        return unit
    raise MeterwatchError(f"{parameter} must be one of {', '.join(UNITS)}, not {text!r}.", parameter)


def parse_unit_option(text: object) -> dict[str, Unit]:
    """Return the units in `text`, such as "kWh,gas=m3", by commodity. The default has the key ""."""
    if not isinstance(text, str) or "=" not in text:
        return {"": parse_unit(text)}
    entries = [entry.rpartition("=") for entry in re.split(r",(?!\d{3})", text)]
    units = {commodity.strip().lower(): parse_unit(name) for commodity, _, name in entries}
    for commodity, unit in units.items():
        if commodity:
            require_choice(f"the commodity of unit {unit.name}", commodity, list_commodities(unit.base_unit))
    return units


@lru_cache(maxsize=2**12)
def split_unit(header: str) -> tuple[str, Unit | None]:
    """Return the name and the unit in `header`: "Gym (kW)" gives "Gym" and kW."""
    header = _UK_GALLON_PATTERN.sub(r"UK \1", header[:300])
    remainder, unit = _split_scaled_unit(header)
    if unit:  # any other unit is its abbreviation, as in "ccf (hundred cubic feet)"
        name = _BRACKET_PATTERN.sub(lambda bracket: "" if "\0" in bracket[0] else bracket[0], remainder)
        name = _UNIT_PATTERN.sub(lambda match: match[0] * (len(match[0]) == 1), name)
        return _clean_name(re.sub(r"(?:\b[ie]n )?[(\[]?\0[)\]]?|\((?:US)?\)", " ", name)), unit
    for bracket in reversed(list(_BRACKET_PATTERN.finditer(header))):
        if unit := match_unit(bracket[0]) or search_unit(bracket[0]):
            return _clean_name(header.replace(bracket[0], " ")), unit
    for match in reversed([*_UNIT_PATTERN.finditer(header), *_SUFFIX_PATTERN.finditer(header)]):
        # "Wing W" and "Block L" are names, so one letter is a unit only at the end, after a word such as "power".
        before, after = header[: match.start()], header[match.end() :]
        has_quantity = keywords.VALUE.occurs_in(header) or keywords.WATER.occurs_in(header)
        is_name = len(match[0]) == 1 and (after or (before and not has_quantity))
        if not is_name and (unit := match_unit(match[0])):
            return _clean_name(re.sub(r"\bin $", "", before) + after), unit
    return header, None


def search_unit(text: str) -> Unit | None:
    """Return the unit that `text` mentions with a scale, or else the only one that it mentions."""
    text = _UK_GALLON_PATTERN.sub(r"UK \1", text[:300])
    spellings = _UNIT_PATTERN.findall(text)
    units = {match_unit(spelling) for spelling in spellings if len(spelling) > 1 or f"in {spelling}" in text}
    return _split_scaled_unit(text)[1] or (units.pop() if len(units) == 1 else None)


def apply_header_scale(unit: Unit, header: str) -> Unit:
    """Return `unit` times a scale that `header` states without a unit, as "Usage (x100)" does."""
    if unit.name not in ("kWh", "m3", "gal", "therm", "ft3"):  # any other may already include that scale
        return unit
    scaled = (match_unit(f"{unit.name} {bracket}") for bracket in _BRACKET_PATTERN.findall(header[:300]))
    return next(filter(None, scaled), unit)


def _split_scaled_unit(text: str) -> tuple[str, Unit | None]:
    """Return `text` with a NUL in place of a scaled unit, and that unit."""
    for match in filter(None, (pattern.search(text) for pattern in _SCALED_PATTERNS)):
        unit = match_unit(match["unit"])
        is_rating = unit and unit.is_rate and match["scale"][0].isdigit()  # as in "Chiller (100 kW)"
        is_name = any(map(match_unit, _BRACKET_PATTERN.findall(text[match.end() :])))  # "Tank (1000 L) (kWh)"
        if unit and not (is_rating or is_name):
            start = min(match.start("scale"), match.start("unit"))
            return f"{text[:start]}\0{text[match.end() :]}", _scale_unit(unit, match["scale"])
    return text, None


def _scale_unit(unit: Unit, text: str) -> Unit:
    """Return `unit` times the scale in `text`, under its own name if it has one."""
    scale = next((scale for scale, words in _SCALE_WORDS.items() if re.fullmatch(words, text, re.IGNORECASE)), None)
    digits = re.sub(r"^10(?:\^|(?=[²³]))", "1e", text.lstrip("xX\u00d7* ")).replace("²", "2").replace("³", "3")
    scale = scale or float(digits.replace(",", ".") if digits.startswith("0") else re.sub(r"[,. ']", "", digits))
    scaled = replace(unit, name=f"{unit.name} x {scale:f}".rstrip("0").rstrip("."), factor=unit.factor * scale)
    peers = (each for each in UNITS.values() if each.dimension == unit.dimension)
    return next((each for each in peers if math.isclose(each.factor, scaled.factor)), scaled)


def has_non_meter_unit(header: str) -> bool:
    """Return whether `header` states a unit that no meter has, such as a percentage or a currency."""
    return bool(_NON_METER_PATTERN.search(header[:300]))


def find_commodity(*descriptions: str, base_unit: str | None = None) -> Commodity | None:
    """Return the commodity named by the first of `descriptions` that names one measured in `base_unit`."""
    allowed = list_commodities(base_unit) if base_unit else COMMODITIES
    for text in descriptions:
        for commodity, words in (("electricity", keywords.ELECTRIC_LOAD), *_COMMODITY_KEYWORDS.items()):
            if commodity in allowed and words.occurs_in(text):
                return commodity
    return None


def match_commodity(name: str) -> Commodity | None:
    """Return the commodity if `name` says nothing else, like "Total gas used" and unlike "Water tower"."""
    remainder = keywords.remove_keywords(name, keywords.VALUE, keywords.REGISTER, keywords.FILLER)
    return next((commodity for commodity, words in _COMMODITY_KEYWORDS.items() if words.covers(remainder)), None)


def infer_commodity(unit: Unit, *descriptions: str) -> Commodity:
    is_fuel = unit.commodity == "water" and any(map(keywords.OIL.occurs_in, descriptions[:2]))
    return "heat" if is_fuel else find_commodity(*descriptions, base_unit=unit.base_unit) or unit.commodity


@lru_cache(maxsize=2**12)
def infer_role(name: str) -> Role:
    """Return the role that an electricity meter's `name` states. "Production hall" and "Net zero lab" state none."""
    generic = keywords.QUANTITY, keywords.ELECTRICITY, keywords.TARIFF, keywords.TARIFF_QUALIFIER, keywords.FILLER
    marked = keywords.GRID_EXPORT.replace_in(name, "export")
    ending = keywords.remove_keywords(marked, *generic).rpartition(" ")[2]
    if keywords.NET.covers(ending):
        return "net"
    if ending == "export" or keywords.SURPLUS.occurs_in(name):
        return "export"
    if keywords.IMPORT.occurs_in(name):
        return "consumption"
    # A factory's production is a load, unless the name says that energy is produced.
    is_load = ending.startswith("produ") and ending != "produced" and not re.search(r"(?i)solar|energ|ele[ck]tr", name)
    is_generation = keywords.SOLAR.occurs_in(name) or (keywords.GENERATION.covers(ending) and not is_load)
    return "generation" if is_generation else "consumption"


def _clean_name(name: str) -> str:
    return " ".join(name.replace("__", "_").split()).strip(" _-,:/")
