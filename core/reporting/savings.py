"""The sentences, figures and tables of savings, for the Savings page and the auditor's report."""

from datetime import date
from math import isinf, isnan, nan

from ..domain.project import NonRoutineEvent, Project
from ..domain.tariff import Prices
from ..formatting import format_amount, format_count, format_date, format_unit, round_significant
from ..savings.interval import Estimate
from ..savings.measurement import NO_REPORTING_DATA
from ..savings.meter_savings import OK, MeterSavings
from ..savings.project_savings import ProjectSavings
from ..savings.valuation import CO2, COST
from .key_figures import KeyFigure

_INTERVAL_HELP = "The range is a 90% interval. It allows for the way that buildings change from year to year."
_PERSISTENCE_LABELS = {"persists": "Yes", "fading": "No, it is fading", "unclear": "Unclear"}


def format_measure(value: float, measure: str, prices: Prices) -> str:
    value = round(value, 3) + 0  # drops floating-point noise, and the sign of zero
    if measure == COST:
        return prices.format_money(round_significant(value))
    return format_amount(value / 1000, "t") if measure == CO2 else format_amount(value, measure)


def format_interval(estimate: Estimate, measure: str, prices: Prices) -> str:
    """Return the bounds of `estimate`, such as "1,200 to 3,400 kWh"."""
    lower, upper = (format_measure(bound, measure, prices) for bound in (estimate.lower, estimate.upper))
    return f"{lower if measure == COST else lower.partition(' ')[0]} to {upper}"


def format_estimate(estimate: Estimate, measure: str, prices: Prices) -> str:
    return f"{format_measure(estimate.value, measure, prices)} ({format_interval(estimate, measure, prices)})"


def format_date_range(first: date, last: date | None) -> str:
    if last is None:
        return f"from {format_date(first, short=True)} on"
    return " to ".join(format_date(day, short=True) for day in dict.fromkeys((first, last)))


def describe_promise(project: Project, prices: Prices) -> str:
    if (promise := project.promised_saving) is None:
        return "None recorded"
    if project.promised_unit == "%":
        return f"{promise:g}% of use"
    is_cost = project.promised_unit == COST
    return (
        f"{prices.format_money(promise) if is_cost else f'{promise:,.0f} {format_unit(project.promised_unit)}'} a year"
    )


def describe_event(event: NonRoutineEvent, unit: str) -> str:
    """Return how `event` is treated, without its note."""
    if event.daily_change is None:
        return "Excluded"
    direction = "more" if event.daily_change >= 0 else "less"
    return f"Adjusted for {format_amount(abs(event.daily_change), unit)} a day {direction}"


def get_main_measure(result: ProjectSavings) -> str | None:
    """Return the measure in which to state the result: that of the promise if possible."""
    measures = [*result.units, COST] if len(result.units) == 1 else [COST, *result.units]
    available = [measure for measure in measures if result.sum_savings(measure)]
    return next((each for each in available if each == result.project.promised_unit), next(iter(available), None))


def describe_result(result: ProjectSavings) -> str:
    """Return whether the works saved anything, and whether they kept their promise."""
    if not (measure := get_main_measure(result)):
        is_pending = set(result.refusals.values()) == {NO_REPORTING_DATA}
        return "There are no readings from after the works yet." if is_pending else "No saving can be stated."
    totals, prices = result.accumulate_savings(measure), result.site.prices
    total, until = totals.iloc[-1], format_date(totals.index[-1])
    amount = format_measure(abs(total["savings"]), measure, prices)
    size = (
        f"{amount}, {abs(total['savings']) / total['baseline']:.0%} of the baseline"
        if total["baseline"] > 0
        else amount
    )
    if total["lower"] > 0:
        sentence = f"A saving is proven: about {size}, up to {until}."
    elif total["savings"] > 0:
        sentence = f"Use fell by {size}, up to {until}. That is not yet proven: it may be the building's own change."
    else:
        sentence = f"There is no saving up to {until}: use rose by {size}."
    if not isnan(promised := total["promised"]) and not result.refusals:
        if total["savings"] >= promised:
            comparison = "meets" if total["lower"] > 0 else "is above"
        else:
            comparison = "falls short of" if total["upper"] < promised else "is below, but within its range of,"
        sentence += f" The estimate {comparison} the {format_measure(promised, measure, prices)} promised by then."
    return sentence + " Some meters are left out, for the reasons below." * bool(result.refusals)


def build_savings_figures(result: ProjectSavings) -> list[KeyFigure]:
    prices, figures = result.site.prices, []
    labels = dict.fromkeys(result.units, "Avoided use") | {COST: "Avoided cost", CO2: "Avoided CO₂"}
    for measure, label in labels.items():
        if total := result.sum_savings(measure):
            value = format_measure(total.value, measure, prices)
            figures.append(KeyFigure(label, value, format_interval(total, measure, prices), _INTERVAL_HELP))
    if payback := result.payback:
        years, cost = payback.years, prices.format_money(result.project.cost or 0)
        detail = (
            f"{years.lower:,.1f} years or more"
            if isinf(years.upper)
            else f"{years.lower:,.1f} to {years.upper:,.1f} years"
        )
        if payback.paid_back_on:
            detail = f"Paid back on {format_date(payback.paid_back_on, short=True)}"
        value = "None so far" if isinf(years.value) else f"{years.value:,.1f} years"
        explanation = f"The cost of {cost} over the avoided cost of a year, at the rate so far."
        figures.append(KeyFigure("Payback", value, "" if isinf(years.lower) else detail, explanation))
    return figures


