"""The GPUs' collectives: their table, who waits for whom, and which are slow."""
import json
from pathlib import Path

import pytest

from harness import findings
from logs import event, launched


def stated(name, elements, ranks=4, dtype="Float", out=None):
    return {"Collective name": name, "In msg nelems": elements, "dtype": dtype,
            "Out msg nelems": elements if out is None else out, "Group size": ranks}


def collectives(gpuwhy, events, *words):
    Path("t.json").write_text(json.dumps(events))
    return gpuwhy.analyze("t.json", *words)["collectives"]


def test_rccl_kernels_take_their_operation_from_their_arguments(gpuwhy, samples):
    path = samples / "pytorch/mi300_resnet_ddp.json.gz"
    rows = {row["name"]: row for row in gpuwhy.analyze(path)["collectives"]}
    row = rows["allreduce"]
    assert (row["ranks"], row["count"], row["bytes"]) == (8, 6, 70_137_072)
    assert row["total_ns"] == pytest.approx(47_137_000, abs=1000)
    assert row["bus_bytes_per_s"] == pytest.approx(2.60e9, rel=0.002)
    assert rows["unknown"].keys() == {"name", "count", "total_ns"} and rows["unknown"]["count"] == 5
    assert "Bus bandwidth" in gpuwhy("analyze", path).stdout


def test_symmetric_memory_is_communication(gpuwhy, samples):
    report = gpuwhy.analyze(samples / "pytorch/b200_eager.json.gz")
    reduce, gather = report["collectives"]
    assert (reduce["name"], reduce["count"]) == ("allreduce", 73)
    assert reduce["total_ns"] == pytest.approx(2_119_500, abs=100)
    assert (gather["name"], gather["ranks"], gather["bytes"]) == ("allgather", 8, 402_176)


@pytest.mark.parametrize("arguments, name, bytes_per_s", [
    (stated("allreduce", 1000), "allreduce", 6e9),
    (stated("_allgather_base", 250, out=1000), "allgather", 3e9),
    (stated("_reduce_scatter_base", 1000, out=250), "reducescatter", 3e9),
    (stated("all_to_allv", 1000), "alltoall", 3e9),
    (stated("broadcast", 1000), "broadcast", 4e9),
    (stated("allreduce", 1000, ranks=1), "allreduce", None),
    (stated("coalesced", 1000), "sendrecv", None)])
def test_bus_bandwidth(gpuwhy, arguments, name, bytes_per_s):
    row, = collectives(gpuwhy, [event("kernel", "ncclDevKernel_SendRecv", 0, 1, **arguments)])
    assert (row["name"], row.get("bus_bytes_per_s")) == (name, bytes_per_s)


def test_sizes_come_from_the_operator_and_only_calls_with_one_count(gpuwhy):
    events = [event("cpu_op", "record_param_comms", 0, 10, **stated("allreduce", 1000)),
              event("cuda_runtime", "cudaLaunchKernel", 2, 3, correlation=1),
              event("kernel", "ncclDevKernel_Generic", 20, 2, correlation=1),
              event("kernel", "ncclDevKernel_Generic", 30, 50, **stated("allreduce", 9, dtype="?")),
              event("kernel", "ncclDevKernel_Generic", 90, 52, **stated("allreduce", 1, ranks=2))]
    rows = collectives(gpuwhy, events)
    assert [row["ranks"] for row in rows] == [2, 4]
    assert rows[1] == {"name": "allreduce", "ranks": 4, "count": 2, "total_ns": 52_000,
                       "bytes": 4000, "sized_count": 1, "sized_ns": 2000, "bus_bytes_per_s": 3e9}
    assert collectives(gpuwhy, events[::-1], "-j", 1) == rows
    assert "calls that state a size" in gpuwhy("analyze", "t.json").stdout


def test_odd_arguments_give_no_size(gpuwhy):
    odd = [-1, 0, 2**63 - 1, -2**63, 10**30, 1.5, "many", [1], None]
    rows = collectives(gpuwhy, [
        event("kernel", "ncclDevKernel_Generic", 10 * i, 5, **stated("all_gather", value, value))
        for i, value in enumerate(odd)])
    assert rows == [{"name": "allgather", "count": len(odd), "total_ns": 5000 * len(odd)}]


