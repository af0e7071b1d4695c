"""The summary is made from the closed recording by another process, whose fate costs nothing else.
"""
import fcntl
import os
import pty
import re
import resource
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import (BUILD, HOLD, PATIENCE, children, counts, eventually, release,
                     samples_of_each, state, wait_for)

RANK = {"SLURM_JOB_ID": "7", "SLURM_STEP_NUM_TASKS": "2"}


@pytest.fixture
def endless(gpuwhy):
    """Starts gpuwhy with an analysis that never ends. The job does not get the library."""
    def start(*words, **options):
        usual = gpuwhy.env
        gpuwhy.env = {**usual, "LD_PRELOAD": str(BUILD / "doubles/libendless-analysis.so"),
                      "ASAN_OPTIONS": usual["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        process = gpuwhy.start(*words, **options)
        gpuwhy.env = usual
        return process
    return start


def job(script="exit 7"):
    return ["sh", "-c", script]


def analyzer_of(process):
    return eventually(lambda: children(process.pid)["gpuwhy-analyzer"], 0.02)


def ends_without_summary(process, analyzer, status, cause):
    """Returns the words after `gpuwhy analyze` in the last line."""
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == status and state(analyzer) == "Z"
    assert f"gpuwhy: the analysis {cause}" in errors and "so there is no summary" in errors
    return re.fullmatch("Saved. For the summary: gpuwhy analyze (.*)",
                        errors.splitlines()[-1])[1].split()


@pytest.mark.parametrize("words, name, status", [
    (["run", *job()], "r.gpuwhy", 7), (["run", *job()], "r.csv", 7),
    (["profile", *job()], "r.gpuwhy", 7), (["monitor", "--duration", 0.1], "r.gpuwhy", 0),
    (["power", "--duration", 0.1], "r.gpuwhy", 0)])
def test_killing_it_leaves_a_whole_recording(gpuwhy, endless, words, name, status):
    process = endless(words[0], "-o", name, *words[1:])
    analyzer = analyzer_of(process)
    closed = Path(name).read_bytes()
    os.kill(analyzer, signal.SIGKILL)
    assert ends_without_summary(process, analyzer, status, "died (Killed)") == [name]
    report = gpuwhy.analyze(name)
    assert Path(name).read_bytes() == closed and report["complete"] and min(counts(report)) > 0


def test_killing_it_leaves_every_sample_of_a_power_trace(gpuwhy, endless):
    process = endless("power", "--", *job())
    analyzer = analyzer_of(process)
    written = {path.name: path.read_text() for path in Path().glob("power*")}
    os.kill(analyzer, signal.SIGKILL)
    names = ends_without_summary(process, analyzer, 7, "died")
    assert names == ["power.csv", "power.gpu1.csv"]
    assert written == {name: Path(name).read_text() for name in names}
    assert all(text.splitlines()[3].strip() == "total_energy" for text in written.values())
    assert min(counts(gpuwhy.analyze(*names))) > 0


def test_one_that_makes_no_progress_is_given_up(gpuwhy, endless):
    process = endless("run", "-o", "r.gpuwhy", *job())
    analyzer = analyzer_of(process)
    os.kill(analyzer, signal.SIGSTOP)
    ends_without_summary(process, analyzer, 7, "made no progress")
    assert gpuwhy.analyze("r.gpuwhy")["complete"]


@pytest.mark.parametrize("variables, script, status", [
    ({}, "kill -TERM $$", 143), ({**RANK, "SLURM_PROCID": "0"}, "exit 7", 7)])
def test_the_deadline_is_short_when_a_scheduler_waits(gpuwhy, endless, variables, script, status):
    gpuwhy.env.update(variables)
    process = endless("run", *job(script))
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == status and "the analysis did not finish in 5 s" in errors
    assert "For the summary: gpuwhy analyze" in errors and gpuwhy.analyze(".")["complete"]


def test_ctrl_c_ends_it(endless):
    keyboard, terminal = pty.openpty()
    process = endless("run", *job(), stdin=terminal,
                      preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    analyzer = analyzer_of(process)
    os.write(keyboard, b"\x03")
    ends_without_summary(process, analyzer, 7, "was interrupted")


def test_the_first_signal_ends_monitoring_and_the_second_its_analysis(gpuwhy, endless):
    process = endless("monitor", "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", samples_of_each(1))
    process.terminate()
    analyzer = analyzer_of(process)
    process.terminate()
    ends_without_summary(process, analyzer, 0, "was interrupted")


@pytest.mark.parametrize("words", [["run"], ["power", "--"]])
def test_it_does_not_outlive_gpuwhy(endless, words):
    process = endless(*words, *job())
    analyzer_of(process)
    helpers = children(process.pid).values()
    process.kill()
    wait_for(lambda: {state(pid) for pid in helpers} == {"Z"})


def test_other_ranks_start_none(gpuwhy, endless):
    gpuwhy.env.update(RANK, SLURM_PROCID="1")
    process = endless("run", *job())
    assert process.communicate(timeout=PATIENCE) == ("", "") and process.returncode == 7


def test_another_ranks_power_trace_still_gets_its_energy(gpuwhy):
    gpuwhy.env.update(RANK, SLURM_PROCID="1")
    process = gpuwhy.start("power", "-d", 0, "--", *job(HOLD))
    gpuwhy.reaches("power.1.csv", samples_of_each(2))
    assert release(process) == ("", "")
    assert float(Path("power.1.csv").read_text().splitlines()[3].split()[1]) > 0


@pytest.mark.parametrize("spoil", [": > r.gpuwhy", "head -c 2000 /dev/zero 1<> r.gpuwhy"])
def test_a_job_that_spoils_the_recording_gets_a_whole_summary(gpuwhy, spoil):
    Path("job.sh").write_text(f"{HOLD}; {spoil}")
    process = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "job.sh")
    gpuwhy.reaches("r.gpuwhy", samples_of_each(2))
    errors = release(process)[1]
    assert "sh job.sh" in errors and "Simulated" in errors
    assert "damaged" not in errors and "no summary" not in errors and "/proc/self" not in errors


def small_files(limit):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}


@pytest.mark.parametrize("output, limit", [
    ("r.gpuwhy", None), ("r.csv", None), ("/dev/null", None), ("/dev/full", None), ("-", None),
    ("file/r.gpuwhy", None), pytest.param("r.gpuwhy", 600, marks=pytest.mark.unsanitized)])
def test_any_output_gets_a_whole_summary_without_tmpdir(gpuwhy, output, limit):
    Path("file").touch()
    gpuwhy.env["TMPDIR"] = "missing"
    process = gpuwhy.start("run", "-o", output, *job(), stdout=subprocess.DEVNULL,
                           **(small_files(limit) if limit else {}))
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 7 and "exit 7" in errors and "Simulated" in errors
    assert "cut short" not in errors and "no summary" not in errors
