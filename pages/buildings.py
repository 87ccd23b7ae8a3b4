"""The Buildings page: the league table, the budget and the bills."""

from pages.components.bills import show_bills
from pages.components.budget import show_budget
from pages.components.league import show_league_table
from pages.components.tabs import show_open_tab

show_open_tab({"League table": show_league_table, "Budget": show_budget, "Bills": show_bills}, "view")
