"""The amounts of money in a bill table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ... import keywords
from ...read_options import ReadOptions
from ...read_result import Finding, quote_cell
from ...units import split_unit
from .number_parsing import parse_numbers
from .table import Column, Table

_CURRENCY = r"(?i)(?:\b[A-Z]{1,2})?[$€£¥₹]|\b(?:usd|eur|gbp|cad|aud|nzd|chf|nok|sek|dkk|kr)\b\.?"
_AMOUNT = keywords.Keywords(
    "amount, amt, spend, spent, expense*, billed, bill, invoice, total, *betrag, montant, importe?,"
    "net, gross, netto, brutto, incl?, excl?, ex, vat, tax"
)
_WHOLE = keywords.Keywords("*totals?, tota[al]l?e?, gross, incl?, including, brutto, ttc, gesamt*")
_PLAIN = keywords.Keywords("costs?, charges?, kosten, optional, current, usd, eur, gbp")
_NOT_COST = keywords.Keywords(
    "per, unit, rate, average, avg, daily, co2e?, carbon, emissions?, calori*, balance, budget*"
)
_CURRENT = keywords.Keywords("(?:current|new) (?:charges|amount|bill)")
_TAX = keywords.Keywords("vat, tax")


def move_currency_to_header(column: Column) -> Column:
    """Return `column` as numbers if its cells are such as "$1,200.00" or "12.50 CR", with the sign in its header."""
    cells = [cell for cell in column.sample if re.search(rf"{_CURRENCY}|\d ?cr$", cell)]
    if not cells or not re.fullmatch(r"(?i)[-−+(\d., '’)]+(cr)?", re.sub(_CURRENCY, "", cells[0])):
        return column
    labels = pc.utf8_trim_whitespace(pc.replace_substring_regex(column.normalize_labels(), _CURRENCY, ""))
    for pattern, replacement in ((r"(?i)^(.*\d) ?cr$", r"-\1"), (r"^\( ", "(")):
        labels = pc.replace_substring_regex(labels, pattern, replacement)
    sign = re.search(_CURRENCY, " ".join(cells))
    return replace(column, values=labels, header=f"{column.header} {sign[0]}" if sign else column.header)


def find_cost_columns(columns: list[Column]) -> list[Column]:
    """Return the columns that hold amounts of money, as opposed to prices."""

    def is_cost(column: Column) -> bool:
        header = column.header
        if not column.is_numeric or _NOT_COST.occurs_in(header) or re.search(r"/\s?[^\W\d]", header):
            return False
        if re.search(_CURRENCY, " ".join([header, *(cell for cell in column.metadata[:1] if len(cell) < 4)])):
            return True
        return not split_unit(header)[1] and (keywords.MONEY.occurs_in(header) or _is_amount(header, columns))

    found = list(filter(is_cost, columns))
    return found if any(not _TAX.covers(column.header) for column in found) else []


def _is_amount(header: str, columns: list[Column]) -> bool:
    """A header such as "Amount" or "Total" means money only beside a column that is plainly the quantity."""
    words = keywords.remove_keywords(header, keywords.PAYMENT, keywords.GAS, keywords.ELECTRICITY, keywords.WATER)
    others = (column.header for column in columns if column.is_numeric and column.header != header)
    return _AMOUNT.covers(words) and any(split_unit(each)[1] or keywords.USE.occurs_in(each) for each in others)


def parse_cost(table: Table, columns: list[Column], options: ReadOptions) -> np.ndarray | None:
    """Return the whole cost of each row: the largest of `columns` that is named as a whole, or else their sum.

    Current charges take precedence over a total due, which includes the balance of earlier bills.
    """
    if not columns:
        return None
    totals = [column for column in columns if _WHOLE.occurs_in(column.header)]
    if all(keywords.PAYMENT.occurs_in(column.header) for column in totals):
        totals = [column for column in columns if _CURRENT.occurs_in(column.header)] or totals
    totals = totals or [column for column in columns if not keywords.remove_keywords(column.header, _PLAIN, _AMOUNT)]
    costs = {
        column: parse_numbers(table, column, options) / (100 if _is_minor_unit(column.header) else 1)
        for column in totals or columns
    }
    used = [max(totals, key=lambda column: np.nansum(costs[column]))] if totals else columns
    if len(columns) > 1:
        headers = " plus ".join(quote_cell(column.header) for column in used)
        table.findings.append(Finding("cost", f"The cost was read from {headers}."))
    return pd.DataFrame([costs[column] for column in used]).sum(min_count=1).to_numpy()


def _is_minor_unit(header: str) -> bool:
    return bool(re.search(r"(?i)\b(pence|cents?)\b|\(p\)", header))
