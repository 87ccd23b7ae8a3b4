"""Multilingual keyword sets that identify the role of a header or label."""

import re
import unicodedata
from functools import lru_cache, reduce


@lru_cache(maxsize=2**14)
def normalize_words(text: str) -> str:
    """Split `text` into lower-case words without accents: "ReadDatetime_Zähler" gives "read datetime zahler"."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text[:300])
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters)))


class Keywords:
    """Comma-separated regular expressions that match whole words. `*` matches any run of letters."""

    def __init__(self, patterns: str) -> None:
        alternatives = "|".join(pattern.strip().replace("*", "[a-z]*") for pattern in patterns.split(","))
        self._pattern = re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])")

    def occurs_in(self, text: str) -> bool:
        return bool(self._pattern.search(normalize_words(text)))

    def covers(self, text: str) -> bool:
        """Return whether `text` consists only of these keywords."""
        return self.occurs_in(text) and not self.remove_from(text)

    def remove_from(self, text: str) -> str:
        return self.replace_in(text, "")

    def replace_in(self, text: str, replacement: str) -> str:
        return " ".join(self._pattern.sub(replacement, normalize_words(text)).split())


def remove_keywords(text: str, *keyword_sets: Keywords) -> str:
    """Return the normalized words of `text` that are in none of `keyword_sets`."""
    return reduce(lambda remainder, keywords: keywords.remove_from(remainder), keyword_sets, text)


TIME = Keywords(
    "*time*, date*, *datum*, day, data, fecha, dato, *zeit*, hora*, heure, horodat*, tijd*, tid*, ora, ts, epoch,"
    "unix, period*, start, end, from, utc, dt"
)
START = Keywords("start*, *begin*, anfang*, alku*, from, von, van, ab, debut, inicio, inizio, desde, fra, fran")
END = Keywords(
    "end, ends, ending, ended, end(?:time|date|zeit*|datum), (?:intervall|perioden)?ende, until, to, bis, tot,"
    "eind*, fin, fim, fine, hasta, till?, he"
)
OTHER_TIME = Keywords("revis*, creat*, updat*, modif*, report*, download*, publish*, insert*, bill*, duration, length")
UTC = Keywords("utc, gmt, zulu")
TIMEZONE = Keywords("time ?zone, tz, zeitzone, utc offset, offset")
YEAR, MONTH = Keywords("year, yr, yyyy, jahr, annee, ano"), Keywords("month, mo, mm, monat, mois, mes")
DAY, MINUTE = Keywords("day, dy, dd, tag, jour, dia"), Keywords("minutes?, min")
HOUR = Keywords("hours?, hr, hh, he, hora, heure, stunde, uur, ora, time, hhmm, uhrzeit")
PERIOD = Keywords("period*, interval*, slot, sp, half ?hour, quarter, settlement, number, no")
DURATION = Keywords("duration, dauer, duree, interval length, length")

SUPPLY_POINT_ID = Keywords(
    "mpan*, mprn?, mpr, nmi, esi ?id, ean, cups, prm, pdl, pod, cpe, icp, zahlpunkt*, malo, service point,"
    "usage point, malepunkt*(?: id)?, mittauspiste*(?: tunnus)?"
)
METER_ID = Keywords(
    "meter, meter(?:id|name|number|nummer|nr|no), entity id, statistic id, contador, compteur,"
    "zahler(?:nummer)?, serial*, msn"
)
GENERIC_ID = Keywords(
    "sensor, device, point, tag, circuit, asset, building*, site*, facility, school, premises?, location, name,"
    "id, account"
)
ID_SUFFIX = Keywords("u?u?id, number, nummer, no, nr, code, ref*, core, serial, point, identifier")
NOT_ID = Keywords(
    "type, read*, usage(?! point), value, status, quality, multiplier, constant, total, count, meters, flag, tariff"
)
UNIT = Keywords("units?, uom, of, measure*, eenheid, einheit, unite, unidad*, unita, enhet, usage, consumption, energy")
UNIT_LABEL = Keywords(
    "units?, uom, *eenheid, *einheit, unite, unidad*, unita, *enhet, *enhed, yksikko, jednost*, jednotk*"
)
STATUS = Keywords(
    "*status*, statut, stato, quality, estad*, est, estimat*, flags?, notes?, read ?type, (?:in|is)?valid*, metodo*,"
    "qualit*, kvalit*, kwalit*, calidad, gultig*, geldig*"
)
VALID = Keywords("(?:is ?)?valid[aeo]?, validity, gultig, geldig, gyldig, giltig")
INVALID = Keywords(
    "(?:is ?)?invalid[aeo]?, (?:not|no|non) valid[aeo]?, bad, errors?, err, fault, faulty, fail*, corrupt*, rejected,"
    "missing, no data, offline, down, ungultig*, fehler*, fehlt, fehlend*, gestort*, unplausibel, ongeldig*, fout*,"
    "ontbre*, erreur, errone[aeo]?, errat[ao], manquante?, ugyldig, ogiltig, mangler, saknas"
)
QUALIFIER = Keywords(
    "is, data, values?, readings?, read, meter, sensor, comms?, communication, code, wert, waarde, valeur, valor, dato"
)
ESTIMATED = Keywords("estim*, est, geschat*, ersatz*, substit*, interpol*, stimat*")

_GRID_EXPORT = (
    "export*, received, inject*, feed ?in, *einspeis*, teruglever*, returned, outflow, vertid*, rev, reverse, immess*,"
    "immissione, to grid, 2 8 [0-4]"
)
GRID_EXPORT, SURPLUS = Keywords(_GRID_EXPORT), Keywords("surplus*, excedent*")
EXPORT = Keywords(f"{_GRID_EXPORT}, surplus*, excedent*, generat*, produ[ck]t*")
IMPORT = Keywords(
    "import*, delivered, consum*, consomm*, offtake, inflow, afname, *bezug, *verbrauch, usage, levering,"
    "soutirage, fwd,"
    "forward, prelev*, preliev*, from grid"
)
GENERATION = Keywords(
    "gen, generation, generated, generacion, produ[ck]t(?:ion|ie|ion[a-z]), produced, produc+(?:ion|ao), produzione,"
    "yield, ertrag, erzeugung, opwek*, solar, solaire, zonne*"
)
SOLAR = Keywords(
    "pv, (?:ph|f)otovolta*, solar (?:generation|production|panels?|array|output|yield|inverter|roof|carport),"
    "solar(?:ertrag|anlage|strom), zonnepanelen, solcell*, (?:wind|chp) (?:generation|turbine)"
)
NET = Keywords("net, netto, saldo")
TOTAL = Keywords("*totals?, tota[al]l?e?, sum, summe, gesamt*, somme")
SUMMARY = Keywords(
    "*totals?, tota[al]l?e?, sum, summe, gesamt*, somme, average, avg, mean, mittel*, max*, min*, count, peak, rows,"
    "records, lines, trailer, end"
)
EXTREME = Keywords(r"max, maximum, (?<!\d)(?<!\d )min, minimum")
_QUANTITY = (
    "value, values, usage, use, used, consum*, consomm*, volume, quantity, reading, read, state, energy,"
    "energie, energia, power,"
    "demand, load, *wert, *verbrauch, valeur, valor, waarde, *verbruik, forbru[kg], forbrukning, kulutus, zuzycie,"
    "leistung, puissance, amount, menge"
)
QUANTITY = Keywords(_QUANTITY)
VALUE = Keywords(f"{_QUANTITY}, import*, export*, generation, delivered, received")
USE = Keywords("usage, use, used, consum*, consomm*, *verbrauch, *verbruik, forbru[kg], forbrukning, kulutus, zuzycie")
DEMAND = Keywords("(?:peak |max |maximum )?demand")
POWER = Keywords("demand, peak, power, load, average, avg, mean, real, active, leistung, puissance")
FILLER = Keywords(
    "meter, main, total, grid, site, interval, period, hourly, daily, active, natural, mains, supply, quantity,"
    r"sensor, today, \d+"
)
REGISTER = Keywords(
    "total, cumul*, kumul*, register, reading, read, index, *stand, stand(?:normaal|dal|laag|hoog), counter, accum*,"
    "acumul*, odometer, lectura, lettura, leitura, releve, *stallning, lukema, [12] 8 [0-4]"
)
PERIOD_QUALIFIER = Keywords("interval, period, hourly, daily, delta, difference")
REGISTER_POSITION = Keywords("start, end, begin, previous, prior, current, last, opening, closing, new, old, neu, alt")
LEVEL = Keywords(
    r"*tank*, level(?! ?\d), remaining, stock, fullstand, *bestand, niveau, nivel, livello, niva, cuve, deposito,"
    "cistern*, voorraad"
)
TARIFF = Keywords(
    r"(?:tarif+[aes]?|tarief|rate|fascia) ?\d?, (?:off|on|mid|part|super off)? ?peak, shoulder, day, night, [hn]t,"
    "h[pc], (?:hoch|nieder|neben|haupt)tarif, tag, nacht, dag, natt?, normaal, dal, laag, hoog, piek,"
    r"(?:heures )?(?:pleines|creuses), jour, nuit, punta, llano, valle, ponta, cheias, (?:fora )?vazio, [12] 8 [1-4]"
)
"""Time-of-use periods."""
TARIFF_QUALIFIER = Keywords(r"low, high, normal, standard, economy, evening, weekend, [tpf][1-6]")
"""Time-of-use periods that are also parts of ordinary names."""
REACTIVE = Keywords(
    "reactiv*, reativ*, blind(?:leistung|arbeit|energie|strom)*, apparent*, schein*, [km] ?va(?:rh?|h)?, varh?, vah,"
    "inductiv*, capacitiv*, power factor"
)
MONEY = Keywords(
    "costs?, prices?, (?<!ev )(?<!battery )charges?, *kosten, *preis, *prijs, prix, cout, coste, custo, precio,"
    "prezzo, pris, eur, usd, gbp, pence, cents?, co2e?, carbon, emissions?, calori*"
)
RATE = Keywords("tarif+[aes]?, tarief, (?<!flow )rate")
"""Either a price, or the period to which a price applies."""
_TEMPERATURE = "temp, *temperat*, (?:buiten|binnen|aussen|innen|ute|ude|air)temp, *lampotila, teplota, tout, oat"
TEMPERATURE = Keywords(_TEMPERATURE)
TEMPERATURE_NOUN = Keywords("*temperat*, *lampotila, teplota")
"""Without "temp", which also means temporary."""
OUTDOOR = Keywords(
    "temp, temperatur*, tout, oat, outdoor, outside, air, ambient, aussen*, buiten*, u[td]etemp*, ulko*, exteri*,"
    "estern*, c, f, deg*, celsius, fahrenheit"
)
SENSOR = Keywords(
    f"{_TEMPERATURE}, hum[ie]d*, umidit*, *feucht*, *vochtig*, rh, wind(?! turbine), *strahlung, irradian*, radiation,"
    "pressure, *druck, pression, volt*, *spann?[iu]ng, tension, amps?, current, pf, frequen*, hz, factor, multiplier,"
    "*status*, quality, flag, latitude, longitude, hdd, cdd, degree days?,"
    "rain(?:fall)?, precipitation, niederschlag, neerslag, graaddagen, gradtag*"
)
ORDINAL = Keywords(
    r"code, duration, length, interval, year, month, day, week*, hour, minute, period, row, unnamed, version, time,"
    r"timestamp, epoch, (?:id|number|no|nr)(?! \d)"
)
"""Columns of integers that count or identify rows."""

GAS = Keywords(
    "gas, gas(?:verbr|meter|zahler|us|consum|menge|stand|volum|bezug)*, gaz, (?:erd|aard|natur)gas*, kaasu, plyn,"
    "mprn?, calori*"
)
WATER = Keywords(
    "water, water(?:verbr|meter|us|consum|stand)*, *wasser*, eau, agua, acqua, vann, vatten, irrigation, potable"
)
HEAT = Keywords(
    "heat (?:meter|energy|use|usage|consumption)s?, district heat*, thermal, steam,"
    "(?:stads)?warmte(?:meter|verbruik)?,"
    "(?:fern|nah)?warme(?:menge|zahler|verbrauch)?, (?:fjern|fjarr)?varme, kaukolampo, chaleur,"
    r"^heat(?= ?\d|$), heat(?: \d+)?$, ^heating(?: \d+)?$"
)
ELECTRICITY = Keywords("ele[ck]tri*, elettri*, elec, strom*, stroom*, mpan")
ELECTRIC_LOAD = Keywords("active, *pump[es]?, *pomp[ae]?, bomba, heater, chiller, compressor, fan")
OIL = Keywords("oil, heizol, fioul, mazout, gasoil, gasoleo, gasolio, stookolie, kerosene, diesel, propane, lpg")

BILL = Keywords(
    "bills?, billed, billing, invoic*, statement, *rechnung*, factu[ur]*, faktur*, fattur*, fatura, regning*, lasku*"
)
CREDIT = Keywords("credit*, revers*, cancel*, rebill*, re bill*, refund*, adjust*, correct*, gutschrift, storno, avoir")
PAYMENT = Keywords("due, paid, pay*, receiv*, issued?, posted, entered, contract, next, fallig*, echeance, vencim*")
BUILDING = Keywords("building*, site, property, facility, school, premises?, location, gebaude, bygg*, batiment")
DAY_COUNT = Keywords("days, tage, jours, dias, dagen, dager, dagar, giorni, day count")
DEGREE_DAYS = Keywords("[hc]dds?, degree ?days?, graaddagen, gradtag*, graddag*, dju")
