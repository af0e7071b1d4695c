"""Runs the real binary against the doubles."""
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
BINARY = str(BUILD / "bin" / "gpuwhy")
VENDOR = ROOT / ".deps" / "nvidia"
NVTX_HEADERS = ROOT / ".deps/nvtx/targets/x86_64-linux/include"
PYTHON = sys.executable
MIB = 1 << 20
PATIENCE = 300  # seconds: only a test that has failed waits this long
# Shell code that waits for release().
HOLD = "until [ -e .released ]; do sleep 0.05; done"
CORES = sorted(os.sched_getaffinity(0))
# A finding depends on how the host's pace compares with the device's, and other work on either's
# core changes that. Root can put the example ahead of such work: nice does so within a session, and
# autogroup among sessions. For another user, both fail and the command still runs.
UNDISTURBED = ["setsid", "--wait", "sh", "-c",
               'echo -20 >/proc/self/autogroup; exec nice -n -20 "$@"', "sh"]


class Gpuwhy:
    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self.env = {
            "PATH": os.environ["PATH"],
            "TZ": "UTC",
            "GPUWHY_SYSFS": str(folder / "sys"),
            # The recorder has no stderr, so a sanitizer's report goes to a file.
            **{name: f"log_path={folder}/.sanitizer"
               for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")},
        }
        self.double()

    def double(self, settings="", driver="nvml"):
        self.env["LD_LIBRARY_PATH"] = str(BUILD / "doubles" / driver)
        self.env["SIM_NVML"] = f"jobs={self.folder}/jobs,{settings}".rstrip(",")

    def no_nvidia(self):
        self.double("gpus=0")

    def __call__(self, *words, status=0, under=(), **options):
        """`under` is a command that runs gpuwhy."""
        result = subprocess.run([*under, BINARY, *map(str, words)], env=self.env,
                                capture_output=True, text=True, timeout=PATIENCE, **options)
        assert result.returncode == status, result.stderr
        return result

    def start(self, *words, under=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([*under, BINARY, *map(str, words)], env=self.env, text=True,
                                   start_new_session=True, **options)
        self.started.append(process)
        return process

    def json(self, *words):
        return json.loads(self(*words).stdout)

    def analyze(self, *words):
        return self.json("analyze", "--json", *words)

    def analyze_text(self, text, *words):
        path = self.folder / "log.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.analyze(path, *words)

    def monitor(self, seconds=0.4, *words):
        self("monitor", "--duration", seconds, "-o", "m.gpuwhy", *words)
        return self.analyze("m.gpuwhy")

    def watch(self, check, *words):
        """Monitors until the recording passes `check`, a function that asserts."""
        process = self.start("monitor", "--force-overwrite", "-o", "m.gpuwhy", *words)
        report = self.reaches("m.gpuwhy", check)
        process.terminate()
        assert process.wait() == 0
        Path("m.gpuwhy").unlink()
        return report

    def reaches(self, path, check):
        """The first report of a growing recording that passes `check`."""
        def attempt():
            report = self.analyze(path)
            assert check(report) is not False
            return report
        return eventually(attempt)

    def run(self, script, until=None):
        """With `until`, the script goes on at HOLD, or else ends, once its recording passes."""
        Path("r.gpuwhy").unlink(missing_ok=True)
        if until:
            script = script if HOLD in script else f"{script}\n{HOLD}"
        process = self.start("run", "-o", "r.gpuwhy", "bash", "-c", script)
        if until:
            self.reaches("r.gpuwhy", until)
        errors = release(process)[1]
        assert process.returncode == 0, errors
        return self.analyze("r.gpuwhy")

    def profile(self, *words):
        errors = self("profile", "-o", "p.gpuwhy", *words).stderr
        report = self.analyze("p.gpuwhy")
        assert report["complete"], errors
        return report

    def profile_script(self, script, *, late):
        """Records in p.gpuwhy. A `late` recorder is stopped for as long as the script runs."""
        process = self.start("profile", "-o", "p.gpuwhy", "sh", "-c",
                             f"echo; read go; {script}; echo; read go", stdin=subprocess.PIPE)
        process.stdout.readline()
        recorder = recorder_of(process)
        if late:
            os.kill(recorder, signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        os.kill(recorder, signal.SIGCONT)
        process.communicate("\n")

    def recorded_so_far(self, path):
        """How many samples of the first GPU a growing file holds."""
        result = subprocess.run([BINARY, "analyze", "--json", path], env=self.env,
                                capture_output=True)
        gpus = json.loads(result.stdout)["gpus"] if result.returncode == 0 else []
        return gpus[0]["samples"] if gpus else 0

    def finish(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, 9)
            process.wait()
        reports = [path.read_text() for path in self.folder.glob(".sanitizer*")]
        assert not reports, "\n".join(reports)


def eventually(attempt, pause=0.2):
    """Repeats a function until its assertions hold, and returns what it does."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return attempt()
        except (AssertionError, LookupError, TypeError, ValueError):
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)


def wait_for(condition):
    deadline, pause = time.monotonic() + PATIENCE, 0.01
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause := min(1.5 * pause, 0.2))


def release(*processes):
    """Lets jobs past HOLD. Returns the last one's output."""
    Path(".released").touch()
    outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    Path(".released").unlink()
    return outputs[-1]


def state(pid):
    """As ps shows it; a process that has gone is as good as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def main_thread_ticks(pid):
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def processes(count):
    """A check for reaches(): this many are listed on the GPUs."""
    return lambda report: sum(len(gpu["processes"]) for gpu in report["gpus"]) >= count


def samples_of_each(count):
    return lambda report: min(counts(report)) >= count


def children(pid):
    """The children of a process, by name. Of several with one name, the last."""
    listing = subprocess.run(["ps", "-o", "pid=,comm=", "--ppid", str(pid)], capture_output=True,
                             text=True).stdout
    return {line.split()[1]: int(line.split()[0]) for line in listing.splitlines()}


def recorder_of(process):
    """The job may begin before a late recorder has taken its name."""
    return eventually(lambda: children(process.pid)["gpuwhy-recorder"], 0.01)


def peak(device, metric):
    return device["metrics"].get(metric, {}).get("max")


def peaks(report, metric):
    return [peak(gpu, metric) for gpu in report["gpus"]]


def counts(report):
    return [gpu["samples"] for gpu in report["gpus"]]


def notes(report):
    return {note["code"]: note["message"] for note in report["notes"]}


def notes_but_of_stalls(report):
    """The notes' codes, less those that are right to give if this machine held up the sampler."""
    stalled = any(gpu.get("energy", {}).get("gaps_s") for gpu in report["gpus"])
    return set(notes(report)) - ({"energy-gap", "counter-disagrees"} if stalled else set())


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def rows(report, table):
    return {row["name"]: row for row in report[table]}


def tally(report, table):
    return {row["name"]: row["count"] for row in report[table]}


def figures(table):
    return {row["name"]: (row["count"], row["total_ns"], row["min_ns"], row["max_ns"])
            for row in table}
