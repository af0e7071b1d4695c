"""The OTF2 export, as otf2-print and analyze read it."""
import json
import re
import subprocess
from pathlib import Path

import pytest

import logs
import scorep
from cluster import PROFILE, client, launch
from harness import BUILD, counts, notes

SENDS, RECEIVES, COLLECTIVE = 32, 64, 128


def print_export(gpuwhy, source):
    gpuwhy("export", source, "-o", "t.otf2")
    result = subprocess.run(["otf2-print", "-A", "-Werror", "t.otf2"], capture_output=True,
                            text=True)
    assert (result.returncode, result.stderr) == (0, "") and "INVALID" not in result.stdout
    return result.stdout


def mpi(rank, name, start, duration, flags=0, category="mpi", **details):
    arguments = {"process": 1, "gpuwhy rank": rank, "gpuwhy flags": flags, "communicator": 0}
    return logs.event(category, name, start, duration, **{**arguments, **details})


def write_trace(events):
    Path("in.json").write_text(json.dumps(events))


def spell_out_stacks(lines):
    """Frames are numbered in the order of the events, which an export changes."""
    stacks = {"0": ""}
    for line in lines:
        if line.startswith(",frame,"):
            number, caller, frame = line.rsplit(",", 1)[1].split(" ", 2)
            stacks[number] = f"{stacks[caller]};{frame}"
        else:
            yield re.sub(r" stack=(\d+)", lambda found: stacks[found[1]], line)


def assert_comes_back(gpuwhy, source):
    """Only the job's name differs, so that a folder can hold the original too."""
    Path("out").mkdir()
    gpuwhy("export", source, "-o", "out/t.otf2")
    original, copy = gpuwhy.analyze(source), gpuwhy.analyze("out")
    assert copy["job"].endswith("-export")
    for named in copy, *copy["runs"]:
        named["job"] = original["job"]
    assert copy == original
    texts, rows = [], []
    for path in source, "out":
        texts.append(gpuwhy("analyze", path).stdout.rsplit(" ", 1)[0])  # less the path at its end
        gpuwhy("export", path, "--force-overwrite", "-o", "out/.t.csv")
        lines = Path("out/.t.csv").read_text(errors="replace").splitlines()
        rows.append(sorted(line for line in spell_out_stacks(lines)
                           if not re.match("[^,]*,(job|device|sample|extra),", line)))
    assert texts[0] == texts[1] and rows[0] == rows[1]
    return copy


@pytest.mark.vendor
@pytest.mark.parametrize("duration", [0, 5])
def test_the_messages_of_one_call_keep_their_order(gpuwhy, duration):
    sizes = [200, 10, 3000]
    events = [mpi(0, "MPI_Startall", 1, duration), mpi(1, "MPI_Waitall", 2, duration)]
    for size in sizes:
        events += [mpi(0, "MPI_Send_init", 1, duration, SENDS, "mpi_message", peer=1, bytes=size),
                   mpi(1, "MPI_Irecv", 2, duration, RECEIVES, "mpi_message", peer=0, bytes=size)]
    write_trace(events)
    text = print_export(gpuwhy, "in.json")
    for location, kind in enumerate(["MPI_SEND", "MPI_RECV"]):
        records = re.findall(rf"^(ENTER|LEAVE|{kind}) +{location} .*?(?:Length: (\d+))?$", text,
                             re.M)
        assert records == [("ENTER", ""), *((kind, str(size)) for size in sizes), ("LEAVE", "")]


@pytest.mark.vendor
@pytest.mark.parametrize("name, role, shares, sizes", [
    ("Barrier", "BARRIER", [0] * 3, [(0, 0)] * 3),
    ("Bcast", "COLL_ONE2ALL", [5000] * 3, [(0, 5000), (15000, 5000), (0, 5000)]),
    ("Scatter", "COLL_ONE2ALL", [8] * 3, [(0, 8), (24, 8), (0, 8)]),
    ("Scatterv", "COLL_ONE2ALL", [1, 2, 4], [(0, 1), (7, 2), (0, 4)]),
    ("Gather", "COLL_ALL2ONE", [8] * 3, [(8, 0), (8, 24), (8, 0)]),
    ("Gatherv", "COLL_ALL2ONE", [1, 2, 4], [(1, 0), (2, 7), (4, 0)]),
    ("Reduce", "COLL_ALL2ONE", [8] * 3, [(8, 0), (8, 24), (8, 0)]),
    ("Allreduce", "COLL_ALL2ALL", [8] * 3, [(24, 24)] * 3),
    ("Allgather", "COLL_ALL2ALL", [8] * 3, [(24, 24)] * 3),
    ("Allgatherv", "COLL_ALL2ALL", [1, 2, 4], [(3, 7), (6, 7), (12, 7)]),
    ("Alltoall", "COLL_ALL2ALL", [24] * 3, [(24, 24)] * 3),
    ("Reduce_scatter_block", "COLL_ALL2ALL", [24] * 3, [(24, 24)] * 3),
    ("Scan", "COLL_OTHER", [8] * 3, [(24, 8), (16, 16), (8, 24)]),
    ("Exscan", "COLL_OTHER", [8] * 3, [(16, 0), (8, 8), (0, 16)])])
