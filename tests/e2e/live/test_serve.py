"""The server: who may look, its limits, and its stream."""
import os
import socket
from itertools import islice
from pathlib import Path

import pytest

from harness import wait_for
from live import Server

ROUTES = ["/", "/GPU-Utilization", "/GPU-Resources", "/PCI-Throughput", "/CPU-Utilization",
          "/Machine-Resources", "/GPU-Memory", "/GPU-Power", "/NVLink-Throughput", "/metrics"]


def test_every_route_needs_the_token(gpuwhy):
    server = Server(gpuwhy)
    assert server.url.hostname == "127.0.0.1" and len(server.token) == 48
    for route in *ROUTES, "/stream", "/absent":
        for path, headers in [(route, {}), (f"{route}?token=", {}),
                              (f"{route}?token={server.token[:-1]}", {}),
                              (route, {"Authorization": "Bearer " + "0" * 48})]:
            assert server.request(path, headers).status == 403
    assert {server.request(f"{route}?token={server.token}", {}).status for route in ROUTES} == {200}
    assert server.request("/absent").status == 404
    assert server.token != Server(gpuwhy).token and len(server.get("/")) < 200_000
    server.stop()


def test_a_token_from_the_environment(gpuwhy):
    gpuwhy.env["GPUWHY_TOKEN"] = "a b&c"
    server = Server(gpuwhy)
    assert server.token == "a b&c" and server.request(f"/?{server.url.query}", {}).status == 200


def test_with_no_token_the_host_header_is_checked(gpuwhy):
    server = Server(gpuwhy, "--no-token")
    statuses = {host: server.request("/", {"Host": host}).status for host in (
        "localhost:8000", "127.0.0.1", "[::1]:5000", socket.gethostname(), "other.example",
        "localhost.example", "127.0.0.1.example:5000")}
    assert list(statuses.values()) == [200] * 4 + [403] * 3 and server.url.query == ""


def test_a_prefix_makes_no_difference(gpuwhy):
    server = Server(gpuwhy)
    assert server.get("/node/n1/5000/GPU-Power") == server.get("/")
    assert "gpuwhy_live 1" in server.get("/node/n1/5000/metrics")


def test_a_trailing_slash_leads_to_the_page(gpuwhy):
    server = Server(gpuwhy)
    reply = server.request("/proxy/GPU-Power/?host=n1")
    assert (reply.status, reply.getheader("Location")) == (302, "../GPU-Power?host=n1")
    assert server.request("/proxy/").status == 200


def test_a_port_that_is_taken(gpuwhy):
    port = Server(gpuwhy).url.port
    errors = gpuwhy("serve", "--port", port, status=1).stderr
    assert f"port {port}: Address already in use" in errors
    gpuwhy("serve", "--port", 70000, status=2)


def test_large_and_strange_requests(gpuwhy):
    server = Server(gpuwhy)
    for request in (b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000 + b"\r\n\r\n", b"\0\xff\r\n\r\n",
                    b"GET / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n",
                    b"POST / HTTP/1.1\r\n\r\n", b"GET /?%&=&token HTTP/1.1\r\n\r\n"):
        with server.connect() as connection:
            connection.sendall(request)
            assert int(connection.recv(100).split()[1]) >= 400
    assert server.request("/", method="HEAD").read() == b""
    assert server.snapshot("history=nonsense&since_s=99999999999999999&step_ns=-1")["readings"]
    server.stop()


def test_idle_connections_keep_nobody_out(gpuwhy):
    server = Server(gpuwhy)
    idle = [server.connect() for _ in range(700)]
    assert "gpuwhy_live 1" in server.get("/metrics")
    assert len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())) < 550
    assert idle[0].recv(1) == b""
    server.stop()


def test_a_viewer_that_never_reads_is_cut_off(gpuwhy):
    gpuwhy.double("gpus=64")
    server = Server(gpuwhy, "-i", "20ms")
    query = "history=util_pct,power_w,temp_c,mem_used_bytes,sm_clock_mhz,mem_clock_mhz"
    descriptors = Path(f"/proc/{server.process.pid}/fd")
    before = len(list(descriptors.iterdir()))
    with server.connect() as deaf:
        deaf.sendall(f"GET /stream?token={server.token}&{query} HTTP/1.1\r\n\r\n".encode())
        assert deaf.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: len(list(descriptors.iterdir())) == before)
    assert len(list(islice(server.events(query), 5))) == 5
    server.stop()


@pytest.mark.threads
def test_a_new_viewer_gets_the_history_and_then_only_news(gpuwhy):
    server = Server(gpuwhy, "-i", "0.1")
    began = server.snapshot()["readings"]["last"]
    wait_for(lambda: server.snapshot()["readings"]["last"] > began + 12)
    events = server.events("history=power_w&latest=temp_c")
    first, *later = islice((data for kind, data in events if kind == "readings"), 6)
    gpus = {gpu["label"]: str(gpu["id"]) for gpu in server.status()["gpus"]}
    assert first["from"] == first["first"] and first["step_ns"] == 10**8
    assert set(first["devices"][gpus["1"]]["power_w"]) - {None} == {210.5}
    assert first["devices"][gpus["1"]]["temp_c"] == [61]
    assert later[-1]["last"] > first["last"] and later[-1]["from"] > first["first"] + 5


def test_the_readings_of_a_lost_gpu_become_unknown(gpuwhy):
    gpuwhy.double("lose=:1,while=fault")
    server = Server(gpuwhy)
    wait_for(lambda: server.values("gpu_power_watts") == [200.5, 210.5])
    Path("fault").touch()
    wait_for(lambda: "gpu-lost" in [note["code"] for note in server.status()["notes"]])
    wait_for(lambda: server.values("gpu_power_watts") == [200.5])


def test_with_no_driver_it_says_so_and_shows_the_host(gpuwhy):
    gpuwhy.double("init=9")
    status = Server(gpuwhy).status()
    assert status["verdict"] == "No GPU is being read." and len(status["hosts"]) == 1
    assert [note["code"] for note in status["notes"]] == ["sensor-failed"]


@pytest.mark.slow
def test_the_time_before_a_job_came_is_not_held_against_it(gpuwhy):
    gpuwhy.double("follow")
    server = Server(gpuwhy)
    began = server.snapshot()["readings"]["last"]
    wait_for(lambda: server.snapshot()["readings"]["last"] > began + 55)
    Path("jobs").write_text(f"{os.getpid()} 0 9000 98\n")
    wait_for(lambda: server.status()["processes"])
    assert server.status()["findings"] == []
    Path("jobs").write_text(f"{os.getpid()} 0 9500 10\n")
    wait_for(lambda: server.status()["findings"])
