"""Binding, with the affinity read back from the kernel."""
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

import spark
from cluster import LAUNCHERS, isolated
from harness import BINARY, BUILD, wait_for
from machines import AMD, INTEL, NVIDIA, pretend, uuids

WHERE = ["sh", "-c", 'echo $(grep Cpus_allowed_list /proc/self/status | cut -f2) '
         '"${CUDA_VISIBLE_DEVICES-unset}"']
BIND = [BINARY, "bind"]


@pytest.fixture(autouse=True)
def two_sockets(gpuwhy):
    pretend(gpuwhy)


def on_cpus(*cpus):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, cpus)}


def places(out):
    return sorted(tuple(line.split()) for line in out.splitlines())


def rank(gpuwhy, local, of):
    gpuwhy.env.update(OMPI_COMM_WORLD_RANK=str(local), OMPI_COMM_WORLD_SIZE=str(of),
                      OMPI_COMM_WORLD_LOCAL_RANK=str(local), OMPI_COMM_WORLD_LOCAL_SIZE=str(of))


@pytest.mark.parametrize("socket", [0, 1])
def test_a_confined_process_gets_its_sockets_gpu(gpuwhy, socket):
    result = gpuwhy("bind", *WHERE, **on_cpus(socket))
    assert (result.stdout, result.stderr) == (f"{socket} {uuids(gpuwhy)[socket]}\n", "")


def test_choosing_a_gpu_and_what_stays_visible(gpuwhy):
    first, second = uuids(gpuwhy)
    assert gpuwhy("bind", "--gpu", 1, *WHERE).stdout == f"1 {second}\n"
    assert gpuwhy("bind", "--gpu", second, "--keep-visible", *WHERE).stdout == \
        f"1 {second},{first}\n"
    assert gpuwhy("bind", "--gpu", "0000:1a:00.0", "--cores-only", *WHERE).stdout == "0 unset\n"
    assert "no GPU '7'" in gpuwhy("bind", "--gpu", 7, "true", status=2).stderr


def test_it_never_leaves_what_was_allowed(gpuwhy):
    second = uuids(gpuwhy)[1]
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "1"
    result = gpuwhy("bind", *WHERE, **on_cpus(0))
    assert result.stdout == f"0 {second}\n" and "is near GPU 1" in result.stderr
    gpuwhy("bind", "--gpu", 0, "true", status=2)


def test_a_shuffled_list_is_not_taken_for_the_drivers_order(gpuwhy):
    gpuwhy.env.update(CUDA_VISIBLE_DEVICES="1,0", RANK="0", WORLD_SIZE="2", LOCAL_RANK="0",
                      LOCAL_WORLD_SIZE="2")
    assert gpuwhy("bind", *WHERE).stdout == "1 1,0\n"


def test_unlike_gpus_listed_by_index_are_not_guessed_at(gpuwhy):
    gpuwhy.double("mixed")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "1"
    result = gpuwhy("bind", *WHERE, **on_cpus(0, 1))
    assert result.stdout == "0-1 1\n" and "CUDA_DEVICE_ORDER" in result.stderr


@pytest.mark.parametrize("local", [0, 1])
def test_torchruns_programs_choose_for_themselves(gpuwhy, local):
    gpuwhy.env.update(RANK=str(2 + local), WORLD_SIZE="4", LOCAL_RANK=str(local),
                      LOCAL_WORLD_SIZE="2")
    assert gpuwhy("bind", *WHERE).stdout == f"{local} unset\n"


@pytest.mark.parametrize("words", [["bind"], ["run", "--bind"]])
@pytest.mark.parametrize("command, advice", [
    ("./mpirun.openmpi", "mpirun.openmpi ... gpuwhy bind PROGRAM"), ("./torchrun", "--no-python"),
    ("./python -m torch.distributed.run", "--no-python"), ("./fluxes", ""), ("./srun.sh", ""),
    ("./python torchrun", "")])
def test_a_launcher_is_not_bound_with_all_its_ranks(gpuwhy, words, command, advice):
    program = Path(command.split()[0])
    program.write_text('#!/bin/sh\necho "${CUDA_VISIBLE_DEVICES-unset}"\n')
    program.chmod(0o755)
    result = gpuwhy(*words, *command.split())
    assert result.stdout.strip() == ("unset" if advice else uuids(gpuwhy)[0])
    assert advice in result.stderr and ("nothing was bound" in result.stderr) == bool(advice)
    assert gpuwhy("bind", "--gpu", 1, *command.split()).stdout.strip() == uuids(gpuwhy)[1]


