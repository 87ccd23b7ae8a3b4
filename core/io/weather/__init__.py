"""Outdoor temperature and solar irradiance, from files or from Open-Meteo."""
