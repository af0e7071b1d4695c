"""Names and formats of what is recorded, and reading it back."""
import csv
import gzip
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import (HOLD, ROOT, counts, figures, notes, peaks, processes, release, rows,
                     samples_of_each, tally)

LABEL_MAGIC = (0x184D2A58).to_bytes(4, "little")


def files():
    return sorted(path.name for path in Path().iterdir())


def test_an_existing_file_is_moved_aside(gpuwhy):
    Path("out.gpuwhy").write_text("precious")
    for _ in range(2):
        gpuwhy("run", "-o", "out.gpuwhy", "true")
    gpuwhy("run", "-o", "out.gpuwhy", "--force-overwrite", "true")
    assert files() == ["out.gpuwhy", "out.gpuwhy.~1~", "out.gpuwhy.~2~"]
    assert Path("out.gpuwhy.~1~").read_text() == "precious"


RANK = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}


@pytest.mark.parametrize("words, variables, name", [
    ([], {"SLURM_JOB_ID": "77", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "run-77.gpuwhy"),
    ([], RANK, "run-77.3.gpuwhy"),
    (["-o", "a.csv"], RANK, "a.3.csv"),
    (["-o", "%r-%%"], RANK, "3-%"),
    (["-o", "%h.%q{SLURM_PROCID}"], RANK, f"{socket.gethostname()}.3"),
])
def test_names(gpuwhy, words, variables, name):
    gpuwhy.env.update(variables)
    gpuwhy("run", *words, "true")
    assert files() == [name]


@pytest.mark.parametrize("words, complaint", [
    (["-o", "%q{UNSET}"], "UNSET, which is not set"), (["-o", "50%"], "may use %h"),
    (["-i", "soon"], "takes a duration"), (["-i", "0"], "at least"), (["--wat"], "unknown option"),
    (["--price", "-1"], "takes a number")])
def test_only_a_usage_error_stops_the_job(gpuwhy, words, complaint):
    assert complaint in gpuwhy("run", *words, "touch", "ran", status=2).stderr
    assert files() == []


def test_monitor_fails_at_once_if_it_cannot_write(gpuwhy):
    assert "cannot write" in gpuwhy("monitor", "-o", "/dev/null/x", status=1).stderr


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.log", "a.gpuwhy"])
def test_what_is_read_back_is_what_was_printed(gpuwhy, name):
    gpuwhy.double("mig")
    job = gpuwhy.start("run", "-o", name, "bash", "-c", f"echo $$ 1 500 0 > jobs; {HOLD}")
    gpuwhy.reaches(name, processes(1))
    printed = release(job)[1]
    again = gpuwhy("analyze", name).stdout.splitlines()
    assert again[0].split(": ")[0] == printed.splitlines()[1].split(": ")[0]
    assert [line[:72] for line in again[2:6]] == [line[:72] for line in printed.splitlines()[3:7]]
    assert "gpuwhy analyze" in again[-1] and "-o report.png" in again[-1]
    report = gpuwhy.analyze(name)
    assert report["complete"] and [gpu["in_job"] for gpu in report["gpus"]] == [False, True]
    assert len(report["gpus"][0]["mig"]) == 2
    assert report["energy_j"] == approx(210.5 * report["gpus"][1]["energy"]["covered_s"], abs=43)


def test_users_text_stays_text(gpuwhy):
    nasty = '=1+1,"x"\n\x1b[31m;é'
    gpuwhy.double("name=\x1b]0;title\x07")
    printed = gpuwhy("run", "-o", "a.csv", "true", nasty).stderr + gpuwhy("analyze", "a.csv").stdout
    assert "\x1b" not in printed and "\x07" not in printed
    rows = list(csv.reader(open("a.csv")))
    assert len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "@"))]
    assert gpuwhy.analyze("a.csv")["ranks"][0]["command"] == f"true '{nasty}'"


def test_csv_with_only_its_sample_rows(gpuwhy):
    gpuwhy("monitor", "--duration", "0.3", "-o", "a.csv")
    header, *lines = Path("a.csv").read_text().splitlines(True)
    report = gpuwhy.analyze_text(header + "".join(line for line in lines if ",sample,gpu" in line))
    assert peaks(report, "power_w") == [200.5, 210.5]


def test_the_environment_is_not_recorded(gpuwhy):
    gpuwhy.env.update(TOKEN="hunter2", CUDA_DEVICE_ORDER="PCI_BUS_ID")
    gpuwhy("run", "-o", "a.gpuwhy", "true")
    contents = subprocess.check_output(["zstd", "-dc", "a.gpuwhy"])
    assert b"PCI_BUS_ID" in contents and b"hunter2" not in contents


