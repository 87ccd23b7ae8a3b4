"""Table layouts of the same reference readings: 5, 3 and 4 kWh, hourly from 2024-01-15 00:00 in Berlin."""

# ruff: noqa: E501


def format_rows(header, template, hours=(0, 1, 2)):
    """Format `template` once per hour, with h = start hour, e = end hour, v = value and u = Unix time."""
    lines = [template.format(h=h, e=h + 1, v=(5, 3, 4)[h], u=1705273200 + 3600 * h) for h in hours]
    return "\n".join([header, *lines] if header else lines) + "\n"


# test id: (expected meter name, file content)
LAYOUTS = {
    "template": ("A", format_rows("meter,timestamp,kwh", "A,2024-01-15T0{h}:00:00+01:00,{v}")),
    "read output": ("A", format_rows("meter,timestamp,value,unit", "A,2024-01-15T0{h}:00:00+01:00,{v},kWh")),
    "newest first": ("Main", format_rows("time,Main (kWh)", "2024-01-15 0{h}:00,{v}", (2, 1, 0))),
    "unsorted": ("Main", format_rows("time,Main (kWh)", "2024-01-15 0{h}:00,{v}", (1, 2, 0))),
    "unnamed": ("file", format_rows("time,kWh", "2024-01-15 0{h}:00,{v}")),
    "value first": ("Main", format_rows("Main [kWh],time", "{v},2024-01-15 0{h}:00")),
    "row numbers": ("Main", format_rows(",time,Main (kWh)", "{h},2024-01-15 0{h}:00,{v}")),
    "tabs": ("Main", format_rows("time\tMain_kWh", "2024-01-15 0{h}:00\t{v},0")),
    "pipes": ("Main", format_rows("time | Main kWh", "2024-01-15 0{h}:00 | {v}.0")),
    "spaces": ("file", format_rows("date time kWh", "2024-01-15 0{h}:00   {v}.0")),
    "sep line": ("Main", format_rows("sep=;\nZeit;Main in kWh", "15.01.2024 0{h}:00;{v},00;")),
    "unit row": ("Main", format_rows("time,Main\n,kWh", "2024-01-15 0{h}:00,{v}")),
    "logger": ("Main", format_rows('"TOA5","X"\n"TIMESTAMP","RECORD","Main"\n"TS","RN","kW"\n"","","Avg"', '"2024-01-15 0{h}:00:00",{h},{v}')),
    "unit in cells": ("Main", format_rows("time,Main", "2024-01-15 0{h}:00,{v} kWh")),
    "unit in title": ("Main", format_rows("Hourly use in kWh\nContract: 50 kW\n\ntime,Main", "2024-01-15 0{h}:00,{v}")),
    "dated title": ("Main", format_rows("From,2024-01-01 00:00,7\ntime,Main (kWh)", "2024-01-15 0{h}:00,{v}")),
    "id in title": ("007", format_rows("Meter number:,007\n\ntime,Usage (kWh)", "2024-01-15 0{h}:00,{v}")),
    "numeric header": ("1001", format_rows("Unit,kWh\ntime,1001", "2024-01-15 0{h}:00,{v}")),
    "footer": ("Main", format_rows("time,Main (kWh)", "2024-01-15 0{h}:00,{v}") + "\nTotal,12\nMade on 2024-02-01\n"),
    "date and hour": ("file", format_rows("Date,Hour,kWh", "1/15/2024,{h},{v}")),
    "hour ending": ("file", format_rows("Date,Hour Ending,kWh", "1/15/2024,{e},{v}")),
    "date in parts": ("file", format_rows("Year,Month,Day,Hour,Minute,kWh", "2024,1,15,{h},0,{v}")),
    "end first": ("file", format_rows("To,From,kWh", "2024-01-15 0{e}:00,2024-01-15 0{h}:00,{v}")),
    "end only": ("file", format_rows("Interval end,kWh", "2024-01-15 0{e}:00,{v}")),
    "inclusive end": ("file", format_rows("Date,Start,End,kWh", "2024-01-15,{h}:00,{h}:59,{v}")),
    "clock range": ("file", format_rows("Date,Period,kWh", "2024-01-15,0{h}:00-0{e}:00,{v}")),
    "zone column": ("file", format_rows("time,Time zone,kWh", "2024-01-15 0{e}:00,EET,{v}").replace("time,", "start,")),
    "date once": ("file", "Date,Time,kWh\n15/01/2024,00:00,5\n,01:00,3\n,02:00,4\n"),
    "12-hour clock": ("file", "Date,Time,kWh\n1/15/24,12:00 AM,5\n1/15/24,1:00 am,3\n1/15/24,2 a.m.,4\n"),
    "utc header": ("file", "time_utc,kWh\n2024-01-14 23:00,5\n2024-01-15 00:00,3\n2024-01-15 01:00,4\n"),
    "excel days": ("file", "Date,kWh\n45306,5\n45306.04166667,3\n45306.08333333,4\n"),
    "non-meter columns": ("Usage", format_rows("time,Usage (kWh),Demand (kW),kVArh,Cost ($),Price per kWh,PF,Total kWh", "2024-01-15 0{h}:00,{v},9,1,2,3,1,{v}")),
    "id like a date": ("site-1-20", format_rows("meter,timestamp,kwh", "site-1-20,2024-01-15 0{h}:00,{v}")),
    "id as a float": ("1200000000001.0", format_rows("MPAN,time,kWh", "1200000000001.0,2024-01-15 0{h}:00,{v}")),
    "tariffs": ("A", format_rows("meter,time,rate,kWh", "A,2024-01-15 0{h}:00,T{v},{v}")),
    "label with unit": ("100", format_rows("MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time", "100,7,{v},Active Import Interval (kW),15-01-2024 0{e}:00")),
    "metadata table": ("Valeur", format_rows("Identifiant PRM;Date de debut;Date de fin;Unite;Pas en minutes\n123;15/01/2024;16/01/2024;W;\nHorodate;Valeur", "2024-01-15T0{e}:00:00+01:00;{v}000")),
    "reactive rows": ("A", format_rows("meter,time,value,unit", "A,2024-01-15 0{h}:00,{v},kWh\nA,2024-01-15 0{h}:00,1,kVArh")),
    "sensor rows": ("Gym kW", format_rows("time,point,value", "2024-01-15 0{h}:00,Gym kW,{v}\n2024-01-15 0{h}:00,Outside °C,1")),
}  # fmt: skip
