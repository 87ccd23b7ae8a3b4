"""Collecting the bills of several files, each under the meter that it continues."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...domain.bill import BilledMeter
from ...domain.bill_continuity import find_gaps, find_overlaps
from ...domain.config import SiteConfig
from ...domain.meter import MeterLike, list_commodities
from ...formatting import format_count
from ..channel import NamedChannel
from ..feed.names import fold_name, list_series_members, strip_date
from ..limits import validate_meter_count
from ..read_options import NoMetersError, ReadOptions
from ..read_result import Finding, MeterOrigin
from ..readings.conversion import guess_commodity
from .conversion import convert_bills
from .merge import count_bill_changes, merge_billed_meters


@dataclass
class BillCollector:
    timezone: str
    findings: list[Finding]
    metered: Mapping[str, MeterLike] = field(default_factory=dict)
    """The meters that have readings."""
    stored: Mapping[str, BilledMeter] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The stored meter that takes the bills of another name."""
    meters: dict[str, BilledMeter] = field(default_factory=dict)
    origins: dict[str, MeterOrigin] = field(default_factory=dict)
    buildings: dict[str, str] = field(default_factory=dict)
    """The building that the files give for each meter that is new."""

    def try_add_channel(self, named: NamedChannel, options: ReadOptions) -> NoMetersError | None:
        """Add the bills of `named`. If it has none, add a finding instead, and return the cause."""
        try:
            meter, origin, findings = convert_bills(named.channel, named.file_name, self.timezone, options)
        except NoMetersError as error:
            self.findings.append(Finding("left out", f"Left out: {error}"))
            return error
        name = self._find_name(meter, named.is_unnamed and meter.name == origin.name)
        if (metered := self.metered.get(name)) and self._is_of_meter(meter, named, metered):
            meter = replace(meter, commodity=metered.commodity, role=metered.role)
        elif (other := metered or self._get_meter(name)) and other.commodity != meter.commodity:
            name = self._find_name(replace(meter, name=f"{name} {meter.commodity}"), False)
        self.findings += [
            replace(each, meter_name=name) if each.meter_name == meter.name else each for each in findings
        ]
        meter = replace(meter, name=name)
        if earlier := self.meters.get(name):
            if corrected_count := count_bill_changes(earlier, meter)[1]:
                text = f"{format_count(corrected_count, 'bill')} of an earlier file replaced."
                self.findings.append(Finding("overlap", text, named.file_name, name))
            meter = merge_billed_meters(earlier, meter)
        self.meters[name] = meter
        self.origins.setdefault(name, origin)
        if (billing := named.channel.billing) and billing.building and not (metered or name in self.stored):
            self.buildings.setdefault(name, billing.building)
        validate_meter_count(named.file_name, len(self.meters))
        return None

    def assign_buildings(self, config: SiteConfig) -> SiteConfig:
        """Return `config` with `buildings`, for the meters that it places in none."""
        known = {fold_name(name): name for name in config.buildings}
        assigned = {
            name: replace(config.get_meter_config(name), building=known.get(fold_name(building), building))
            for name, building in self.buildings.items()
            if not config.get_meter_config(name).building
        }
        return replace(config, meter_configs={**config.meter_configs, **assigned})

    def check_continuity(self) -> list[Finding]:
        """Return a finding for each meter whose bills, with its stored ones, leave gaps or overlap."""
        findings = []
        for name, meter in self.meters.items():
            stored = self.stored.get(name)
            meter = merge_billed_meters(stored, meter) if stored and stored.unit == meter.unit else meter
            for noun, spans in (("gap", find_gaps(meter)), ("overlap", find_overlaps(meter))):
                if spans:
                    size = format_count(sum(span.day_count for span in spans), "day")
                    text = f"{format_count(len(spans), noun)} between bills, of {size} in all"
                    first = f"first from {spans[0].start} to {spans[0].last_day}"
                    findings.append(Finding(f"{noun}s", f"{text} ({first}).", meter_name=name))
        return findings

    def _get_meter(self, name: str) -> BilledMeter | None:
        return self.meters.get(name) or self.stored.get(name)

    def _is_of_meter(self, meter: BilledMeter, named: NamedChannel, metered: MeterLike) -> bool:
        """Bills that name no commodity are of the meter with their name, if their unit allows that."""
        is_unstated = not guess_commodity(named.channel) and metered.commodity in list_commodities(meter.unit)
        return is_unstated or meter.commodity == metered.commodity

    def _find_name(self, meter: BilledMeter, is_unnamed: bool) -> str:
        """Return the known meter that `meter` continues, or else its own name. An unnamed one has its file's name."""
        if meter.name in self.stored or meter.name in self.meters:
            return meter.name
        known = {each: each for each in (*self.metered, *self.stored, *self.meters)} | dict(self.aliases)
        for normalize in (str, fold_name, strip_date)[: 2 + is_unnamed]:
            if match := next((each for each in known if normalize(each) == normalize(meter.name)), None):
                return known[match]
        members = (
            self._get_meter(known[each]) for each in list_series_members(meter.name, known if is_unnamed else ())
        )
        series = [each for each in members if each and (each.unit, each.commodity) == (meter.unit, meter.commodity)]
        if (
            len(series) != 1
            or count_bill_changes(series[0], meter)[1]
            or find_overlaps(merge_billed_meters(series[0], meter))
        ):
            return meter.name
        text = f'"{meter.name}" names no meter and carries on from "{series[0].name}", so the two were joined.'
        self.findings.append(Finding("joined", text))
        return series[0].name
