"""monitor --detach."""
import mmap
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PYTHON, children, counts, peak, state, wait_for


@pytest.fixture
def detached():
    """A list for the pids that a test was given, so that a failure leaves nothing running."""
    pids = []
    yield pids
    for pid in pids:
        if state(pid) != "Z":
            os.kill(pid, signal.SIGTERM)


def targets(pid):
    return subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout


def job_memory(report):
    return peak(report["ranks"][0], "job_ram_bytes")


def test_it_returns_once_recording_has_begun(gpuwhy, detached):
    with open("callers", "w") as extra:
        result = gpuwhy("monitor", "--detach", "-o", "m.gpuwhy", pass_fds=[extra.fileno()],
                        stdin=extra, under=["env", "--ignore-signal=TERM"])
    detached.append(pid := int(result.stdout))
    assert (result.stdout, result.stderr) == (f"{pid}\n", "")
    assert Path("m.gpuwhy").stat().st_size > 0 and os.getsid(pid) == pid
    recorder = children(pid)["gpuwhy-recorder"]
    assert "/callers" not in targets(pid) + targets(recorder) and "/m.gpuwhy" in targets(recorder)
    assert [os.readlink(f"/proc/{each}/fd/{fd}") for each in (pid, recorder)
            for fd in range(3)] == ["/dev/null"] * 6
    assert not gpuwhy.reaches("m.gpuwhy", lambda report: min(counts(report)) > 0)["complete"]
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: state(pid) == "Z")
    assert gpuwhy.analyze("m.gpuwhy")["complete"]


def test_it_fails_if_recording_cannot_begin(gpuwhy):
    Path("file").touch()
    result = gpuwhy("monitor", "--detach", "-o", "file/m.gpuwhy", status=1)
    assert result.stdout == "" and "file/m.gpuwhy: " in result.stderr
    assert "into a file" in gpuwhy("monitor", "--detach", "-o", "-", status=2).stderr


def test_it_stops_if_nobody_learns_its_pid(gpuwhy):
    with open("/dev/full", "w") as full:
        process = gpuwhy.start("monitor", "--detach", "-o", "m.gpuwhy", stdout=full)
    assert "cannot print the pid" in process.communicate()[1] and process.returncode == 1
    gpuwhy.reaches("m.gpuwhy", lambda report: report["complete"])


def test_a_job_that_starts_its_own_recorder_is_not_charged_for_it(gpuwhy, detached):
    """The job adopts orphans, as the first process of a container does."""
    adopt = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execvp('sh', sys.argv[1:])"
    # The recorder is adopted only when the command has ended, so its pid is told after that.
    script = f"echo $({BINARY} monitor --detach --pid $$ -o m.gpuwhy); read go"
    job = subprocess.Popen([PYTHON, "-c", adopt, "sh", "-c", script], env=gpuwhy.env, text=True,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    detached.append(pid := int(job.stdout.readline()))
    assert pid in children(job.pid).values()
    report = gpuwhy.reaches("m.gpuwhy", lambda report: job_memory(report) > 0)
    resident = int(Path(f"/proc/{job.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    assert job_memory(report) < 1.5 * resident
    job.communicate("\n")
    wait_for(lambda: state(pid) == "Z")
    assert gpuwhy.analyze("m.gpuwhy")["complete"]
