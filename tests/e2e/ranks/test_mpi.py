"""Real Open MPI and real MPICH, from C, Fortran and Python."""
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from cluster import LAUNCHERS, PROFILE, calls, client, isolated, launch, routes, traced
from harness import BINARY, BUILD, NVTX_HEADERS, PYTHON, ROOT, VENDOR, notes, rows, tally

pytestmark = pytest.mark.heavy
both = pytest.mark.parametrize("mpi", LAUNCHERS)
MPICH_PYTHON = VENDOR.parent / "python/bin/python"


EVERYTHING = {
    "Send": (8, 480), "Recv": (10, 8480), "Sendrecv": (4, 112), "Irecv": (164, 1280),
    "Isend": (160, 1280), "Send_init": (4, 192), "Recv_init": (4, 192), "Issend": (4, 96),
    "Mrecv": (4, 96), "Ssend": (2, 8000), "Bcast": (4, 400), "Allreduce": (8, 256),
    "Allgather": (4, 48), "Alltoall": (4, 128), "Alltoallv": (4, 160), "Gatherv": (4, 40),
    "Scatter": (4, 80), "Ireduce": (4, 256), "Put": (4, 144), "File_write_at_all": (4, 1600),
    **{name: (count, None) for name, count in {
        "Waitall": 20, "Wait": 20, "Startall": 12, "Request_free": 12, "Win_fence": 8,
        "Comm_free": 8}.items()},
    **{name: (4, None) for name in "Init_thread Finalize Waitany Bsend_init Cancel Mprobe Barrier "
       "Comm_split Comm_dup Win_allocate Win_free File_open File_close".split()},
}


def assert_everything(report):
    found = calls(report)
    assert found.pop("Testany")[0] >= 4 and found.pop("Testsome")[0] >= 4
    assert found == EVERYTHING
    assert routes(report) == {**{(rank, (rank + 1) % 4): (46, 540) for rank in range(4)},
                              (2, 0): (1, 4000), (3, 1): (1, 4000)}


@both
@pytest.mark.parametrize("scene", ["everything", "everything-threaded"])
def test_counts_and_bytes_from_c(gpuwhy, mpi, scene):
    assert_everything(traced(gpuwhy, mpi, client(mpi), scene))


@both
def test_the_table_of_collectives(gpuwhy, mpi):
    report = traced(gpuwhy, mpi, client(mpi), "everything")
    found = {(row["name"], row["ranks"]): row for row in report["collectives"]}
    assert {row["library"] for row in found.values()} == {"MPI"}
    assert sum(row["count"] for (name, _), row in found.items() if name == "allreduce") == 8
    gather = found["allgather", 4]
    assert (gather["count"], gather["bytes"]) == (4, 4 * 48)
    assert gather["bus_bytes_per_s"] == approx(0.75 * gather["bytes"] / gather["total_ns"] * 1e9,
                                               rel=0.01, abs=1)
    assert "wait_ns" not in found["broadcast", 4]
    assert sum(row.get("wait_ns", 0) for row in found.values()) <= sum(
        rank["collective_wait_ns"] for rank in report["ranks"]) + 1000
    efficiency = report["efficiency"]
    assert efficiency["parallel"] == approx(
        efficiency["load_balance"] * efficiency["communication"], abs=1e-4)


@both
def test_around_the_launcher(gpuwhy, mpi):
    result = isolated(gpuwhy, *PROFILE, "-o", "all.gpuwhy", "--", *LAUNCHERS[mpi], "-n", 4,
                      client(mpi), "everything")
    report = gpuwhy.analyze("all.gpuwhy")
    assert_everything(report)
    assert len(report["ranks"]) == 4 and "Bytes sent from rank to rank" in result.stderr
    assert tally(gpuwhy.analyze("all.gpuwhy", "--rank", "2"), "mpi")["MPI_Ssend"] == 1


def test_ranks_out_of_reach_are_named(gpuwhy):
    job = [client("mpich"), "ring"]
    result = isolated(gpuwhy, *PROFILE, *LAUNCHERS["mpich"], "-n", 2, *job, ":", "-n", 2, "env",
                      "-u", "GPUWHY_PROBE", *job)
    assert "2 of 4 ranks (2-3) were out of reach" in result.stderr


@both
@pytest.mark.parametrize("binding", [77, 90, 8])
def test_each_fortran_binding(gpuwhy, mpi, binding):
    subprocess.run([f"mpifort.{LAUNCHERS[mpi][0].split('.')[1]}", f"-DBINDING={binding}", "-w",
                    "-fallow-argument-mismatch", ROOT / "tests/programs/mpi_client.F90"],
                   check=True)
    report = traced(gpuwhy, mpi, "./a.out")
    assert calls(report) == {
        "Init": (4, None), "Irecv": (20, 1600), "Isend": (20, 1600), "Waitall": (20, None),
        "Allreduce": (4, 320), "Barrier": (4, None), "Finalize": (4, None)}
    assert routes(report) == {(rank, (rank + 1) % 4): (5, 400) for rank in range(4)}


