"""The text of flagged bills, and the review as a table to hand out."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import pandas as pd

from ..analytics.bills.review import FLAGS, BillStatus, list_flagged_bills, review_bills
from ..domain.config import SiteConfig
from ..domain.meter import MeterLike
from ..domain.site import Site
from ..domain.time import DAY
from ..formatting import format_amount, format_count, format_date
from ..io.csv_output import to_csv

_HEADLINES = {
    BillStatus.OVERCHARGE: "billed for more than was metered",
    BillStatus.HIGH: "a bill is too high",
    BillStatus.LOW: "a bill is too low",
    BillStatus.OVERLAP: "two bills overlap",
    BillStatus.GAP: "a bill is missing",
}
_ADVICE = {
    BillStatus.OVERCHARGE: "Ask the supplier for the readings behind it.",
    BillStatus.HIGH: "Read the meter: if the bill is right, look for a leak or something left on.",
    BillStatus.LOW: "Read the meter: it may have stuck, or a catch-up may follow.",
    BillStatus.OVERLAP: "Check that these days were not paid for twice.",
    BillStatus.GAP: "Add it, or totals will leave these days out.",
}
_ESTIMATE_ADVICE = "It is an estimate: send the supplier a reading."
_MAX_SUMMARY_FLAGS = 3


@dataclass(frozen=True)
class BillFlag:
    meter: str
    key: str
    """It identifies the flag across runs."""
    title: str
    text: str
    cost: float | None
    """What was charged beyond the expected or the metered use."""


def describe_flags(flagged: pd.DataFrame, config: SiteConfig) -> list[BillFlag]:
    """Return the text of each row of `list_flagged_bills`."""
    return [
        BillFlag(
            row["meter"],
            f"{row['status']} {row['end']:%Y-%m-%d}: {row['meter']}",
            f"{config.get_display_name(row['meter'])}: {_HEADLINES[row['status']]}",
            f"{_describe_row(row)} {_ESTIMATE_ADVICE if row['is_estimated'] else _ADVICE[row['status']]}",
            row["excess_cost"] if row["excess_cost"] > 0.5 else None,
        )
        for _, row in flagged.iterrows()
    ]


def describe_bill_match(billed_name: str, meter_name: str) -> str:
    return f"The bills of {billed_name} agree with the readings of {meter_name}, so they count as that one meter."


def format_period(first: date, last: date) -> str:
    if first == last:
        return format_date(first, short=True)
    return f"{format_date(first, short=True, year=first.year != last.year)} to {format_date(last, short=True)}"


def _describe_row(row: pd.Series) -> str:
    period, days = format_period(row["start"], row["end"] - DAY), format_count((row["end"] - row["start"]).days, "day")
    if row["status"] == BillStatus.GAP:
        return f"No bill covers {period} ({days})."
    billed = format_amount(row["quantity"], row["unit"])
    if row["status"] == BillStatus.OVERLAP:
        return f"Two bills cover {period} ({days}, about {billed})."
    subject = "The bill" if row["bill_count"] == 1 else f"The total of {row['bill_count']} bills"
    if row["status"] == BillStatus.OVERCHARGE:
        return (
            f"{subject} for {period} is {billed}, but the meter recorded {format_amount(row['metered'], row['unit'])}."
        )
    basis = "for that weather" if row["has_weather"] else "from the other bills, without weather"
    return (
        f"{subject} for {period} is {billed}, against {format_amount(row['expected'], row['unit'])} expected {basis}."
    )


def _summarize_review(review: pd.DataFrame) -> str:
    bill_count, unchecked = review["bill_count"].sum(), review["bill_count"][review["status"] == BillStatus.UNCHECKED]
    remark = f" Too few bills or no weather to check: {unchecked.sum():,}." * bool(unchecked.sum())
    return f"Bills checked: {bill_count - unchecked.sum():,}. Flagged: {review['status'].isin(FLAGS).sum():,}.{remark}"


def tabulate_review(review: pd.DataFrame, config: SiteConfig, meters: Mapping[str, MeterLike]) -> pd.DataFrame:
    """Return `review` for a CSV file, with inclusive dates, and with each flag's cost and sentence."""
    flagged = list_flagged_bills(review, config, meters)
    sentences = pd.Series([flag.text for flag in describe_flags(flagged, config)], flagged.index, str)
    table = review.assign(excess_cost=flagged["excess_cost"].round(2), sentence=sentences)
    table = table.assign(start=table["start"].dt.strftime("%Y-%m-%d"), end=(table["end"] - DAY).dt.strftime("%Y-%m-%d"))
    return table.rename(columns={"start": "first_day", "end": "last_day"}).round(4)


def format_bill_check(site: Site) -> tuple[str, str, bytes]:
    """Return what `check` adds for the bills of `site`: a summary, the notes on its flags, and the CSV file."""
    review = review_bills(site)
    flags = describe_flags(list_flagged_bills(review, site, site.bills), site)
    lines = [f"{site.get_display_name(flag.meter)}: {flag.text}" for flag in flags]
    summary, notes = ("\n".join([*each, _summarize_review(review)]) for each in (lines[:_MAX_SUMMARY_FLAGS], lines))
    return summary, notes + "\n", to_csv(tabulate_review(review, site, site.bills))