def summarize_project(result: ProjectSavings) -> dict[str, str | None]:
    """Return the labelled cells of a project's row in a table of projects."""
    prices, measure = result.site.prices, get_main_measure(result)
    total, cost = (result.sum_savings(each) if each else None for each in (measure, COST))
    promised = result.accumulate_savings(measure)["promised"].iloc[-1] if measure else nan
    payback = next((each.value for each in build_savings_figures(result) if each.label == "Payback"), None)
    return {
        "Works ended": format_date(result.project.works_end, short=True),
        "Proven": "Not measured" if total is None else "Yes" if total.lower > 0 else "No",
        "Avoided": format_estimate(total, measure, prices) if total and measure else None,
        "Promised so far": format_measure(promised, measure, prices) if measure and not isnan(promised) else None,
        "Avoided cost": format_measure(cost.value, COST, prices) if cost else None,
        "Payback": payback,
    }


def list_caveats(result: ProjectSavings) -> list[str]:
    """Return what a reader must know about the figures, other than refusals."""
    caveats = []
    for name, each in result.meters.items():
        if each.status != OK or not each.baseline:
            continue
        reporting = each.periods[each.periods["phase"] == "reporting"]
        omitted_count = (reporting["end"].max() - reporting["start"].min()).days - len(each.daily)
        conditions = {
            "has no outdoor temperature, so weather is not allowed for": not each.baseline.regression.has_weather,
            f"has {format_count(omitted_count, 'day')} missing or excluded, which count neither way": omitted_count,
            "is measured only until the works of a later project": each.plan.is_limited_by_later_project,
            "is part of another meter of the project, so it is not added": each not in result.counted_meters,
        }
        caveats += [f"{result.site.get_display_name(name)} {text}." for text, applies in conditions.items() if applies]
    meters = [each.meter for each in result.counted_meters]
    if any(result.site.get_prices(each.name).is_default(each.commodity, each.unit) for each in meters):
        caveats.append("Cost and CO₂ use default prices and factors until you set your own in Settings.")
    return caveats


def describe_min_provable_saving(result: MeterSavings) -> str:
    if (fraction := result.min_provable_fraction) is None or not result.baseline:
        return result.status
    return (
        f"{fraction:.0%} of use, about {format_amount(fraction * result.baseline.yearly_use, result.meter.unit)} a year"
    )


def summarize_meter(result: MeterSavings) -> dict[str, str]:
    """Return the labelled results of a meter whose status is `OK`."""
    assert result.savings
    unit, prices, normalized = result.meter.unit, result.site.prices, result.normalized_savings
    persistence = "Too early to tell"
    if parts := result.persistence:
        change = (
            f"{parts.earliest.value:.0%} in the first {parts.day_count} days, {parts.latest.value:.0%} in the latest"
        )
        persistence = f"{_PERSISTENCE_LABELS[parts.state]}: {change}"
    return {
        "Avoided use": format_estimate(result.savings, unit, prices),
        "In a typical year": format_estimate(normalized, unit, prices) if normalized else "Needs a year, with weather",
        "Does it persist?": persistence,
    }


def summarize_baseline(result: MeterSavings) -> dict[str, str]:
    """Return the labelled facts of a meter's baseline, with Guideline 14's figures. It is empty without a baseline."""
    if not ((baseline := result.baseline) and (statistics := result.fit_statistics)):
        return {}
    periods = format_count(statistics.period_count, "bill" if result.is_billed else "day")
    placebo_count = format_count(len(result.placebo_ratios), "untreated meter")
    widening = f"widen the interval by {result.placebo_factor - 1:.0%}" if result.placebo_factor > 1 else "no widening"
    facts = {
        "Baseline period": f"{format_date_range(baseline.first, baseline.last)}, {periods}",
        "Parameters, p": str(statistics.parameter_count),
        "CV(RMSE), with n - p": f"{statistics.cv_rmse:.1%}",
        "NMBE, with n - p": f"{round(statistics.nmbe, 5) + 0:.3%}",
        "R²": f"{statistics.r_squared:.2f}",
        "Autocorrelation of residuals": f"{statistics.autocorrelation:.2f}",
        "Monthly CV(RMSE)": f"{baseline.monthly_cv_rmse:.1%}",
        "Level adjustment": f"{baseline.level_factor - 1:+.1%}",
        "Smallest provable saving": describe_min_provable_saving(result),
    }
    wide, narrow = result.compute_guideline_14_savings(), result.compute_guideline_14_savings(0.68)
    if wide and narrow:
        uncertainty = (
            f"{(narrow.upper - narrow.value) / narrow.value:.0%} of the saving" if narrow.value > 0 else "No saving"
        )
        facts |= {
            "Placebo test": f"{placebo_count}: {widening}",
            "Guideline 14's 90% interval": format_interval(wide, result.meter.unit, result.site.prices),
            "Guideline 14's uncertainty at 68%": uncertainty,
        }
    return facts
