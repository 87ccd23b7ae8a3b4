"""From predictions to incidents: residuals, alarms, tracking, classification, sizing and grouping."""
