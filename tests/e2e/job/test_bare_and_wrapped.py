"""Awkward programs do the same under gpuwhy as they do bare: alone, and under each launcher."""
import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster import ISOLATED, LAUNCHERS
from harness import BINARY, BUILD, PATIENCE, notes, tally, wait_for

pytestmark = pytest.mark.heavy

AWKWARD = BUILD / "libexec/awkward"
WRAPPERS = [[BINARY, "run"], [BINARY, "profile"]]
FAILURES = ["segv", "kill", "fail"]
PROBES = {"library libgpuwhy-probe.so", "library libgpuwhy-mpi.so"}
EVERYWHERE = ["alone", *LAUNCHERS, pytest.param("slurm", marks=pytest.mark.xdist_group("slurm"))]


@pytest.fixture
def start(gpuwhy, request):
    def start_under(launcher, *words):
        if launcher == "slurm":
            slurm = request.getfixturevalue("slurm")
            wait_for(slurm.is_idle)
            return slurm.start(gpuwhy.env, "srun", "-n", 1, *words)
        prefix = [] if launcher == "alone" else [*ISOLATED, *LAUNCHERS[launcher], "-n", "1"]
        gpuwhy.started.append(subprocess.Popen(
            [*prefix, *words], env=gpuwhy.env, text=True, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True))
        return gpuwhy.started[-1]
    return start_under


def survivors():
    """The names of the other processes that work in this test's folder, by pid."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name = (process / "comm").read_text().strip()
            if (process / "cwd").readlink() == Path.cwd() and int(process.name) != os.getpid():
                found[int(process.name)] = name
    return {pid: name for pid, name in found.items()
            if name.startswith(("gpuwhy", "sentinel", "awkward", "daemon"))}


def outcome(process):
    """Of stderr, it keeps what the job and the launcher say, without their numbers."""
    if process.args[-1] in FAILURES:
        assert process.stdout.readline() == "ready\n"
        Path(".released").touch()
    out, errors = process.communicate(timeout=PATIENCE)
    wait_for(lambda: set(survivors().values()) <= {"daemon"})
    left = survivors()
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not survivors())
    status = process.returncode
    return {"status": 128 - status if status < 0 else status, "survivors": list(left.values()),
            "out": sorted(re.sub(r"PID \d+", "", line) for line in out.splitlines()
                          if line not in PROBES),
            "said": sorted(re.findall(r"no such scene|signal \d+|Segmentation fault|Killed|"
                                      r"ERROR(?! job-failed:).*|[Ee]xit code:? +\d+", errors))}


@pytest.mark.parametrize("launcher", EVERYWHERE)
@pytest.mark.parametrize("scene", ["inspect", "daemon", *FAILURES])
def test_the_outcome_is_the_same(start, launcher, scene):
    bare = outcome(start(launcher, AWKWARD, scene))
    assert bool(bare["status"]) == (scene in FAILURES)
    assert scene != "inspect" or "MPI: weak 0, by name 0" in bare["out"]
    for wrapper in WRAPPERS:
        assert outcome(start(launcher, *wrapper, AWKWARD, scene)) == bare
    assert not list(Path().glob("core*"))


@pytest.mark.parametrize("launcher", EVERYWHERE)
def test_a_signal_comes_once_to_a_job_in_its_own_group(gpuwhy, start, launcher, request):
    process = start(launcher, *WRAPPERS[1], AWKWARD, "count")
    supervisor = int(process.stdout.readline().split()[1])
    if launcher == "slurm":
        request.getfixturevalue("slurm").run(gpuwhy.env, "scancel", "-s", "USR1", "-p", "p")
    elif launcher.startswith("ompi"):  # Its mpirun drops SIGUSR1, and sends others to the group.
        os.killpg(supervisor, signal.SIGUSR1)
    else:
        process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == f"signal {signal.SIGUSR1:d}\n"
    os.kill(supervisor, signal.SIGRTMAX)
    assert process.stdout.read() == "" and process.wait() == 0


def test_a_rank_that_crashes_leaves_no_core_of_ours(gpuwhy):
    gpuwhy.env.update(PMI_RANK="0", PMI_SIZE="1")
    process = gpuwhy.start("run", "sh", "-c", "ulimit -c 0; kill -SEGV $$", preexec_fn=lambda: (
        resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)))
    assert os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED
    assert process.wait() == -signal.SIGSEGV


def test_a_program_with_addresssanitizer_and_options_of_its_own(gpuwhy):
    Path("main.c").write_text("int main(void) { return 5; }")
    subprocess.run(["gcc", "-fsanitize=address", "main.c"], check=True)
    gpuwhy("profile", "-t", "mpi", "env", "ASAN_OPTIONS=detect_leaks=0", "./a.out", status=5)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86 runs 32-bit programs")
def test_a_32_bit_child_has_a_clean_stderr(gpuwhy):
    script = "/lib32/libc.so.6 2>&1"
    assert gpuwhy("profile", "-t", "mpi", "sh", "-c", script).stdout == subprocess.check_output(
        ["sh", "-c", script], text=True)


@pytest.fixture
def as_a_user(gpuwhy):
    """Root is free of these limits. Nothing else runs as this user."""
    user = 2_000_000_000 + os.getpid()
    with tempfile.TemporaryDirectory() as folder:
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, f"{folder}/{part}")
        shutil.copy(AWKWARD, folder)
        os.chown(folder, user, user)

        def run(limit, value, *words):
            return subprocess.run(["prlimit", f"--{limit}={value}", *words], cwd=folder, user=user,
                                  env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
        run.folder = folder
        yield run


def test_a_job_that_locks_its_memory(gpuwhy, as_a_user):
    bare = as_a_user("memlock", 8 << 20, "./awkward", "lock").stdout
    assert bare == "mlockall gave 0\na later mmap worked\n"
    wrapped = as_a_user("memlock", 8 << 20, "bin/gpuwhy", "profile", "./awkward", "lock").stdout
    assert wrapped == bare
    report = gpuwhy.analyze(as_a_user.folder)
    assert tally(report, "ranges") == {"locked": 1_000_000}
    assert "events-dropped" not in notes(report)


@pytest.mark.parametrize("children", [0, 1, 2, 5, 30])
def test_a_job_that_just_fits_its_limit_on_processes(as_a_user, children):
    script = (f"for n in $(seq {children}); do sleep 600 & all=\"$all $!\"; done; kill $all; wait; "
              if children else "") + 'echo "done$GPUWHY_PROBE"'
    result = as_a_user("nproc", children + 1, "bin/gpuwhy", "profile", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    assert "ulimit -u leaves fewer than 64 processes, so the job runs unrecorded" in result.stderr


def test_the_processes_that_the_manual_asks_for_are_enough(as_a_user):
    assert "Saved." in as_a_user("nproc", 65, "bin/gpuwhy", "run", "true").stderr


def test_giving_up_frees_our_processes(gpuwhy):
    """The fourth fork is the job's."""
    script = 'read left < /proc/$$/task/$$/children; echo "left:$left$GPUWHY_PROBE"'
    result = subprocess.run(["strace", "-o", "calls", "-e", "inject=clone:error=EAGAIN:when=4",
                             BINARY, "profile", "sh", "-c", script], env=gpuwhy.env,
                            capture_output=True, text=True)
    assert result.stdout == "left:\n" and "runs unrecorded" in result.stderr
