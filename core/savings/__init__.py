"""Savings of energy projects, by IPMVP Option C."""
