"""Budget files, in the layouts that users save."""

import calendar

import pytest

from core.domain.year import Year
from core.errors import MeterwatchError
from core.io.budget_file import read_budget_file
from core.io.files import Upload

LINES = [("School", "electricity"), ("School", "gas"), ("Depot", "gas")]
MONTH_HEADER = ",".join(["Building", *calendar.month_abbr[1:], "Total"])


def read_text(text, year=Year(2024)):
    return read_budget_file(Upload("budgets.csv", text.encode()), year, LINES)


@pytest.mark.parametrize(
    "text",
    [
        "Building,Commodity,Budget\nSchool,electricity,12000\nSchool,gas,800.5\nDepot,,300\n",
        "Budgets 2024;;\n\nSITE;Fuel;Budget (€)\n"
        "school;Electric;12.000\n;Natural gas;800,50\n;;\nDepot;Gas;300\nTotal;;1\n",
        'Building,Electricity,Gas budget,Total\nSchool,"$12,000",800.50,12800.5\nDepot,0,300,300\n',
        "Building,Commodity,Budget 2023,Budget 2024\nSchool,power,1,12000\nSchool,gas,1,800.5\nDepot,gas,1,300\n",
        "Name,Utility,Year,Amount\nDepot,gas,2023,1\n"
        "School,power,2024,12 000\nSchool,gas,2024,800.5\nDepot,gas,2024,300\n",
    ],
)
def test_layouts_give_the_same_budgets(text):
    assert read_text(text) == dict(zip(LINES, [12000, 800.5, 300], strict=True))


def test_month_columns_are_ordered_by_the_fiscal_year():
    amounts = read_text(f"{MONTH_HEADER}\nDepot,1,2,3,4,5,6,7,8,9,10,11,12,78\n", Year(2024, 4))
    assert amounts == {("Depot", "gas"): [4, 5, 6, 7, 8, 9, 10, 11, 12, 1, 2, 3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Building,Budget\nAnnex,5\n", 'Row 2 .* named "Annex"'),
        ("Building,Budget\nSchool,5\n", "must be electricity or gas"),
        ("Building,Budget\nDepot,-5\n", "at least 0"),
        ("Building,Budget\nDepot,5\nDepot,6\n", "Row 3 .* earlier row"),
        ("Building,Budget (kWh)\nDepot,5\n", "currency units"),
        ("Building,Year,Budget\nDepot,2020,5\n", "no budget for the year 2024"),
        (f"{MONTH_HEADER}\nDepot,1,2\n", "2 of the 12 months"),
    ],
)
def test_invalid_file_is_refused_with_its_cause(text, message):
    with pytest.raises(MeterwatchError, match=message):
        read_text(text)
