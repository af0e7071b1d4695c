"""The server answers while it reads, and bounds what viewers can cost."""
import json
import os
import socket
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, wait_for
from live import Server
from logs import launched
from pages import counts, data_of, slices


def trace():
    return json.dumps([each for i in range(1, 50) for each in launched("k", 100 * i, 50)])


def ask(server, path):
    """Sends a request, and leaves its reply unread."""
    connection = server.connect()
    connection.sendall(f"GET {path}&token={server.token} HTTP/1.1\r\n\r\n".encode())
    return connection


def status_of(connection):
    with connection:
        return int(connection.recv(12, socket.MSG_WAITALL).split()[1])


@pytest.mark.threads
def test_every_route_answers_while_the_job_is_still_being_read(gpuwhy):
    os.mkfifo("pipe")
    server = Server(gpuwhy, "pipe", ready=False)
    waiting = server.request("/Report")
    assert (server.url.path, waiting.status) == ("/Report", 202)
    assert data_of(waiting.read().decode()) is None
    assert server.progress()["progress"]["stage"] == "Opening the files"
    assert server.status()["verdict"] == "The files are being read."
    assert server.values("live") == [0] and server.request("/").status == 200

    Path("pipe").write_text(trace())
    wait_for(lambda: server.progress()["state"] == "finished")
    assert len(counts(data_of(server.get("/Report")))) == 98
    server.stop()


@pytest.mark.threads
def test_a_viewers_newer_request_replaces_its_older_ones(gpuwhy):
    os.mkfifo("pipe")
    server = Server(gpuwhy, "pipe", ready=False)
    other = ask(server, "/detail?from_s=0&to_s=1&viewer=b")
    older = ask(server, "/detail?from_s=0&to_s=1&viewer=a")
    for _ in range(10):
        assert server.progress()["state"] == "reading"
        older, replaced = ask(server, "/detail?from_s=0&to_s=1&viewer=a"), older
        assert status_of(replaced) == 204
    Path("pipe").write_text(trace())
    assert status_of(older) == status_of(other) == 200
    server.stop()


def test_a_request_whose_viewer_has_gone_gives_up_its_place(gpuwhy):
    os.mkfifo("pipe")
    server = Server(gpuwhy, "pipe", ready=False)
    for viewer in range(50):
        ask(server, f"/detail?from_s=0&to_s=1&viewer={viewer}").close()
    assert server.progress()["state"] == "reading"
    last = ask(server, "/detail?from_s=0&to_s=1&viewer=last")
    Path("pipe").write_text(trace())
    assert status_of(last) == 200


def test_it_stops_at_once_in_the_middle_of_a_read(gpuwhy):
    os.mkfifo("pipe")
    server = Server(gpuwhy, "pipe", ready=False)
    with ask(server, "/detail?from_s=0&to_s=1&viewer=a"):
        assert server.progress()["state"] == "reading"
        server.stop()


def test_a_file_that_turns_out_to_be_unreadable_ends_the_server(gpuwhy):
    os.mkfifo("pipe")
    server = Server(gpuwhy, "pipe", ready=False)
    Path("pipe").write_text("nothing\n")
    assert server.process.wait(timeout=PATIENCE) == 1 and "pipe" in server.process.stderr.read()


def test_a_detail_can_be_of_one_launch_and_its_work(gpuwhy):
    Path("t.json").write_text(trace())
    server = Server(gpuwhy, "t.json")
    timeline = data_of(server.get("/Report"))["timeline"]
    wanted = slices(timeline, timeline["tracks"][1])[7]["correlation"]
    timeline = json.loads(server.get(f"/detail?from_s=0&to_s=1&correlation={wanted}"))["timeline"]
    assert [(each["name"], each["correlation"]) for track in timeline["tracks"]
            for each in slices(timeline, track)] == [("cudaLaunchKernel", wanted), ("k", wanted)]
    server.stop()


def resident_mb(pid, field):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


@pytest.mark.heavy
def test_a_crowd_that_stops_reading_costs_little_and_keeps_nobody_out(gpuwhy):
    subprocess.run([BUILD / "libexec/make-recording", "r.gpuwhy", "80", "3m"], check=True)
    os.utime("r.gpuwhy", (0, 0))
    server = Server(gpuwhy, "r.gpuwhy")
    query = "history=util_pct,power_w,temp_c,mem_used_bytes"
    before = resident_mb(server.process.pid, "VmHWM")
    healthy = server.events("latest=power_w")
    next(healthy)
    crowd = [ask(server, path) for path in (f"/stream?{query}", "/Report?") * 100]
    assert len(server.values("gpu_power_watts")) == 80
    readings = next(data for kind, data in server.events(query) if kind == "readings")
    assert len(readings["devices"]) == 81 and len(list(islice(healthy, 30))) == 30
    assert resident_mb(server.process.pid, "VmHWM") < before + 60
    for connection in crowd:
        connection.close()
    server.stop()
