"""Builders of Green Button and NEM12 files."""

START_S = 1705273200  # midnight in Berlin, 15 January 2024


def format_elements(**fields):
    return "".join(f"<e:{tag}>{value}</e:{tag}>" for tag, value in fields.items() if value is not None)


def make_entry(url, related, content):
    links = "".join(f'<link rel="related" href="{href}"/>' for href in related)
    return f'<entry><link rel="self" href="{url}"/>{links}<content>{content}</content></entry>'


def make_block(values, start_s=START_S, length_s=3600, has_periods=True):
    """Return an IntervalBlock. A value is a number, a number followed by quality codes, or None for no reading."""
    readings = ""
    for index, value in enumerate(values):
        value, *qualities = value if isinstance(value, tuple) else [value]
        period = format_elements(duration=length_s, start=start_s + length_s * index) if has_periods else None
        flags = "".join(format_elements(ReadingQuality=format_elements(quality=code)) for code in qualities)
        fields = format_elements(timePeriod=period, powerOfTenMultiplier=3, value=value)  # one utility adds a false one
        readings += "" if value is None else format_elements(IntervalReading=flags + fields)
    interval = format_elements(interval=format_elements(duration=length_s * len(values), start=start_s))
    return format_elements(IntervalBlock=interval + readings)


def make_feed(*streams, service=0):
    """Return a feed of one usage point. A stream is its values or its blocks, and the fields of its ReadingType."""
    body = ""
    for number, (blocks, fields) in enumerate(streams):
        url, type_url = f"/UsagePoint/12345/MeterReading/{number}", f"/ReadingType/{number}"
        reading_type = format_elements(**{"uom": 72, "flowDirection": 1, "powerOfTenMultiplier": 3} | fields)
        body += make_entry(f"{url}/IntervalBlock/1", [], blocks if isinstance(blocks, str) else make_block(blocks))
        body += make_entry(type_url, [], format_elements(ReadingType=reading_type))
        body += make_entry(url, [type_url], "<e:MeterReading/>")
    point = format_elements(UsagePoint=format_elements(ServiceCategory=format_elements(kind=service)))
    body += make_entry("/UsagePoint/12345", [], point)
    body += make_entry("/Summary", [], format_elements(UsageSummary=format_elements(value=999)))
    namespaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:e="http://naesb.org/espi"'
    return f'<?xml version="1.0"?><feed {namespaces}>{body}</feed>'


GREEN_BUTTON = make_feed(
    ([5000, 3000], {"powerOfTenMultiplier": 0}),
    ([-1, -2], {"flowDirection": 19}),
    ([4, 1], {"flowDirection": 4}),
    ([9, 9], {"uom": 38}),
    ([9, 9], {"uom": 73}),
)
NEM12 = "\n".join(
    [
        "100,NEM12,202401170000,FROM,TO",
        "200,NMI0000001,E1B1Q1,1,E1,N1,M1,kWh,30,",
        "300,20240115" + ",2,1" * 24 + ",V,,,20240116000000,",
        "400,1,2,S14,1,",
        "400,3,47,A,,",
        "400,48,48,N,,",
        "200,NMI0000001,E1B1Q1,2,B1,N2,M1,Wh,30,",
        "300,20240115" + ",2,1" * 24 + ",A,,,20240116000000,",
        "200,NMI0000001,E1B1Q1,3,Q1,N3,M1,kVArh,30,",
        "300,20240115" + ",2,1" * 24 + ",A,,,20240116000000,",
        "200,NMI0000001,E1B1Q1,1,E1,N1,M1,KWH,15,",
        "300,20240116" + ",2,1" * 48 + ",A,,,20240117000000,",
        "900",
    ]
)
