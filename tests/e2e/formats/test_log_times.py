"""Dates that can be read two ways, clock changes, and times that cannot be right."""
import json
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from pytest import approx

from harness import counts, notes
from logs import query, stamp, table

HEADER = "timestamp, index, power.draw [W]\n"
SMI = "%Y/%m/%d %H:%M:%S.000"


def log(start, ticks, period=60, form=SMI, zone="UTC", gpus=1):
    """Each GPU draws 100 W. `start` is in UTC."""
    times = [(start + timedelta(seconds=i * period)).astimezone(ZoneInfo(zone))
             for i in range(ticks)]
    return HEADER + "".join(f"{time:{form}}, {gpu}, 100\n" for time in times for gpu in range(gpus))


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


@pytest.mark.parametrize("form", ["%d-%m-%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%d/%m/%y %T"])
@pytest.mark.parametrize("day", [2, 3, 5, 12])
@pytest.mark.parametrize("ticks, period", [(5, 60), (2400, 0.1)])
def test_the_order_of_day_and_month_that_gives_a_steady_log_wins(gpuwhy, form, day, ticks, period):
    start = utc(2025, 3, day, 23, 57)
    report = gpuwhy.analyze_text(log(start, ticks, period, form + ".%f"))
    assert report["start_unix_s"] == start.timestamp() and report["notes"] == []
    assert report["energy_j"] == approx(100 * (ticks - 1) * period)


def test_a_pipe_that_shows_the_order_late_is_read_as_a_file_is(gpuwhy):
    text = log(utc(2025, 3, 5, 23, 30), 2000, 1, "%d/%m/%Y %T")
    report = json.loads(gpuwhy("analyze", "--json", "-", input=text).stdout)
    assert report["duration_s"] == 1999 and report["notes"] == []
    assert report["start_unix_s"] == utc(2025, 3, 5, 23, 30).timestamp()


@pytest.mark.parametrize("ticks", [5, 2000])
def test_a_date_that_stays_ambiguous_gets_a_note(gpuwhy, ticks):
    report = gpuwhy.analyze_text(log(utc(2025, 3, 5, 10), ticks, 1, "%m/%d/%Y %T"))
    assert report["start_unix_s"] == utc(2025, 3, 5, 10).timestamp() and counts(report) == [ticks]
    assert "log.txt:2: this date is ambiguous" in notes(report)["ambiguous-date"]


CHANGES = [("America/New_York", utc(2025, 3, 9, 6, 30)), ("Europe/Berlin", utc(2025, 3, 30, 0, 30)),
           ("America/New_York", utc(2025, 11, 2, 5)), ("Europe/London", utc(2025, 10, 26, 0, 30))]


@pytest.mark.parametrize("zone, start", CHANGES)
def test_a_clock_change_in_its_own_zone(gpuwhy, zone, start):
    gpuwhy.env["TZ"] = zone
    report = gpuwhy.analyze_text(log(start, 151, zone=zone, gpus=2))
    assert (report["start_unix_s"], report["duration_s"]) == (start.timestamp(), 9000)
    assert report["energy_j"] == 1800000 and report["notes"] == []


@pytest.mark.parametrize("zone, start", CHANGES)
def test_a_clock_change_read_in_another_zone_is_named(gpuwhy, zone, start):
    report = gpuwhy.analyze_text(log(start, 151, zone=zone, gpus=2))
    assert "clock change" in notes(report)["clock-change"] and counts(report) == [151, 151]
    assert "TZ=UTC" in notes(report)["clock-change"]
    assert report["duration_s"] == (12600 if start.month == 3 else 9000)


def test_a_clock_change_that_the_log_did_not_have(gpuwhy):
    gpuwhy.env["TZ"] = "America/New_York"
    assert "clock-change" in notes(gpuwhy.analyze_text(log(utc(2025, 3, 9, 1, 30), 151)))


@pytest.mark.parametrize("zone, known", [
    ("America/NewYork", False), ("America", False), ("PST", False), (":Europe/Berlin", True),
    ("CET-1CEST,M3.5.0,M10.5.0/3", True), ("<+03>-3", True), ("", True)])
def test_a_mistyped_zone(gpuwhy, zone, known):
    gpuwhy.env["TZ"] = zone
    said = notes(gpuwhy.analyze_text(query()))
    assert said == {} if known else f"TZ={zone} is not a time zone" in said["unknown-time-zone"]
    assert gpuwhy.analyze_text(log(utc(2025, 3, 9), 3, form="%FT%TZ"))["notes"] == []


def test_a_heading_that_says_utc(gpuwhy):
    gpuwhy.env["TZ"] = "Asia/Tokyo"
    report = gpuwhy.analyze_text(log(utc(2025, 3, 9), 3).replace("timestamp", "timestamp (UTC)"))
    assert report["start_unix_s"] == utc(2025, 3, 9).timestamp()


@pytest.mark.parametrize("year", ["1970", "2099", "2024", "1900", "9999"])
@pytest.mark.parametrize("ticks, wild", [(9, 0), (9, 4), (9, 8), (3000, 1023), (3000, 2999)])
def test_a_row_with_a_wild_date_is_dropped(gpuwhy, year, ticks, wild):
    lines = log(utc(2025, 3, 4, 10), ticks, 1).splitlines(True)
    lines[1 + wild] = year + lines[1 + wild][4:]
    report = gpuwhy.analyze_text("".join(lines))
    assert counts(report) == [ticks - 1] and report["lost"]["samples"] == 1
    assert report["duration_s"] == ticks - 1 - (wild in (0, ticks - 1))
    assert report["energy_j"] == 100 * report["duration_s"]
    assert [f"log.txt:{wild + 2}:" in note["message"] for note in report["notes"]] == [True]


@pytest.mark.parametrize("off", [-3600, -40, 40, 86400])
def test_a_row_that_strays_and_comes_back_is_dropped(gpuwhy, off):
    report = gpuwhy.analyze_text(HEADER + "".join(
        f"{stamp(i + off * (i == 5))}, {gpu}, 100\n" for i in range(12) for gpu in range(2)))
    assert (report["duration_s"], report["lost"]["samples"], report["energy_j"]) == (11, 2, 2200)


@pytest.mark.parametrize("year", ["1970", "2099", "1601"])
def test_a_table_with_a_wild_date_is_dropped(gpuwhy, year):
    report = gpuwhy.analyze_text("".join(
        table(i).replace("2024", year if i == 2 else "2024") for i in range(5)))
    assert counts(report) == [4, 4] and (report["duration_s"], report["lost"]["samples"]) == (4, 2)


def test_a_clock_that_is_set_back_loses_nothing(gpuwhy):
    report = gpuwhy.analyze_text(HEADER + "".join(
        f"{stamp(i - 20 * (i >= 60))}, 0, 100\n" for i in range(100)))
    assert counts(report) == [100] and "goes back by 19" in notes(report)["clock-step"]


def test_a_log_whose_clock_was_never_set(gpuwhy):
    assert gpuwhy.analyze_text(log(utc(1970, 1, 1, 5), 5))["energy_j"] == 24000
