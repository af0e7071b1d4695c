"""gpuwhy.load() and gpuwhy.measure(), each in a script of its own."""
import json
import math
import re
import shutil
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest
from pytest import approx

from harness import BUILD, PATIENCE, PYTHON, ROOT, eventually

MODULE = BUILD / "share/gpuwhy/python"
WATTS = 210.5  # of the double's GPU 1
METRICS = set(re.findall(r"^\| `(\w+_\w+)` \|", (ROOT / "docs/python.md").read_text(), re.M))
PRELUDE = """
import json, os, signal, subprocess, sys, time
from pathlib import Path
import gpuwhy

def use_gpus(*indices, pid=os.getpid(), busy=50):
    Path("new").write_text("".join(f"{pid} {index} 500 {busy}\\n" for index in indices))
    os.replace("new", "jobs")

def show(*values):
    print(json.dumps(values), flush=True)

def no_recorder():
    return not subprocess.run(["pgrep", "-f", f"{os.getcwd()}/"], capture_output=True).stdout

def wait_for(condition):
    while not condition():
        time.sleep(0.02)
"""


@pytest.fixture
def script(gpuwhy):
    """Runs Python code, and returns what it showed and its stderr."""
    temporary = gpuwhy.folder / "tmp 100%r"
    temporary.mkdir()
    gpuwhy.double("gpus=2")
    gpuwhy.env.update(PYTHONPATH=str(MODULE), TMPDIR=str(temporary))

    def run(code, status=0, python=PYTHON):
        done = subprocess.run([python, "-c", PRELUDE + textwrap.dedent(code)], env=gpuwhy.env,
                              capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == status, done.stderr
        if list(temporary.iterdir()):
            pytest.fail("something was left in TMPDIR")
        return *json.loads(done.stdout or "[]"), done.stderr

    return run


def once_sampled(script, code, gpus=1, **options):
    """A crowded machine may take no reading in a short block. The code shows its metrics first."""
    def attempt():
        shown = script(code, **options)
        assert set(shown[0]) == METRICS and shown[0]["gpu_count"] == gpus
        return shown
    return eventually(attempt)


def test_load_gives_what_analyze_prints(gpuwhy, script):
    gpuwhy("monitor", "--duration", 0.3, "-o", "./-m.gpuwhy")
    whole, part, _ = script("""
        show(gpuwhy.load(Path("-m.gpuwhy")), gpuwhy.load("-m.gpuwhy", "--to", "0.15"))""")
    assert whole == gpuwhy.analyze("./-m.gpuwhy") != part
    assert part == gpuwhy.analyze("./-m.gpuwhy", "--to", 0.15)


@pytest.mark.parametrize("first", ["", "signal.signal(signal.SIGCHLD, signal.SIG_IGN)"])
def test_load_raises_with_gpuwhys_message(gpuwhy, script, first):
    message = gpuwhy("analyze", "missing", status=1).stderr.removeprefix("gpuwhy: ")
    errors, = script(f"{first}\ngpuwhy.load('missing')", status=1)
    assert "missing" in message and errors.endswith(f"gpuwhy.Error: {message}")


@pytest.mark.parametrize("seconds", [0.3, 2.2])
def test_the_metrics_of_a_known_load(gpuwhy, script, seconds):
    gpuwhy.double("counter_gain=0.97")  # as far off as one of its steps can make it
    metrics, took, result, _ = once_sampled(script, f"""
        use_gpus(1)
        with gpuwhy.measure() as m:
            began = time.monotonic()
            time.sleep({seconds})
            took = time.monotonic() - began
        assert all(type(value) is float for value in m.metrics.values()) and m.path is None
        show(m.metrics, took, m.result)""")
    assert metrics["duration_s"] >= took >= seconds
    assert result["duration_s"] <= metrics["duration_s"] + 1e-5
    assert metrics["gpu_energy_j"] == approx(WATTS * metrics["duration_s"], rel=0.011)
    assert metrics["gpu_power_w"] == approx(WATTS, rel=0.011)
    assert (metrics["gpu_util_pct"], metrics["gpu_mem_peak_bytes"]) == (51, 1100 << 20)
    # The strictest of the trackers' rules for a name is W&B's.
    assert all(re.fullmatch(r"[a-z][a-z_]*", name) and math.isfinite(value)
               for name, value in metrics.items())


def test_what_comes_before_the_block_is_left_out(gpuwhy, script):
    """The driver is slow to start. Then this gpuwhy returns late, and meanwhile the power falls
    from 370 W to 60 W."""
    Path("bin").mkdir()
    Path("bin/gpuwhy").write_text(f"""#!/bin/sh
        [ "$1" = monitor ] || exec {BUILD}/bin/gpuwhy "$@"
        {BUILD}/bin/gpuwhy "$@" && sleep 0.3 && cp idle new && mv new jobs && sleep 0.3""")
    Path("bin/gpuwhy").chmod(0o755)
    shutil.copytree(MODULE, "share/gpuwhy/python")
    gpuwhy.env["PYTHONPATH"] = "share/gpuwhy/python"
    gpuwhy.double("follow,hang=Init@0-1.2")

    def attempt():
        metrics, whole, _ = script("""
            use_gpus(0, busy=0)
            os.replace("jobs", "idle")
            use_gpus(0, busy=100)
            with gpuwhy.measure("kept.gpuwhy") as m:
                time.sleep(0.3)
            show(m.metrics, gpuwhy.load(m.path))""")
        assert whole["gpus"][0]["metrics"]["power_w"]["max"] > 300
        return metrics["gpu_power_w"]
    assert eventually(attempt) == approx(60, abs=1.5)


def test_several_gpus_add_up(script):
    metrics, _ = once_sampled(script, """
        use_gpus(0, 1)
        with gpuwhy.measure(stacks=False) as m:
            time.sleep(0.3)
        show(m.metrics)""", gpus=2)
    assert metrics["gpu_power_w"] == approx(2 * WATTS - 10, rel=0.011)
    assert (metrics["gpu_util_pct"], metrics["gpu_mem_peak_bytes"]) == (50.5, 1100 << 20)


@pytest.mark.parametrize("rank", [
    {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"},
    {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_ID": "0", "SLURM_JOB_ID": "7"}])
def test_nested_blocks_of_a_rank_keep_a_recording_each(gpuwhy, script, rank):
    gpuwhy.env.update(rank)
    inner, outer, paths, _ = once_sampled(script, """
        import shutil
        shutil.rmtree("runs", ignore_errors=True)
        use_gpus(1)
        with gpuwhy.measure("runs/a%r.gpuwhy", labels={"batch": 32}) as outer:
            with gpuwhy.measure("runs/a%r.gpuwhy") as inner:
                time.sleep(0.3)
        show(inner.metrics, outer.metrics, [str(outer.path), str(inner.path)])""")
    assert paths == [f"{gpuwhy.folder}/runs/a%r{end}.gpuwhy" for end in ("", "-2")]
    assert set(map(Path, paths)) == set((gpuwhy.folder / "runs").iterdir())
    assert outer["duration_s"] > inner["duration_s"] and inner["gpu_power_w"] == approx(WATTS)
    report = gpuwhy.analyze(paths[0])
    assert report["complete"] and report["labels"] == {"batch": "32"}


def test_every_launchers_rank_is_hidden_from_the_recorder(script):
    table = (ROOT / "src/model/ranks.h").read_text()
    names = re.findall(r'^    \{"(\w+)"', table, re.M)
    left, _ = script(f"show([n for n in {names} if not gpuwhy._RANK_VARIABLE.fullmatch(n)])")
    assert len(names) >= 10 and not left


@pytest.mark.parametrize("exception", ["KeyError", "KeyboardInterrupt"])
def test_an_exception_passes_through(script, exception):
    same, result, _ = script(f"""
        raised = {exception}()
        try:
            with gpuwhy.measure() as m:
                raise raised
        except BaseException as caught:
            show(caught is raised, m.result)""")
    assert same and result["complete"]


def test_the_script_is_as_it_was(script):
    before, during, after, _ = script("""
        def state():
            status = Path("/proc/self/status").read_text().splitlines()
            kinds = "SigBlk", "SigIgn", "SigCgt", "Threads"
            return [[line for line in status if line.startswith(kinds)],
                    os.listdir("/proc/self/fd"), dict(os.environ),
                    Path(f"/proc/self/task/{os.getpid()}/children").read_text()]
        before = state()
        with gpuwhy.measure():
            during = state()
            assert not no_recorder()
        wait_for(no_recorder)
        show(before, during, state())""")
    assert before == during == after


def test_a_forked_child_counts_and_does_not_end_the_block(script):
    metrics, result, child, _ = once_sampled(script, """
        reader, writer = os.pipe()
        if not (worker := os.fork()):
            os.close(writer)
            sys.exit(len(os.read(reader, 1)))
        use_gpus(1, pid=worker)
        with gpuwhy.measure() as m:
            if not (leaver := os.fork()):
                sys.exit()
            os.waitpid(leaver, 0)
            time.sleep(0.3)
        os.close(writer)
        os.waitpid(worker, 0)
        show(m.metrics, m.result, worker)""")
    assert result["complete"] and metrics["gpu_power_w"] == approx(WATTS)
    assert [process["pid"] for process in result["gpus"][1]["processes"]] == [child]


def test_the_variable_names_the_gpus_where_pids_are_foreign(gpuwhy, script):
    """The script changes the variable, which /proc does not show."""
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"
    metrics, errors = once_sampled(script, """
        use_gpus(0, 1, pid=2 ** 22 + 1)
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"
        with gpuwhy.measure(stacks=False) as m:
            time.sleep(0.3)
        show(m.metrics)""")
    assert metrics["gpu_power_w"] == approx(WATTS) and "Set CUDA_VISIBLE_DEVICES" not in errors


def test_a_rank_that_is_given_every_gpu_counts_the_one_it_uses(gpuwhy, script):
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    metrics, errors = once_sampled(script, """
        Path("jobs").write_text(f"{os.getppid()} 0 500 50\\n{os.getpid()} 1 500 50\\n")
        with gpuwhy.measure(stacks=False) as m:
            time.sleep(0.3)
        show(m.metrics)""")
    assert metrics["gpu_power_w"] == approx(WATTS) and errors == ""


def test_with_no_gpu(gpuwhy, script):
    gpuwhy.no_nvidia()
    metrics, errors = script("""
        with gpuwhy.measure() as m:
            time.sleep(0.2)
        show(m.metrics)""")
    assert metrics["duration_s"] >= 0.2 and not [name for name in metrics if "gpu" in name]
    assert "gpuwhy: no GPU found" in errors


def test_a_gpu_that_is_lost_has_no_energy(gpuwhy, script):
    gpuwhy.double("lose=:1,while=lost")
    metrics, errors = script("""
        use_gpus(0, 1)
        with gpuwhy.measure("kept.gpuwhy") as m:
            wait_for(lambda: all(gpu["in_job"] for gpu in gpuwhy.load(m.path)["gpus"]))
            Path("lost").touch()
            time.sleep(1.5)
        show(m.metrics)""")
    assert metrics["gpu_count"] == 2 and not {"gpu_energy_j", "gpu_power_w"} & set(metrics)
    assert "do not cover the block" in errors


def test_a_recorder_that_dies(gpuwhy, script):
    gpuwhy.double("crash=:0,while=crash")
    metrics, errors = script("""
        use_gpus(1)
        with gpuwhy.measure() as m:
            Path("crash").touch()
            wait_for(no_recorder)
        show(m.metrics)""")
    assert list(metrics) == ["duration_s"] and "only the block's duration is known" in errors


@pytest.mark.parametrize("first, arguments, reason", [
    ("", "'jobs/x.gpuwhy'", "jobs"), ("", "interval=-1", "--interval"),
    ("gpuwhy.__file__ = os.environ['PATH'] = '/nowhere'", "", "nor on PATH")])
def test_the_block_runs_though_recording_cannot_start(script, first, arguments, reason):
    metrics, result, errors = script(f"""
        use_gpus(1)
        {first}
        with gpuwhy.measure({arguments}) as m:
            pass
        show(m.metrics, m.result)""")
    assert list(metrics) == ["duration_s"] and result == {} and reason in errors


def test_a_script_that_is_killed_keeps_its_recording(gpuwhy, script):
    script("""
        with gpuwhy.measure("kept.gpuwhy"):
            os.kill(os.getpid(), signal.SIGKILL)""", status=-signal.SIGKILL)
    script("wait_for(no_recorder)")
    assert gpuwhy.analyze("kept.gpuwhy")["complete"] and not list(Path().glob("gpuwhy-*"))


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_oldest_and_the_newest_python(script, version):
    metrics, _ = once_sampled(script, """
        use_gpus(1)
        Path("kept.gpuwhy").touch()
        with gpuwhy.measure("kept.gpuwhy") as m:
            time.sleep(0.3)
        show(m.metrics)""", python=ROOT / f".deps/python{version}/bin/python")
    assert metrics["gpu_power_w"] == approx(WATTS)