@pytest.mark.parametrize("kind, variable", [(AMD, "ROCR_VISIBLE_DEVICES"),
                                            (INTEL, "ZE_AFFINITY_MASK")])
def test_other_vendors(gpuwhy, kind, variable):
    gpuwhy.no_nvidia()
    pretend(gpuwhy, [[kind], [kind]])
    assert gpuwhy("bind", "printenv", variable, **on_cpus(1)).stdout == "1\n"


def test_the_command_runs_whatever_happens(gpuwhy):
    gpuwhy.no_nvidia()
    pretend(gpuwhy, [[], []])
    result = gpuwhy("bind", "sh", "-c", "cat; exit 7", input="in", status=7)
    assert result.stdout == "in" and "nothing was bound" in result.stderr
    gpuwhy("bind", "./absent", status=127)


def test_the_plan_for_all_ranks(gpuwhy):
    gpuwhy.double("gpus=4")
    pretend(gpuwhy, [[NVIDIA] * 2] * 2, cores=8, really=False)
    plan = re.findall(r"GPU (\d) .*CPUs ([\d-]+)", gpuwhy("bind", "--dry-run", "--ranks", 8).stdout)
    assert plan == [(str(i // 2), f"{2 * i}-{2 * i + 1}") for i in range(8)]


def test_a_rank_whose_peer_never_comes_goes_by_its_number(gpuwhy):
    rank(gpuwhy, 1, of=2)
    assert gpuwhy("bind", *WHERE, **on_cpus(1)).stdout == f"1 {uuids(gpuwhy)[1]}\n"


@pytest.mark.slow
@pytest.mark.parametrize("cpus", [[0], [1], [0, 1]])
@pytest.mark.parametrize("variables", [
    "PMI_RANK={0} PMI_SIZE=2 PALS_RANKID={0} PALS_LOCAL_RANKID={0} PMI_LOCAL_SIZE=2",
    "FLUX_TASK_RANK={0} FLUX_JOB_SIZE=2 FLUX_TASK_LOCAL_ID={0}",
    "JSM_NAMESPACE_RANK={0} JSM_NAMESPACE_SIZE=2 JSM_NAMESPACE_LOCAL_RANK={0}", "PMIX_RANK={0}"])
def test_ranks_that_cannot_confer_get_a_gpu_each(gpuwhy, variables, cpus):
    def gpu_of(local):
        gpuwhy.env.update(each.split("=") for each in variables.format(local).split())
        return gpuwhy("bind", *WHERE, **on_cpus(*cpus)).stdout.split()[1]

    assert [gpu_of(0), gpu_of(1)] == uuids(gpuwhy)


def test_a_rank_that_is_slow_to_start_is_waited_for(gpuwhy):
    """Rank 0 is on socket 1, so going by their numbers would give each the far GPU."""
    ranks = []
    gpuwhy.env["GPUWHY_JOB"] = f"slow-{os.getpid()}"
    for local in 0, 1:
        time.sleep(3 * local)
        rank(gpuwhy, local, of=2)
        ranks.append(gpuwhy.start("bind", *WHERE, **on_cpus(1 - local)))
    first, second = uuids(gpuwhy)
    assert [each.communicate() for each in ranks] == [(f"1 {second}\n", ""), (f"0 {first}\n", "")]


@pytest.mark.parametrize("command", ["run", pytest.param("profile", marks=pytest.mark.unsanitized)])
def test_recording_with_bind(gpuwhy, command):
    rank(gpuwhy, 1, of=2)
    out = gpuwhy(command, "--bind", "-o", "r.gpuwhy", *WHERE, **on_cpus(0, 1)).stdout
    assert out == f"1 {uuids(gpuwhy)[1]}\n"
    assert [gpu["index"] for gpu in gpuwhy.analyze(".")["gpus"] if gpu["in_job"]] == [1]


def launched(gpuwhy, mpi, *words):
    """The launchers use hwloc too, and are not to see the model."""
    model = [f"{name}={gpuwhy.env.pop(name)}" for name in ("HWLOC_XMLFILE", "HWLOC_THISSYSTEM")]
    return isolated(gpuwhy, *LAUNCHERS[mpi], *words, "env", *model, *BIND, *WHERE)


@pytest.mark.heavy
@pytest.mark.parametrize("mpi, words", [
    ("ompi-c", ["-n", 4, "--bind-to", "none"]), ("ompi-c", ["-n", 2, "--bind-to", "hwthread"]),
    ("mpich", ["-n", 4]), ("mpich", ["-n", 2, "-bind-to", "user:1,0"])])
def test_real_ranks(gpuwhy, mpi, words):
    expected = [(str(socket), uuid) for socket, uuid in enumerate(uuids(gpuwhy))]
    result = launched(gpuwhy, mpi, *words)
    assert places(result.stdout) == sorted(expected * (words[1] // 2)) and result.stderr == ""


@pytest.mark.heavy
def test_packed_ranks_still_get_different_gpus(gpuwhy):
    expected = [("0", uuid) for uuid in uuids(gpuwhy)]
    result = launched(gpuwhy, "ompi-c", "-n", 2, "--bind-to", "none", "taskset", "-c", 0)
    assert places(result.stdout) == expected and result.stderr.count("--bind-to none") == 1


@pytest.mark.heavy
@pytest.mark.parametrize("words", [["--cpu-bind=none"], ["--cpu-bind=map_cpu:1,0"]])
def test_real_ranks_under_srun(gpuwhy, slurm, words):
    expected = [(str(socket), uuid) for socket, uuid in enumerate(uuids(gpuwhy))]
    wait_for(slurm.is_idle)
    out, errors = slurm.run(gpuwhy.env, "srun", "-N", 2, "-n", 4, "--gres=gpu:2", *words, *BIND,
                            *WHERE)
    assert places(out) == sorted(expected * 2) and errors == ""


SPARK_JOB = """
import os
import re
from pyspark import BarrierTaskContext, SparkContext

def where(_):
    task = BarrierTaskContext.get()
    yield (task.resources()["gpu"].addresses, sorted(os.sched_getaffinity(0)),
           os.environ["CUDA_VISIBLE_DEVICES"])

print(sorted(SparkContext().parallelize(range(2), 2).barrier().mapPartitions(where).collect()))
"""


@pytest.mark.heavy
@pytest.mark.slow
def test_real_spark_executors_with_the_lines_in_the_manual(gpuwhy):
    expected = [([str(socket)], [socket], uuid) for socket, uuid in enumerate(uuids(gpuwhy))]
    out = spark.submit(gpuwhy, SPARK_JOB, setting=f"GPUWHY_RECORD={gpuwhy.folder}/records").stdout
    assert repr(expected) in out.splitlines()
    # While it shuts down, Spark's local cluster may start more executors in place of these.
    report = gpuwhy.analyze(*Path("records").glob("*.[01].gpuwhy"))
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    assert [gpu["in_job"] for gpu in report["gpus"]] == [True] * 2


@pytest.mark.parametrize("addresses, hidden, warning", [
    (None, False, "named no GPU"), ('"7"', False, "no GPU '7'"), ('"0", "1"', False, ""),
    ('"1"', True, "")])
def test_sparks_java_hides_gpus_only_for_an_address_that_it_knows(gpuwhy, addresses, hidden,
                                                                  warning):
    Path("bin").mkdir()
    Path("bin/java").write_text('#!/bin/sh\necho "${CUDA_VISIBLE_DEVICES-unset}"; exit 5\n')
    Path("bin/java").chmod(0o755)
    Path("resources").write_text(f'[{{"id":{{"resourceName":"gpu"}},"addresses":[{addresses}]}}]')
    result = subprocess.run(
        [BUILD / "share/gpuwhy/spark/java-home/bin/java", "--executor-id", "1",
         *(["--resourcesFile", "resources"] if addresses else [])],
        env={**gpuwhy.env, "GPUWHY_JAVA_HOME": "."}, capture_output=True, text=True)
    assert result.returncode == 5
    assert result.stdout.strip() == (uuids(gpuwhy)[1] if hidden else "unset")
    assert warning in result.stderr and bool(warning) == bool(result.stderr)


def test_sparks_discovery_script(gpuwhy):
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "1"
    out = subprocess.check_output([BUILD / "share/gpuwhy/spark/discover-gpus"], env=gpuwhy.env)
    assert out == b'{"name": "gpu", "addresses": ["1"]}\n'


@pytest.mark.unsanitized  # hwloc leaks in its PCI plugin
def test_binding_starts_no_gpu_runtime_in_the_supervisor(gpuwhy):
    """hwloc's OpenCL plugin would, where it is installed, and the job's end would go unnoticed."""
    del gpuwhy.env["HWLOC_XMLFILE"], gpuwhy.env["HWLOC_THISSYSTEM"]
    out = gpuwhy("run", "--bind", "sh", "-c", "cat /proc/$PPID/maps /proc/$PPID/status").stdout
    assert "Threads:\t1\n" in out and "pocl" not in out
