"""gpuwhy jobs."""
import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from logs import event, query
from recordings import record, steady, stepping

DAY = 86400


def jobs(gpuwhy, *words):
    return gpuwhy.json("jobs", "--json", *words)


def ids(gpuwhy, *words):
    return [job["job"] for job in jobs(gpuwhy, *words)["jobs"]]


@pytest.fixture
def cluster(gpuwhy):
    record("all/1.gpuwhy", 20, gpus=2, user="ada", account="x", labels="batch=128")
    record("all/ada/2.gpuwhy", 10, load=steady(0, 60), user="ada", begins=DAY, labels="batch=32")
    stepping("all/bo/deep/3.gpuwhy", [0.5] * 80, load=steady(100, 300), user="bo", begins=2 * DAY,
             exit_code=4)


def test_a_row_for_each_job_agrees_with_analyze(gpuwhy, cluster):
    listed = jobs(gpuwhy, "all")["jobs"]
    assert [(job["job"], job["gpus"], job["gpu_s"], job["idle_gpu_s"], job["energy_j"],
             job.get("median_step_ns"), job["labels"], job.get("finding")) for job in listed] == [
        ("1", 2, 40, 20, 4000, None, {"batch": "128"}, None),
        ("2", 1, 10, 10, 600, None, {"batch": "32"}, "idle-gpu"),
        ("3", 1, approx(40.1), 0, approx(12030), 500e6, {}, "job-failed")]
    for job in listed:
        report = gpuwhy.analyze(job["path"])
        assert all(report[key] == job[key] for key in ("start_unix_s", "duration_s", "exit_code"))
    text = gpuwhy("jobs", "all").stdout
    assert "2026-03-02 12:00" in text and "3 jobs: 0.0250 GPU-hours, 0.00833 of them idle" in text


@pytest.mark.threads
def test_any_number_of_threads_gives_the_same(gpuwhy, cluster):
    assert [jobs(gpuwhy, "all", "-j", count) for count in (2, 9)] == [
        jobs(gpuwhy, "all", "-j", 1)] * 2


@pytest.mark.parametrize("words, expected", [
    (["--sort", "energy_j"], "312"), (["--sort", "idle_gpu"], "123"), (["--sort", "batch"], "213"),
    (["--sort", "median_step_ns"], "312"), (["--since", "2026-03-02"], "23"),
    (["--until", "2026-03-02"], "12"), (["--until", "2026-03-02 11:59"], "1"),
    (["--since", "2026-03-02T12:00", "--until", "2026-03-02T12:00"], "2"),
    (["--since", "2027-01-01"], "")])
def test_sorting_and_dates(gpuwhy, cluster, words, expected):
    assert ids(gpuwhy, "all", *words) == list(expected)


def test_groups(gpuwhy, cluster):
    def groups(*words):
        return [(group.get("name"), group["jobs"], round(group["energy_j"]))
                for group in jobs(gpuwhy, "all", "--by", *words)["groups"]]
    assert groups("user") == [("ada", 2, 4600), ("bo", 1, 12030)]
    assert groups("user", "--sort", "energy_j")[0][0] == "bo"
    assert groups("account") == [(None, 2, 12630), ("x", 1, 4000)]
    assert groups("batch", "--sort", "batch") == [
        ("32", 1, 600), ("128", 1, 4000), (None, 1, 12030)]
    assert gpuwhy("jobs", "all", "--by", "user", "--csv").stdout.splitlines()[:2] == [
        "name,jobs,gpu_s,idle_gpu_s,energy_j,jobs_without_energy", "ada,2,50,30,4600,0"]


@pytest.mark.parametrize("words", [["--by", "colour"], ["--sort", "colour"], ["--json", "--csv"],
                                   ["--since", "yesterday"], ["--until", "2026-02-30"]])
def test_usage_errors(gpuwhy, cluster, words):
    assert words[0] in gpuwhy("jobs", "all", *words, status=2).stderr


def test_a_file_that_cannot_be_read_costs_only_its_row(gpuwhy, cluster):
    Path("all/empty.gpuwhy").touch()
    Path("all/bo/garbage.gpuwhy").write_bytes(bytes(range(256)) * 9)
    Path("all/slurm-1.out").write_text("epoch 1\n")
    Path("all/bo/loop").symlink_to("..")
    result = gpuwhy("jobs", "all", "absent")
    assert [line.split()[3] for line in result.stderr.splitlines()] == [
        "all/empty.gpuwhy:", "all/bo/garbage.gpuwhy:", "absent:"]
    report = jobs(gpuwhy, "all")
    assert (len(report["jobs"]), len(report["unread"])) == (3, 2)
    assert "no job" in gpuwhy("jobs", "all/empty.gpuwhy", status=1).stderr


