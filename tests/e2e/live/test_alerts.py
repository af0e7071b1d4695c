"""What a live view says at its top, and what it must not say."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import HOLD, recorder_of, release, wait_for
from live import Server, start_rank
from logs import query


def alerts(server):
    return [(alert["tone"], alert["text"]) for alert in server.status()["alerts"]]


def says(server, tone, pattern):
    wait_for(lambda: any(its_tone == tone and re.fullmatch(pattern, text)
                         for its_tone, text in alerts(server)))


def kill(monitor):
    os.kill(recorder_of(monitor), signal.SIGKILL)
    monitor.kill()


@pytest.mark.slow
def test_a_node_that_is_killed_and_one_that_ends(gpuwhy):
    ranks = [start_rank(gpuwhy, rank, host=rank) for rank in range(3)]
    server = Server(gpuwhy, ".")
    wait_for(lambda: len(server.values("gpu_power_watts")) == 6)
    kill(ranks[1])
    says(server, "warning", r"No reading from n1 for \d+ s\.")
    wait_for(lambda: len(server.values("gpu_power_watts")) == 4)
    shown = server.snapshot("latest=power_w&host=n1")
    assert shown["status"]["tone"] == "warning" and "n1" in shown["status"]["verdict"]
    (gpu, _) = (gpu for gpu in shown["status"]["gpus"] if gpu["host"] == "n1")
    readings = shown["readings"]["devices"][str(gpu["id"])]
    assert readings["age_s"][0] >= 5 and readings["power_w"] == [200.5]

    ranks[2].terminate()
    says(server, "quiet", r"Recording has ended on n2\.")
    kill(ranks[0])
    says(server, "warning", r"No reading from n0 and n1 for \d+ s\.")


def test_readings_that_were_old_before_serve_began_are_not_of_now(gpuwhy):
    monitor = gpuwhy.start("monitor", "-o", "m.gpuwhy")
    wait_for(lambda: gpuwhy.recorded_so_far("m.gpuwhy"))
    kill(monitor)
    time.sleep(6)
    server = Server(gpuwhy, "m.gpuwhy")
    wait_for(lambda: server.status()["gpus"])
    assert server.values("gpu_power_watts") == []


@pytest.mark.parametrize("status, tone, pattern", [
    (0, "quiet", r"The job has ended\."), (1, "error", r"The job failed with exit status 1 .*")])
def test_a_job_that_ends_or_fails(gpuwhy, status, tone, pattern):
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c", f"{HOLD}; exit {status}")
    wait_for(lambda: gpuwhy.recorded_so_far("r.gpuwhy"))
    server = Server(gpuwhy, "r.gpuwhy")
    wait_for(lambda: server.status()["state"] == "following")
    release(job)
    says(server, tone, pattern)
    assert "Nothing looks wrong" not in server.status()["verdict"]


def test_a_recording_with_no_end(gpuwhy):
    monitor = gpuwhy.start("monitor", "-o", "m.gpuwhy")
    wait_for(lambda: gpuwhy.recorded_so_far("m.gpuwhy"))
    kill(monitor)
    monitor.wait()
    os.utime("m.gpuwhy", (0, 0))
    says(Server(gpuwhy, "m.gpuwhy"), "warning", r"The recording stops with no end, .*")


@pytest.mark.slow
def test_a_log_is_followed_while_it_grows_and_no_longer(gpuwhy):
    header, *rows = query().splitlines(keepends=True)
    Path("log.csv").write_text(header + "".join(rows[:-2]))
    server = Server(gpuwhy, "log.csv")
    shown = server.progress()
    os.utime("log.csv", (time.time() + 600,) * 2)
    wait_for(lambda: server.progress()["generation"] > shown["generation"])
    assert shown["state"] == server.status()["state"] == "finished"
    with open("log.csv", "a") as log:
        log.writelines(rows[-2:])
    wait_for(lambda: server.status()["state"] == "following")
    wait_for(lambda: server.status()["state"] == "finished")
    server.stop()


def test_a_lost_gpu_that_is_not_the_jobs_is_no_alert(gpuwhy):
    gpuwhy.double("lose=:1@0.2")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"
    gpuwhy("run", "-o", "r.gpuwhy", "sleep", "1")
    os.utime("r.gpuwhy", (0, 0))
    assert alerts(Server(gpuwhy, "r.gpuwhy")) == [("quiet", "The job has ended.")]


@pytest.mark.slow
def test_a_gpu_that_another_job_has_left_is_no_imbalance(gpuwhy):
    gpuwhy.double("follow")
    Path("jobs").write_text(f"{os.getpid()} 0 9000 98\n1 1 9000 98\n")
    server = Server(gpuwhy)
    wait_for(lambda: len(server.status()["processes"]) == 2)
    began = server.snapshot()["readings"]["last"]
    wait_for(lambda: server.snapshot()["readings"]["last"] > began + 10)
    Path("jobs").write_text(f"{os.getpid()} 0 9000 98\n")
    wait_for(lambda: server.snapshot()["readings"]["last"] > began + 55)
    assert "imbalance" not in [finding["id"] for finding in server.status()["findings"]]