PYTHON_JOB = """
import array, os
from mpi4py import MPI
world = MPI.COMM_WORLD
mine, theirs = array.array("d", [world.rank] * 10), array.array("d", [0] * 10)
for _ in range(3):
    request = world.Irecv(theirs, (world.rank - 1) % 4)
    world.Send(mine, (world.rank + 1) % 4)
    request.Wait()
world.Allreduce(theirs, mine)
os.write(1, f"{world.size} {theirs[0]} {mine[0]} ".encode())
"""


@pytest.mark.parametrize("mpi, python", [("ompi-c", PYTHON), ("mpich", MPICH_PYTHON)])
def test_mpi4py(gpuwhy, mpi, python):
    found = calls(traced(gpuwhy, mpi, python, "-c", PYTHON_JOB))
    assert [found[name] for name in ("Send", "Irecv", "Wait", "Allreduce")] == [
        (12, 960), (12, 960), (12, None), (4, 320)]


@both
def test_the_large_forms_are_there_only_if_the_library_has_them(gpuwhy, mpi):
    found = calls(traced(gpuwhy, mpi, client(mpi), "large"))
    assert (found["Alltoallv"], found["Bcast"], found["Gatherv"]) == ((4, 128), (4, 48), (4, None))


@both
def test_the_large_forms_with_tracing_off(gpuwhy, mpi):
    job = [client(mpi), "large"]
    preloaded = launch(gpuwhy, mpi, *PROFILE, "env", "-u", "GPUWHY_PROBE", *job)
    assert sorted(preloaded.stdout.split()) == sorted(launch(gpuwhy, mpi, *job).stdout.split())


@pytest.mark.parametrize("options", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt",
                                     "-fno-pie -no-pie"])
def test_a_large_form_is_traced_however_it_is_linked(gpuwhy, options):
    Path("main.c").write_text(
        "#include <mpi.h>\nint main(int n, char **v) { MPI_Init(&n, &v); "
        "MPI_Bcast_c(&n, 1, MPI_INT, 0, MPI_COMM_WORLD); return MPI_Finalize(); }")
    subprocess.run(["mpicc.mpich", *options.split(), "main.c"], check=True)
    launch(gpuwhy, "mpich", *PROFILE, "./a.out", ranks=2)
    assert calls(gpuwhy.analyze("."))["Bcast"] == (2, 8)


def build_solver(name, answer):
    """A library with serial stubs of its own, whose solve() gives this answer."""
    Path("stubs.c").write_text(
        "int MPI_Init(void) { return 0; }\n"
        f"int MPI_Allreduce(int *in, int *out) {{ *out = *in + {answer}; return 0; }}")
    Path("solver.c").write_text(
        "int MPI_Init(), MPI_Allreduce();\n"
        "int solve(void) { int in = 0, out = -1; MPI_Init(); "
        "MPI_Allreduce(&in, &out, 1, 5L, 5L, 5L); return out; }")
    subprocess.run(["gcc", "-shared", "-fPIC", "solver.c", "stubs.c", "-o", name], check=True)


def test_each_private_set_of_stubs_gets_its_own_calls(gpuwhy):
    build_solver("one.so", 1)
    build_solver("two.so", 2)
    job = "from ctypes import CDLL; print([CDLL(f'./{n}.so').solve() for n in ['one', 'two'] * 2])"
    result = gpuwhy("profile", "-t", "mpi", "-o", "p.gpuwhy", PYTHON, "-c", job)
    assert result.stdout == "[1, 2, 1, 2]\n"
    assert calls(gpuwhy.analyze("p.gpuwhy"))["Allreduce"] == (4, None)


def test_private_stubs_beside_a_real_library(gpuwhy):
    build_solver("solver.so", 7)
    solve = "import ctypes; assert ctypes.CDLL('./solver.so').solve() == 7\n"
    found = calls(traced(gpuwhy, "mpich", MPICH_PYTHON, "-c", solve + PYTHON_JOB + solve))
    assert (found["Send"], found["Allreduce"]) == ((12, 960), (12, 320))


@both
def test_tracing_goes_on_after_an_error_handler_jumps_out(gpuwhy, mpi):
    assert calls(traced(gpuwhy, mpi, client(mpi), "jumps"))["Barrier"] == (8, None)


