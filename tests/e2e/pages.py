"""Reads the data that an HTML page embeds."""
import json
import re
from pathlib import Path

FIELDS = 10


def data_of(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.S)[1])


def report(gpuwhy, *paths):
    gpuwhy("analyze", *paths, "-o", "r.html")
    return Path("r.html").read_text()


def counts(data):
    """How many events each of the timeline's slices stands for."""
    return [count for track in data["timeline"]["tracks"] for count in track["slices"][4::FIELDS]]


def slices(timeline, track):
    found, start = [], 0
    for at in range(0, len(track["slices"]), FIELDS):
        after, _, name, *_, arguments, _, correlation = track["slices"][at:at + FIELDS]
        start += after
        found.append({"start": start, "name": timeline["names"][name], "correlation": correlation,
                      "arguments": timeline["arguments"][arguments - 1] if arguments else []})
    return found