def test_a_collective_has_both_sizes_and_its_role(gpuwhy, name, role, shares, sizes):
    root = {"peer": 1} if "ONE" in role else {}
    write_trace([mpi(0, "MPI_I" + name.lower(), 30, 1)] + [
        mpi(rank, "MPI_" + name, 10 * call, 5, COLLECTIVE, bytes=call * share, **root)
        for call in (1, 2) for rank, share in enumerate(shares)])
    text = print_export(gpuwhy, "in.json")
    ends = re.findall(rf"^MPI_COLLECTIVE_END +(\d) +(\d+) +Operation: {name.upper()},.*"
                      r"Sent: (\d+), Received: (\d+)", text, re.M)
    assert [(int(sent), int(received)) for _, _, sent, received in sorted(ends)] == [
        (call * sent, call * received) for sent, received in sizes for call in (1, 2)]
    assert re.findall(r'^REGION.*"MPI_.*Role: (\w+)', text, re.M) == [role, role]


@pytest.mark.vendor
def test_score_ps_own_sizes_are_written_again(gpuwhy):
    with scorep.Archive() as archive:
        for thread in archive.ranks("a", "a", "a"):
            thread.call("MPI_Allreduce", 1, 2,
                        ("MpiCollectiveEnd", scorep.ALLREDUCE, archive.world, scorep.NONE, 16, 16))
    assert print_export(gpuwhy, "scorep").count("Sent: 16, Received: 16") == 3


def test_ranks_come_back(gpuwhy):
    Path("job").mkdir()
    subprocess.run([BUILD / "libexec/make-ranks", "job", "10", "500"], check=True)
    assert len(assert_comes_back(gpuwhy, "job")["ranks"]) == 10


def test_a_recording_with_samples_and_processes_comes_back(gpuwhy):
    gpuwhy.run("true", until=lambda report: min(counts(report)) > 2)
    assert assert_comes_back(gpuwhy, "r.gpuwhy")["energy_j"] > 0


def test_arguments_frames_and_deep_overlaps_come_back(gpuwhy):
    write_trace([logs.event("python_function", "a (1)/train.py(12): step", 1, 900),
                 logs.event("cpu_op", "aten::mm", 3, 5, **{"Input Dims": [[8, 4], [4, 2]]}),
                 logs.event("kernel", "_Z1kv", 4, 1, grid=[1, 2, 3], **{"In msg nelems": 0.5}),
                 *(logs.event("user_annotation", "</script>\\ é", 10 + i, 200) for i in range(99))])
    assert [row["name"] for row in assert_comes_back(gpuwhy, "in.json")["kernels"]] == ["k()"]


def test_a_cut_trace_stays_cut(gpuwhy):
    write_trace([logs.event("kernel", "k", i, 1) for i in range(9)])
    Path("in.json").write_text(Path("in.json").read_text()[:-20])
    assert not assert_comes_back(gpuwhy, "in.json")["complete"]


@pytest.mark.parametrize("path", [
    "traces/nsys_2gpu_after.sqlite", "traces/vllm_graph.json.gz", "traces/mi250.json.gz",
    "traces/two_ranks", "pytorch/alexnet.json.gz", "foreign/scorep_mi300",
    "foreign/nvprof_net.sql", "logs/dmon_h200.log"])
def test_real_files_come_back(gpuwhy, samples, path):
    assert_comes_back(gpuwhy, samples / path)


@pytest.mark.heavy
def test_a_real_mpi_job_comes_back(gpuwhy):
    launch(gpuwhy, "ompi-c", *PROFILE, client("ompi-c"), "everything")
    assert assert_comes_back(gpuwhy, ".")["messages"]


def test_an_export_that_lacks_a_file_says_so(gpuwhy):
    write_trace([mpi(rank, "MPI_Init", 1, 9) for rank in range(2)])
    gpuwhy("export", "in.json", "-o", "t.otf2")
    Path("t/1.evt").unlink()
    report = gpuwhy.analyze("t.otf2")
    assert "t/1.evt" in notes(report)["damaged"] and not report["complete"]
    assert report["lost"]["events"] > 0 and report["mpi"][0]["count"] == 1
