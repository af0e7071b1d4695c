"""The data in the HTML report. tests/browser looks at the page."""
import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, main_thread_ticks, wait_for
from live import Server
from logs import event

FIELDS = 10


def data_of(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.S)[1])


def counts(data):
    return [count for track in data["timeline"]["tracks"] for count in track["slices"][4::FIELDS]]


def report(gpuwhy, *paths):
    gpuwhy("analyze", *paths, "-o", "r.html")
    return Path("r.html").read_text()


def test_a_small_trace_has_each_event_and_nothing_to_fetch(gpuwhy):
    names = ["</script><script>alert(1)</script>", "<!--<script>", "a\\</b\u2028"]
    Path("t").write_text(json.dumps([event("kernel", name, 10 * i, 3) for i, name in
                                     enumerate(names)]))
    html = report(gpuwhy, "t")
    assert data_of(html)["timeline"]["names"][:2] == names[:2] and counts(data_of(html)) == [1] * 3
    assert html.count("</script>") == 2 and not re.search(r'(src|href)="(?!data:)', html)


@pytest.mark.vendor
def test_a_large_one_is_merged_and_serve_goes_down_to_each_event(gpuwhy):
    gpuwhy("profile", "-o", "p.gpuwhy", BUILD / "libexec/nvtx-pairs", 1_000_000)
    data = data_of(report(gpuwhy, "p.gpuwhy"))
    tables = gpuwhy.analyze("p.gpuwhy")
    total = sum(row["count"] for row in tables["ranges"] + tables["marks"])
    assert sum(counts(data)) == total >= 1_000_000 and len(counts(data)) <= 160_000

    server = Server(gpuwhy, "p.gpuwhy")
    assert server.url.path == "/Report" and data_of(server.get("/Report"))["served"]
    slices = data["timeline"]["tracks"][0]["slices"]
    middle = sum(slices[:len(slices) // FIELDS // 2 * FIELDS + 1:FIELDS]) / 1e9
    detail = counts(json.loads(server.get(f"/detail?from_s={middle}&to_s={middle + 0.0005}")))
    assert set(detail) == {1} and len(detail) > 3
    for span in "from_s=nan&to_s=inf", "from_s=5&to_s=-1e300", "from_s=1e300":
        assert json.loads(server.get(f"/detail?{span}"))["timeline"]
    server.stop()


@pytest.mark.heavy
@pytest.mark.slow
def test_a_report_that_takes_longer_to_read_than_a_client_may_idle_is_served(gpuwhy):
    subprocess.run([BUILD / "libexec/make-ranks", ".", "1", "2000000"], check=True)
    os.utime("rank0.gpuwhy", (0, 0))  # A recent file would be followed.
    server = Server(gpuwhy, "rank0.gpuwhy")
    used = main_thread_ticks(server.process.pid)
    with ThreadPoolExecutor() as pool:
        page = pool.submit(server.get, "/Report")
        wait_for(lambda: main_thread_ticks(server.process.pid) > used + 2 or page.done())
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(31)
        server.process.send_signal(signal.SIGCONT)
        assert data_of(page.result())["served"]


@pytest.mark.heavy
def test_it_stays_under_10_mb_with_long_and_distinct_names(gpuwhy):
    Path("t").write_text(json.dumps([event("kernel", f"{i}" + '</"' * 120, i * 1e5, 9e4)
                                     for i in range(150_000)]))
    html = report(gpuwhy, "t")
    assert len(html.encode()) < 10_000_000 and sum(counts(data_of(html))) == 150_000


def test_a_live_host_has_no_report(gpuwhy):
    assert Server(gpuwhy).request("/Report").status == 404