def test_what_makes_one_job(gpuwhy):
    for rank in 0, 1:
        record(f"mpi.{rank}.csv", id="mpi", rank=rank, ranks=2, host=f"n{rank}")
        record(f"hydra.{rank}.csv", id=f"7@n{rank}", rank=rank, ranks=2, host=f"n{rank}",
               begins=100)
        record(f"step.{rank}.csv", id=f"9.{rank}", batch=9, step=rank, begins=200 + 20 * rank)
        record(f"sweep.{rank}.csv", id=f"8.{rank}", batch=8, step=rank, begins=300 + 20 * rank,
               labels=f"seed={rank}")
        record(f"container.{rank}.csv", id="box-1", begins=400 + 20 * rank)
    shutil.copy("mpi.0.csv", "copy.csv")
    gpuwhy("export", "container.0.csv", "-o", "exported.gpuwhy")
    Path("smi.csv").write_text(query(samples=11))
    assert [(job["job"], job["energy_j"]) for job in jobs(gpuwhy, ".", "mpi.1.csv")["jobs"]] == [
        ("smi.csv", 1005), ("mpi", 2000), ("7@n0", 2000), ("9", 2000), ("8.0", 1000), ("8.1", 1000),
        ("box-1", 1000), ("box-1", 1000)]


def test_jobs_that_only_look_alike_stay_apart(gpuwhy):
    for number, user in enumerate(["ada", "bo", "bo", "ada"]):
        record(f"n{number}/r.gpuwhy", id=f"7@n{number}", rank=number // 2, ranks=2, user=user,
               host=f"n{number}", load=steady(watts=100 if user == "ada" else 300))
    for rank, year in (0, 52), (1, 55):
        Path(f"rank{rank}.json").write_text(json.dumps({
            "distributedInfo": {"rank": rank, "world_size": 2},
            "traceEvents": [event("kernel", "k", year * 365 * DAY * 10**6, 5)]}))
    assert [(job.get("user"), job.get("energy_j"), job["duration_s"])
            for job in jobs(gpuwhy, ".")["jobs"]] == [
        (None, None, 5e-6), (None, None, 5e-6), ("ada", 2000, 10), ("bo", 6000, 10)]


def test_part_of_a_jobs_energy_is_not_shown_as_all_of_it(gpuwhy):
    record("gap.csv", load=lambda gpu, time: None if 3 < time < 7 else (50, 100))
    record("rank.csv", rank=0, ranks=2)
    record("whole.csv")
    report = jobs(gpuwhy, ".")
    assert [job["partial_energy"] for job in report["jobs"]] == [True, True, False]
    assert report["total"]["jobs_without_energy"] == 2 and ">600 J" in gpuwhy("jobs", ".").stdout


def test_a_run_within_a_recorded_allocation_is_not_counted_twice(gpuwhy):
    record("prolog.csv", 30, id="5", batch=5, allocation=1, user="ada")
    record("own.csv", 10, id="5.0", batch=5, step=0, begins=5, user="ada", labels="lr=1")
    report = jobs(gpuwhy, ".", "--by", "user")
    assert len(report["jobs"]) == 2
    assert report["groups"][0]["energy_j"] == report["total"]["energy_j"] == 3000
    assert {group.get("name"): group["energy_j"]
            for group in jobs(gpuwhy, ".", "--by", "lr")["groups"]}["1"] == 1000


def test_labels_are_kept_as_text_and_secrets_are_not(gpuwhy):
    odd = '=cmd|"a",\x1b[2J é'
    labels = "lr=1", "lr=3e-4", f"note={odd}", "hf_token=two words", "max_tokens=4096"
    for command in "run", "profile":
        gpuwhy(command, "-o", "sweep/a.gpuwhy", *(f"--label={label}" for label in labels), "true")
    gpuwhy("monitor", "-o", "sweep/b.gpuwhy", "--duration", 0.1, "--label", "lr=1")
    assert [job["labels"] for job in jobs(gpuwhy, "sweep")["jobs"]] == [
        {"lr": "3e-4", "note": odd, "hf_token": "***", "max_tokens": "4096"}] * 2 + [{"lr": "1"}]
    assert "\x1b" not in gpuwhy("jobs", "sweep").stdout + gpuwhy("analyze", "sweep/a.gpuwhy").stdout
    row = next(csv.DictReader(io.StringIO(gpuwhy("jobs", "sweep", "--csv").stdout)))
    assert row["labels.note"] == "'" + odd.replace("\x1b", "?")
    for label in "lr", "=1", "k=" + "v" * 256, "a=b\nc":
        assert "--label" in gpuwhy("run", "--label", label, "true", status=2).stderr
