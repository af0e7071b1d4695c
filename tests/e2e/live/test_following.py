"""`serve` on recordings, growing and finished."""
from pathlib import Path

import pytest

from cluster import ON_ITS_NODE, PROFILE
from harness import PATIENCE, wait_for
from live import Server, start_rank
from logs import query


def labels(server):
    return [gpu["label"] for gpu in server.status()["gpus"]]


def test_files_appear_grow_and_end(gpuwhy):
    server = Server(gpuwhy, ".")
    assert server.status()["verdict"] == "Waiting for a recording to appear."
    ranks = [start_rank(gpuwhy, 0, host=1)]
    wait_for(lambda: labels(server) == ["0", "1"])
    Path("slurm-7.out").write_text("the job's own output\n")
    ranks += [start_rank(gpuwhy, 1, host=1), start_rank(gpuwhy, 2, host=2)]
    wait_for(lambda: labels(server) == ["n1:0", "n1:1", "n2:0", "n2:1"])
    seen = server.snapshot()["readings"]["last"]
    wait_for(lambda: server.snapshot()["readings"]["last"] > seen + 5)
    assert server.values("gpu_power_watts") == [200.5, 210.5] * 2
    assert all('job_id="7.0"' in labels for labels in server.metric("gpu_power_watts"))
    assert len(server.snapshot("host=n2&latest=util_pct")["readings"]["devices"]) == 3

    for rank in ranks:
        rank.terminate()
    wait_for(lambda: server.status()["state"] == "finished")
    assert len(labels(server)) == 4 and server.values("live") == [0]
    start_rank(gpuwhy, 0, host=3, job=8)
    wait_for(lambda: server.status()["subject"] == "Monitoring on n3")
    assert server.status()["state"] == "following"
    server.stop()


def test_a_file_that_is_written_over(gpuwhy):
    first = gpuwhy.start("monitor", "-o", "m.gpuwhy")
    wait_for(lambda: gpuwhy.recorded_so_far("m.gpuwhy"))
    server = Server(gpuwhy, "m.gpuwhy")
    wait_for(lambda: len(labels(server)) == 2)
    first.terminate()
    first.wait()
    gpuwhy.double("gpus=3")
    gpuwhy.start("monitor", "--force-overwrite", "-o", "m.gpuwhy")
    wait_for(lambda: len(labels(server)) == 3 and server.status()["state"] == "following")
    server.stop()


def test_a_recording_whose_first_block_has_not_all_come(gpuwhy):
    gpuwhy.monitor()
    whole = Path("m.gpuwhy").read_bytes()
    Path("m.gpuwhy").write_bytes(whole[:40])
    server = Server(gpuwhy, "m.gpuwhy")
    assert server.status()["verdict"] == "Waiting for a recording to appear."
    with open("m.gpuwhy", "ab") as file:
        file.write(whole[40:])
    wait_for(lambda: server.status()["state"] == "finished" and len(labels(server)) == 2)
    server.stop()


def test_a_growing_csv(gpuwhy):
    gpuwhy.start("monitor", "-o", "log.txt")
    wait_for(lambda: gpuwhy.recorded_so_far("log.txt"))
    server = Server(gpuwhy, "log.txt")
    wait_for(lambda: server.status()["state"] == "following")
    seen = server.snapshot("history=power_w")["readings"]["last"]
    wait_for(lambda: server.snapshot("history=power_w")["readings"]["last"] > seen + 5)
    wait_for(lambda: server.values("gpu_power_watts") == pytest.approx([200.5, 210.5]))
    server.stop()


def test_a_log_has_the_figures_that_analyze_gives(gpuwhy):
    report = gpuwhy.analyze_text(query())
    server = Server(gpuwhy, "log.txt")
    shown = server.snapshot("history=power_w")
    assert [shown["readings"]["devices"][str(gpu["id"])]["power_w"][0]
            for gpu in shown["status"]["gpus"]] == pytest.approx(
        [gpu["metrics"]["power_w"]["mean"] for gpu in report["gpus"]], rel=1e-4)
    server.stop()


def test_a_file_that_cannot_be_read(gpuwhy):
    Path("notes").write_text("nothing\n")
    assert "notes" in gpuwhy("serve", "--port", 0, "notes", status=1).stderr
    assert "absent" in gpuwhy("top", "absent", status=1).stderr


@pytest.mark.heavy
def test_a_slurm_job_of_two_nodes(gpuwhy, slurm):
    wait_for(slurm.is_idle)
    server = Server(gpuwhy, ".")
    job = slurm.start(gpuwhy.env, "srun", "-N", 2, "-n", 4, "--gpus-per-task=1", *ON_ITS_NODE,
                      *PROFILE, "sh", "-c", "until test -e done; do sleep 0.1; done")
    try:
        wait_for(lambda: server.values("gpu_power_watts") == [200.5, 210.5] * 2 and
                 labels(server) == ["n1:0", "n1:1", "n2:0", "n2:1"])
        seen = server.snapshot()["readings"]["last"]
        wait_for(lambda: server.snapshot()["readings"]["last"] > seen + 5)
        assert server.status()["state"] == "following" and job.poll() is None
    finally:
        Path("done").touch()
        job.communicate(timeout=PATIENCE)
    wait_for(lambda: server.status()["state"] == "finished")
