"""The time that the pages take, for a job of 30 million events."""
from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import threading
import time
from typing import Any
from urllib.request import urlopen

from analysis import TRACES, TRAINING_TRACE, repeat_trace
from measure import GPUWHY, ROOT, has_samples, measured, start

EVENTS = 30_000_000
ZOOMS = 20
ZOOM_S = 0.004


def fetch(url: str, route: str, query: str = "") -> tuple[float, bytes]:
    """`url` is what serve printed."""
    began = time.perf_counter()
    body = urlopen(f"{url.replace('/Report', '/' + route)}&{query}".rstrip("&")).read()
    return time.perf_counter() - began, body


def slowest_scrape(url: str, reader: threading.Thread) -> float:
    waits = []
    reader.start()
    while reader.is_alive():
        waits.append(fetch(url, "metrics")[0])
        time.sleep(0.02)
    return max(waits)


def zoom_times(url: str, duration: float) -> list[float]:
    """Each is of a random moment, and must have events, none of them merged."""
    times: list[float] = []
    moments = random.Random(1)
    while len(times) < ZOOMS:
        at = moments.uniform(0, duration)
        wait, body = fetch(url, "detail", f"from_s={at}&to_s={at + ZOOM_S}")
        detail: Any = json.loads(body)
        assert detail["timeline"]["resolution_s"] == 0
        times += [wait] if detail["timeline"]["tracks"] else []
    return times


def measure_server(whole: float) -> None:
    def read_to_the_end() -> None:
        while b"reading" in fetch(url, "progress")[1]:
            time.sleep(0.05)
        print(f"  the report is there after {time.perf_counter() - began:.1f} s")
        fetch(url, "detail", "from_s=0&to_s=1e6")

    began = time.perf_counter()
    server = start([GPUWHY, "serve", "--port", 0, "t.gpuwhy"])
    assert server.stdout
    url = server.stdout.readline().strip()
    urlopen(url).read()
    first = time.perf_counter() - began
    scrape = slowest_scrape(url, threading.Thread(target=read_to_the_end))
    zooms = zoom_times(url, json.loads(fetch(url, "detail", "to_s=1e6&correlation=1")[1])["to_s"])
    print(f"  the first page after {first:.2f} s ({first / whole:.3f}x); /metrics beside the reads "
          f"within {scrape * 1e3:.0f} ms ({scrape / whole:.4f}x); a zoom to single events in "
          f"{statistics.median(zooms) * 1e3:.0f} ms, and {max(zooms) * 1e3:.0f} at most")
    server.terminate()
    server.wait()


def pages() -> None:
    """30 million events, served and as an offline report, beside a whole analysis."""
    if not has_samples():
        return
    for name in *TRACES, TRAINING_TRACE:
        repeat_trace(name, EVENTS)
        os.utime("t.gpuwhy", (0, 0))  # A recent file would be followed first.
        whole = measured([GPUWHY, "analyze", "t.gpuwhy"])[0]
        print(f"{name}: analysed in {whole:.1f} s", flush=True)
        measure_server(whole)
        wall = measured([GPUWHY, "analyze", "t.gpuwhy", "--force-overwrite", "-o", "t.html"])[0]
        print(f"  offline: {os.path.getsize('t.html') / 1e6:.1f} MB, written in {wall:.1f} s "
              f"({wall / whole:.2f}x)", flush=True)
        subprocess.run(["node", ROOT / "bench/open_report.js", "t.html"], check=True)
