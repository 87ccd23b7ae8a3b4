"""The weather model that bills, league tables, targets, budgets and savings share."""
