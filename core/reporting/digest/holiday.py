"""The digest's reminder to switch off before a holiday, compared with the same holiday of the previous year."""

from collections import defaultdict
from collections.abc import Mapping, Set
from datetime import timedelta
from statistics import mode

from ...analytics.holiday_comparison import HolidayComparison, compare_holidays
from ...analytics.holidays import find_holidays, find_previous_year_holiday
from ...domain.calendar import DayRange
from .context import DigestContext, join_names
from .message import Item, Section

_NOTICE_PERIODS = {"daily": timedelta(days=4), "weekly": timedelta(days=10)}
_SEARCH_RADIUS = timedelta(days=450)  # a year, and the shift of a movable holiday
_ADVICE = "Set back the heating and ventilation, and switch off before you leave."


def build_holiday_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Return one item for each holiday within the notice period, from the calendar of each meter."""
    config, today, read_until = context.config, context.now.date(), context.read_until.date()
    all_meters = sorted(context.service.list_meter_names())
    past_by_holiday: dict[DayRange, dict[str, list[DayRange]]] = defaultdict(dict)
    for meter in all_meters:
        holidays = find_holidays(config.get_configured_calendar(meter), today - _SEARCH_RADIUS, today + _SEARCH_RADIUS)
        for holiday in holidays:
            if today < holiday.first <= today + _NOTICE_PERIODS[config.digest_frequency]:
                past_by_holiday[holiday][meter] = [each for each in holidays if each.last < min(today, read_until)]
    items = []
    for holiday, past_by_meter in sorted(past_by_holiday.items(), key=lambda item: (item[0].first, -len(item[1]))):
        if (topic := f"holiday from {holiday.first}") in delivered_topics:
            continue
        period = f"Closed from {context.format_date(holiday.first)} to {context.format_date(holiday.last)}"
        if len(past_by_meter) < len(all_meters):
            period += f": {join_names(list(config.group_by_building(past_by_meter)))}"
        text = " ".join(filter(None, [f"{period}.", _describe_past_holiday(context, holiday, past_by_meter), _ADVICE]))
        items.append(Item(holiday.reason, text, context.build_link("calendar"), frozenset({topic})))
    return Section("Coming up", items, "a holiday is coming")


def _describe_past_holiday(
    context: DigestContext, holiday: DayRange, past_by_meter: Mapping[str, list[DayRange]]
) -> str:
    """Describe the same holiday of the previous year or, without readings of it, the latest holiday."""
    main_meters, metered = context.config.main_meters, past_by_meter.keys() & context.meters.keys()
    past_by_meter = {
        meter: past
        for meter, past in past_by_meter.items()
        if past and meter in metered and main_meters.get(meter) not in metered
    }
    references = {
        meter: match for meter, past in past_by_meter.items() if (match := find_previous_year_holiday(past, holiday))
    }
    if comparisons := _load_comparisons(context, references, holiday):
        past = mode(references[meter] for meter in comparisons)
        subject = f"The same break last year ({_count_days(past)} days from {context.format_date(past.first)})"
        return f"{_describe_waste(context, subject, comparisons)} {_describe_projection(context, holiday, comparisons)}"
    references = {meter: past[-1] for meter, past in past_by_meter.items()}
    if comparisons := _load_comparisons(context, references, holiday):
        past = mode(references[meter] for meter in comparisons)
        subject = f"The last holiday ({past.reason}, from {context.format_date(past.first)})"
        return _describe_waste(context, subject, comparisons)
    return ""


def _load_comparisons(
    context: DigestContext, references: Mapping[str, DayRange], holiday: DayRange
) -> dict[str, HolidayComparison]:
    """Compare `holiday` with each meter's entry in `references`. Meters without a result are omitted."""
    cache, keys = context.holiday_comparisons, {meter: (meter, past, holiday) for meter, past in references.items()}
    if uncached := [meter for meter, key in keys.items() if key not in cache]:
        site = context.service.load_site(uncached)
        cache.update({keys[meter]: compare_holidays(site, *keys[meter]) for meter in uncached})
    return {meter: comparison for meter, key in keys.items() if (comparison := cache[key])}


def _describe_waste(context: DigestContext, subject: str, comparisons: Mapping[str, HolidayComparison]) -> str:
    format_money = context.config.prices.format_money
    costs = {meter: each.above_baseload_cost for meter, each in comparisons.items()}
    if (total := sum(costs.values())) < 1:
        return f"{subject} stayed within the usual baseload."
    sentence = f"{subject} used about {format_money(total)} above the baseload"
    largest = ", ".join(
        f"{context.config.get_display_name(meter)} {format_money(cost)}"
        for meter, cost in sorted(costs.items(), key=lambda item: -item[1])[:3]
        if cost >= 1
    )
    return f"{sentence}; the most: {largest}." if len(costs) > 1 and largest else f"{sentence}."


def _describe_projection(
    context: DigestContext, holiday: DayRange, comparisons: Mapping[str, HolidayComparison]
) -> str:
    format_money, values = context.config.prices.format_money, comparisons.values()
    past_cost, projected_cost = sum(each.past_cost for each in values), sum(each.projected_cost for each in values)
    adjusted_count = sum(each.is_weather_adjusted for each in values)
    weather = "in typical weather" if adjusted_count else "with no allowance for weather"
    if 0 < adjusted_count < len(values):
        weather += f" ({adjusted_count:,} of {len(values):,} meters have a temperature)"
    return (
        f"It cost {format_money(past_cost)} in all. Run the same way, this year's {_count_days(holiday)} days would "
        f"cost about {format_money(projected_cost)}, {weather}."
    )


def _count_days(holiday: DayRange) -> int:
    return (holiday.last - holiday.first).days + 1