def test_a_damaged_recording_says_so(gpuwhy):
    process = gpuwhy.start("monitor", "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", samples_of_each(15))
    process.terminate()
    process.wait()
    whole = gpuwhy.analyze("m.gpuwhy")
    data = bytearray(Path("m.gpuwhy").read_bytes())
    first_whole_block = data.index(LABEL_MAGIC, 1500)
    Path("spoiled.gpuwhy").write_bytes(data[:first_whole_block])
    spoiled = gpuwhy.recorded_so_far("spoiled.gpuwhy")
    data[:1500] = bytes(1500)
    report = gpuwhy.analyze_text(bytes(data))
    assert not report["complete"] and report["lost"]["blocks"] > 0 and "damaged" in notes(report)
    assert report["gpus"][0]["name"] == "Simulated"
    assert counts(report)[0] == counts(whole)[0] - spoiled > 0


def test_a_newer_format_is_refused(gpuwhy):
    data = bytearray((ROOT / "tests/fixtures/format-1.gpuwhy").read_bytes())
    data[16] = 99
    Path("new.gpuwhy").write_bytes(data)
    assert "needs a newer gpuwhy" in gpuwhy("analyze", "new.gpuwhy", status=1).stderr


def test_format_1_opens_whole(gpuwhy):
    data = (ROOT / "tests/fixtures/format-1.gpuwhy").read_bytes()
    report = gpuwhy.analyze_text(gzip.compress(data))
    assert report["complete"] and report["ranks"][0]["exit_code"] == 3
    assert counts(report) == [17] * 2 and peaks(report, "power_w") == [200.5, 210.5]
    assert report["energy_j"] == approx(315.87, abs=0.01)
    assert len(report["gpus"][0]["mig"]) == 2 and "xid" in notes(report)


def test_format_1_with_events_opens_whole(gpuwhy):
    report = gpuwhy.analyze(ROOT / "tests/fixtures/format-1-ranks")
    assert report["complete"] and [rank["exit_code"] for rank in report["ranks"]] == [0] * 4
    assert figures(report["kernels"]) == {"void gemm<float>(float*)": (4, 160_000, 40_000, 40_000)}
    assert (report["energy_j"], report["energy"]["gaps_s"]) == (220.55, approx(0.018, abs=1e-3))
    assert tally(report, "ranges") == {"thread": 32, "pair": 96}
    assert sum(tally(report, "mpi").values()) == 548
    assert rows(report, "mpi")["MPI_Recv"]["bytes"] == 8480
    assert rows(report, "transfers")["memcpy Host-to-Device"]["pageable_bytes"] == 4 * 4096


def test_the_json_contract(gpuwhy):
    report = gpuwhy.run("true", until=samples_of_each(2))
    assert report["schema"] == 1 and set(report["lost"]) == {"events", "samples", "blocks"}
    for key in "kernels", "transfers", "api", "ranges", "mpi", "openacc", "findings":
        assert report[key] == []
    assert {"rank", "host", "pid", "exit_code"} <= set(report["ranks"][0])
    assert {"host", "index", "uuid", "pci", "name", "in_job", "samples", "energy_j"} <= set(
        report["gpus"][0])


def test_ranks_on_one_host_count_each_joule_once(gpuwhy):
    gpuwhy("monitor", "--duration", "0.1", "-o", "older.gpuwhy")
    ranks = []
    for rank in "0", "1":
        gpuwhy.env.update(RANK, SLURM_PROCID=rank, CUDA_VISIBLE_DEVICES=rank)
        ranks.append(gpuwhy.start("run", "sh", "-c", HOLD))
        gpuwhy.reaches(f"run-77.{rank}.gpuwhy", lambda report: counts(report)[int(rank)] >= 5)
    release(*ranks)
    shutil.copy("run-77.0.gpuwhy", "run-77.0.gpuwhy.~1~")
    Path("notes.txt").write_text("not a log")
    os.mkdir("folder")

    report = gpuwhy.analyze(".")
    assert sorted(rank["rank"] for rank in report["ranks"]) == [0, 1] and len(report["gpus"]) == 2
    covered = [gpu["energy"]["covered_s"] for gpu in report["gpus"]]
    assert report["energy_j"] == approx(200.5 * covered[0] + 210.5 * covered[1], abs=83)
    assert max(covered) <= report["duration_s"]
    older = gpuwhy.analyze("older.gpuwhy")["job"]
    assert older in notes(report)["other-jobs"]
    assert gpuwhy.analyze(".", "--job", older)["ranks"] == []
    assert "no job 'x'" in gpuwhy("analyze", ".", "--job", "x", status=1).stderr


def test_runs_in_one_batch_job_do_not_take_each_others_name(gpuwhy):
    gpuwhy.env["SLURM_JOB_ID"] = "7"
    assert [run.wait() for run in [gpuwhy.start("run", "true") for _ in range(3)]] == [0, 0, 0]
    assert files() == ["run-7-2.gpuwhy", "run-7-3.gpuwhy", "run-7.gpuwhy"]