def test_threads(gpuwhy):
    report = traced(gpuwhy, "ompi-c", client("ompi-c"), "threads")
    assert calls(report)["Irecv"] == calls(report)["Isend"] == (600, 2400)


@both
def test_another_thread_frees_the_handles_of_a_call_in_progress(gpuwhy, mpi):
    found = routes(traced(gpuwhy, mpi, client(mpi), "frees"))
    assert found == {(0, 3): (2, 16), (2, 1): (2, 16), (3, 0): (2, 8), (1, 2): (2, 8)}


@both
def test_a_failed_wait_leaves_no_request_behind(gpuwhy, mpi):
    traced(gpuwhy, mpi, client(mpi), "errors")
    received = [(event["rank"], event["peer"], event["bytes"])
                for event in gpuwhy.analyze(".", "--events")["events"]
                if event.get("remark") == "received"]
    assert sorted(received) == [(rank, (rank - 1) % 4, 40) for rank in range(4)]


def test_polling_is_counted_and_does_not_flood(gpuwhy):
    launch(gpuwhy, "mpich", *PROFILE, client("mpich"), "polls", ranks=2)
    report = gpuwhy.analyze(".", "--events")
    assert calls(report)["Test"] == calls(report)["Iprobe"] == (1_000_000, None)
    assert len(report["events"]) < 2000


RANGE_JOB = """
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
static void meet(int times) { while (times--) MPI_Barrier(MPI_COMM_WORLD); }
int main(int count, char **words) {
    nvtxRangePushA("step"); MPI_Init(&count, &words); meet(1); nvtxRangePop();
    meet(2);
    nvtxRangePushA("step"); meet(4); nvtxRangePop();
    return MPI_Finalize();
}
"""


def test_a_capture_range_keeps_the_calls_inside_it(gpuwhy):
    Path("main.c").write_text(RANGE_JOB)
    subprocess.run(["mpicc.mpich", "-I", NVTX_HEADERS, "main.c", "-ldl"], check=True)
    launch(gpuwhy, "mpich", *PROFILE, "-c", "nvtx", "-p", "step", "./a.out", ranks=2)
    assert calls(gpuwhy.analyze(".")) == {"Init": (2, None), "Barrier": (10, None)}


def test_who_waited_for_whom(gpuwhy):
    result = launch(gpuwhy, "ompi-c", *PROFILE, client("ompi-c"), "late")
    assert result.stderr.count("MPI calls") == 1 and "rank 0's own" in result.stderr
    report = gpuwhy.analyze(".", "--events")

    def starts(name, rank):
        return [event["start_ns"] for event in report["events"]
                if (event["name"], event.get("rank")) == (f"MPI_{name}", rank)]

    arrivals = [starts("Barrier", rank) + starts("Allreduce", rank) for rank in range(4)]
    last = list(map(max, *arrivals))
    assert [rank["collective_wait_ns"] for rank in report["ranks"]] == approx(
        [sum(last) - sum(own) for own in arrivals], abs=2e6)
    assert max(report["ranks"], key=lambda rank: rank["caused_wait_ns"])["rank"] == 2
    assert report["ranks"][0]["late_sender_wait_ns"] == approx(
        starts("Send", 1)[0] - starts("Recv", 0)[0], abs=2e6)
    across = rows(report, "mpi")["MPI_Recv"]["per_rank"]
    assert (across["min_ns"], across["slowest"], across["mean_ns"]) == (0, 0, across["max_ns"] / 4)


def test_another_wrapper_still_sees_each_call(gpuwhy):
    Path("tool.c").write_text(
        '#include <mpi.h>\n#include <stdio.h>\n'
        'int MPI_Barrier(MPI_Comm c) { puts("tool"); fflush(stdout); return PMPI_Barrier(c); }')
    subprocess.run(["mpicc.mpich", "-shared", "-fPIC", "tool.c", "-o", "tool.so"], check=True)
    result = launch(gpuwhy, "mpich", "env", f"LD_PRELOAD={Path.cwd()}/tool.so", *PROFILE,
                    client("mpich"), "ring", ranks=2)
    assert result.stdout.count("tool") == calls(gpuwhy.analyze("."))["Barrier"][0] == 20


def test_an_unknown_library_gets_times_only(gpuwhy):
    Path("lib.c").write_text("int MPI_Init(void) { return 0; } int MPI_Send(long a) { return a; }")
    Path("main.c").write_text("int MPI_Init(), MPI_Send(); int main() { MPI_Init(0, 0); "
                              "return MPI_Send(0L) + MPI_Send(3L); }")
    subprocess.run("gcc -shared -fPIC lib.c -o libx.so && gcc main.c $PWD/libx.so", shell=True,
                   check=True)
    gpuwhy("profile", "-t", "mpi", "-o", "p.gpuwhy", "./a.out", status=3)
    report = gpuwhy.analyze("p.gpuwhy")
    assert calls(report) == {"Init": (1, None), "Send": (2, None)}
    assert "mpi-unknown" in notes(report)


