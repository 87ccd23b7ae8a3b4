"""Avoidable use that is habitual, and so never an incident."""