def write_ranks(durations, pauses=lambda rank, step: 0, groups=lambda rank: "0", size=None):
    """Each rank computes, pauses, and joins an all-reduce of 4 MB, which ends on all of its group
    at once. `durations` has each rank's computing in each step, and then the transfer's, in us."""
    ranks = len(durations[0]) - 1
    Path("job").mkdir(exist_ok=True)
    for rank in range(ranks):
        events, now = [], 1000
        for step, (*computing, transfer) in enumerate(durations):
            transfer = transfer(rank) if callable(transfer) else transfer
            arrivals = [time + pauses(each, step) for each, time in enumerate(computing)]
            arrival, end = now + arrivals[rank], now + max(arrivals) + transfer
            arguments = {**stated("allreduce", 1_000_000, size or ranks),
                         "Process Group Name": groups(rank)}
            if pauses(rank, step):
                events.append(event("user_annotation", "enumerate(DataLoader)#load", now,
                                    pauses(rank, step)))
            events += [*launched("gemm", arrival - computing[rank], computing[rank]),
                       *launched("ncclDevKernel_Generic", arrival, end - arrival, **arguments)]
            now += max(arrivals) + max(map(durations[step][-1], range(ranks))
                                       if callable(durations[step][-1]) else [transfer])
        for each in events:
            each["pid"] = rank if each["cat"] == "kernel" else each["pid"]
            each["args"]["device"] = rank
        Path(f"job/rank{rank}.json").write_text(json.dumps(
            {"distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": events}))


def causes(report):
    return {row["cause"]: row["ns"] / 1000 for row in report["time"]}


def test_a_kernels_wait_for_its_peer_is_peer_wait(gpuwhy):
    write_ranks([(4000, 4000, 10000, 1000)] * 20)
    report = gpuwhy.analyze("job")
    (row,) = report["collectives"]
    assert (row["total_ns"], row["wait_ns"]) == (20 * 15_000_000, 20 * 12_000_000)
    assert (causes(report)["peer-wait"], causes(report)["communication"]) == (20 * 12000, 20 * 3000)
    assert report["most_awaited"] == {"rank": 2, "pct": 100, "doing": "computing, in gemm"}
    assert report["efficiency"] == pytest.approx(
        {"load_balance": 0.6, "communication": 10 / 11, "parallel": 6 / 11}, abs=0.01)
    straggler = report["findings"][0]
    assert (straggler["id"], straggler["cause"]) == ("straggler", "peer-wait")
    assert straggler["ranks"] == [2]
    assert straggler["evidence"]["saving_pct"] == pytest.approx(100 * 4 / 11, abs=1)
    assert "100% for rank 2, which is computing, in gemm" in gpuwhy("analyze", "job").stdout
    assert "efficiency" not in gpuwhy.analyze("job", "--rank", 0)


def test_the_late_rank_may_be_waiting_for_input(gpuwhy):
    write_ranks([(4000, 4000, 1000)] * 20, pauses=lambda rank, step: 5000 * (rank == 0))
    awaited = gpuwhy.analyze("job")["most_awaited"]
    assert awaited["rank"] == 0 and awaited["doing"].startswith("waiting for input")


def test_kernels_that_cannot_be_paired_have_no_wait(gpuwhy):
    write_ranks([(4000, 9000, 1000)] * 20)
    trace = json.loads(Path("job/rank1.json").read_text())
    del trace["traceEvents"][:4]
    Path("job/rank1.json").write_text(json.dumps(trace))
    report = gpuwhy.analyze("job")
    assert "wait_ns" not in report["collectives"][0] and "peer-wait" not in causes(report)


def slow_collective(gpuwhy):
    return findings(gpuwhy.analyze("job")).get("slow-collective")


def test_a_collective_is_slow_beside_another_groups(gpuwhy):
    write_ranks([(4000,) * 4 + (lambda rank: 5000 if rank >= 2 else 1000,)] * 20,
                groups=lambda rank: str(rank // 2), size=2)
    slow = slow_collective(gpuwhy)
    assert (slow["severity"], slow["ranks"]) == ("info", [2, 3])
    assert "In another group the same takes 1.00 ms" in slow["message"]
    assert slow["evidence"]["bus_bytes_per_s"] == pytest.approx(0.8e9)
    assert slow["evidence"]["usual_bus_bytes_per_s"] == pytest.approx(4e9)


@pytest.mark.parametrize("transfers, is_slow", [
    ([1000] * 12 + [6000] * 8, True), ([6000] * 20, False), ([60000] + [1000] * 19, False),
    ([1000, 2000] * 10, False)])
def test_a_collective_is_slow_only_beside_faster_ones(gpuwhy, transfers, is_slow):
    write_ranks([(4000, 4000, transfer) for transfer in transfers])
    assert bool(slow_collective(gpuwhy)) == is_slow


def test_a_late_peer_does_not_make_a_collective_slow(gpuwhy):
    write_ranks([(4000, 4000, 1000)] * 10 + [(4000, 12000, 1000)] * 10)
    assert not slow_collective(gpuwhy)