def test_installed_in_a_folder_with_spaces(gpuwhy):
    shutil.copytree(BUILD / "lib", "my tools/lib")
    shutil.copytree(BUILD / "bin", "my tools/bin")
    launch(gpuwhy, "mpich", "my tools/bin/gpuwhy", "profile", client("mpich"), "ring", ranks=2)
    assert calls(gpuwhy.analyze("."))["Sendrecv"] == (60, 240)


@pytest.mark.parametrize("words, preloaded", [
    ([], False), (["--model", "flux-dev"], False), (["--model", "flux"], False),
    (["srun.sh", "mpiruns", "flux.1"], False), (["time", "/usr/bin/mpirun.openmpi"], True),
    (["cd x && srun -n 2 ./app"], True)])
def test_only_a_launcher_gets_the_wrappers_preloaded(gpuwhy, words, preloaded):
    assert (gpuwhy("profile", "sh", "-c", "echo $LD_PRELOAD", *words).stdout != "\n") == preloaded


@pytest.mark.parametrize("options", [[], ["-pg"]])
def test_mpi_that_is_linked_or_loaded_later_is_traced(gpuwhy, options):
    Path("lib.c").write_text("int MPI_Init(void) { return 0; }")
    Path("main.c").write_text("int MPI_Init(); int main() { return MPI_Init(0, 0); }")
    subprocess.run(["gcc", "-shared", "-fPIC", "lib.c", "-o", "libx.so"], check=True)
    for output in ["-o", "linked"], ["-shared", "-fPIC", "-o", "late.so"]:
        subprocess.run(["gcc", *options, "main.c", Path.cwd() / "libx.so", *output], check=True)
    report = gpuwhy.profile("-t", "mpi", "sh", "-c", f"./linked && {PYTHON} -c "
                            """'import ctypes; ctypes.CDLL("./late.so").main()'""")
    assert calls(report) == {"Init": (2, None)}


def test_the_wrappers_under_sanitizers(gpuwhy):
    """The sanitized library is preloaded into an ordinary program."""
    sanitized = ROOT / "build-asan"
    subprocess.run([ROOT / "scripts/build", "--asan"], check=True)
    gpuwhy.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    job = [sanitized / "bin/gpuwhy", "profile", "-o", "%q{SCENE}/%r.gpuwhy",
           sanitized / "libexec/mpi-client-mpich"]
    for scene in "everything", "everything-threaded", "large", "frees", "errors":
        launch(gpuwhy, "mpich", "env", f"SCENE={scene}", *job, scene)
        assert calls(gpuwhy.analyze(scene))["Finalize"] == (4, None)
    assert_everything(gpuwhy.analyze("everything"))


def test_a_clock_that_is_50_ms_off(gpuwhy):
    job = [*PROFILE, client("ompi-c"), "ring"]
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    launch(gpuwhy, "ompi-c", *job, ":", "-n", 1, "env", f"LD_PRELOAD={library}", "FAKETIME=-0.05",
           "FAKETIME_DONT_FAKE_MONOTONIC=1", BINARY, "profile", "env", "-u", "FAKETIME",
           f"LD_PRELOAD={BUILD}/lib/gpuwhy/mpi/libgpuwhy-mpi.so", *job[2:], ranks=3)
    report = gpuwhy.analyze(".", "--events")
    # A barrier places two clocks to within the time that both ranks spent in it.
    waits = [[event["duration_ns"] / 1e6 for event in report["events"]
              if event["name"] == "MPI_Barrier" and event["rank"] == rank] for rank in (0, 3)]
    shift = notes(report).get("clocks-aligned", "up to 0 ms").split("up to ")[1].split(" ms")[0]
    assert float(shift) == approx(50, abs=0.2 + min(map(sum, zip(*waits, strict=True))))
    sent, received = {}, {}
    for event in report["events"]:
        if event.get("remark") == "sent":
            sent.setdefault((event["rank"], event["peer"]), []).append(event["start_ns"])
        if event.get("remark") == "received":
            received.setdefault((event["peer"], event["rank"]), []).append(
                event["start_ns"] + event["duration_ns"])
    pairs = [pair for route in sent for pair in zip(sent[route], received[route], strict=True)]
    assert len(pairs) == 120 and all(start <= end for start, end in pairs)
