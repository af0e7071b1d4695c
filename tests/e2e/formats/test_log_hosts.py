"""Logs that several hosts or ranks wrote to: their rows are told apart, or the log is refused."""
import random
from pathlib import Path

import pytest
from pytest import approx

from harness import counts, notes, peaks
from logs import START, stamp, table

FIELDS = "timestamp, index, utilization.gpu [%], power.draw [W]"
IDS = {"uuid": "GPU-{0}{1}aa", "serial": "13200{0}{1}", "hostname": "node{0}",
       "pci.bus_id": "00000000:{0}{1}:00.0", "pci.bus_id ": "00000000:1{1}:00.0"}


def query_of(node, start=0.0, ticks=20, period=0.5, field=None, alike=False):
    """A node's lines, each with its time. Its GPUs draw 300 and 100 W, and 100 W more a node."""
    return [(start, FIELDS + (f", {field}" if field else ""))] + [
        (time, f"{stamp(time)}, {gpu}, 90 %, {300 - 200 * gpu + 100 * node * (not alike)} W"
         + (", " + IDS[field].format(node, gpu) if field else ""))
        for time in (start + i * period for i in range(ticks)) for gpu in range(2)]


def dmon_of(node, start=0.0, ticks=20, timed=True):
    names, units = ("Date Time", "YYYYMMDD HH:MM:SS") if timed else ("", "")
    return [(start, f"#{names} gpu pwr sm"), (start, f"#{units} Idx W %")] + [
        (start + i, (stamp(start + i)[:19].replace("/", "") if timed else "")
         + f" {gpu} {300 - 200 * gpu + 100 * node} 90") for i in range(ticks) for gpu in range(2)]


def tables_of(node, start=0.0, ticks=20, period=1):
    return [(start + i * period, line) for i in range(ticks) for line in table(
        int(start + i * period)).replace("100W", f"{100 + 100 * node}W").splitlines()]


def loop_of(node, start=0.0, ticks=20):
    return [(start + i, line) for i in range(ticks) for line in [
        stamp(start + i)[:19], "power.draw [W]", f"{300 + 100 * node} W", f"{100 + 100 * node} W"]]


def mixed(nodes, prefix="", block=0):
    """As a launcher passes the lines on: at once, or each node's `block` seconds at a time."""
    lines = [((time // block, node) if block else (time, node), prefix.format(node) + line)
             for node, own in enumerate(nodes) for time, line in own]
    return "".join(line + "\n" for _, line in sorted(lines, key=lambda pair: pair[0]))


def one_header(text):
    first = text.splitlines(True)[0]
    return first + text.replace(first, "")


def refusal(gpuwhy, text, *words):
    Path("log").write_text(text)
    result = gpuwhy("analyze", "log", *words, status=1)
    assert result.stdout == ""
    return result.stderr


UNLABELLED = {
    "two": one_header(mixed([query_of(0), query_of(1, 0.13)])),
    "alike": one_header(mixed([query_of(0), query_of(1, 0.13, alike=True)])),
    "at once": one_header(mixed([query_of(0), query_of(1, alike=True)])),
    "evenly": mixed([query_of(0), query_of(1, 0.25)]),
    "four": one_header(mixed([query_of(n, 0.13 * n) for n in range(4)])),
    "forty": mixed([query_of(n, 0.001 * n * n % 0.5, alike=True) for n in range(40)]),
    "short": one_header(mixed([query_of(0, ticks=3), query_of(1, 0.13, ticks=3)])),
    "one starts late": mixed([query_of(0, ticks=100), query_of(1, 30.13, ticks=40)]),
    "one ends early": one_header(mixed([query_of(0, ticks=200), query_of(1, 0.13, ticks=30)])),
    "same slots": mixed([query_of(n, 0.13 * n, field="pci.bus_id ") for n in range(2)]),
    "no index": mixed([query_of(0), query_of(1, 0.13)]).replace(", index", "")
    .replace(", 0, ", ", ").replace(", 1, ", ", "),
    "in blocks": one_header(mixed([query_of(n, 0.13 * n, 200) for n in range(2)], block=25)),
    "joined": mixed([query_of(0), query_of(1, 4)], block=1000),
    "dmon": mixed([dmon_of(0), dmon_of(0, 0.3)]),
    "dmon in blocks": mixed([dmon_of(0), dmon_of(1)], block=7),
    "dmon with no times": mixed([dmon_of(0, timed=False), dmon_of(1, 0.3, timed=False)]),
    "tables": mixed([tables_of(0), tables_of(1, 0.3)]),
    "slow tables": mixed([tables_of(0, period=5), tables_of(0, 1, period=5)]),
    "shell loops": mixed([loop_of(0), loop_of(1, 0.3)]),
}


@pytest.mark.parametrize("how", UNLABELLED)
def test_hosts_that_cannot_be_told_apart_are_refused(gpuwhy, how):
    message = refusal(gpuwhy, UNLABELLED[how])
    assert "several hosts" in message and "srun --label" in message and "log:" in message


@pytest.mark.parametrize("text", [
    mixed([query_of(0), query_of(0, 0.25)]), mixed([tables_of(0), tables_of(0, 0.3)]),
    mixed([tables_of(0, ticks=1), tables_of(1, ticks=1)])], ids=["evenly", "tables", "once"])
def test_weak_signs_of_several_hosts_get_a_note(gpuwhy, text):
    assert "several hosts" in notes(gpuwhy.analyze_text(text))["several-hosts"]


def test_the_number_of_gpus_overrules_the_signs(gpuwhy):
    assert counts(gpuwhy.analyze_text(UNLABELLED["two"], "--gpus", 2)) == [40, 40]
    assert "several hosts" in refusal(gpuwhy, UNLABELLED["two"], "--gpus", 4)


@pytest.mark.parametrize("block", [0, 3])
@pytest.mark.parametrize("field", ["uuid", "serial", "hostname", "pci.bus_id"])
def test_hosts_told_apart_by_a_column(gpuwhy, field, block):
    report = gpuwhy.analyze_text(mixed([query_of(n, 0.13 * n, field=field) for n in range(2)],
                                       block=block))
    assert counts(report) == [20] * 4 and report["notes"] == []
    assert report["energy_j"] == approx(9500)


@pytest.mark.parametrize("wait", [
    lambda rng, i: 1 + rng.uniform(-0.45, 0.45), lambda rng, i: 0.01 + rng.expovariate(2),
    lambda rng, i: rng.choice([0.1, 0.1, 0.1, 0.35]), lambda rng, i: [0.005, 0.009][i % 2],
    lambda rng, i: [1.02, 0.97, 1.01][i % 3], lambda rng, i: [0.094, 0.109][i % 2]])
@pytest.mark.parametrize("ticks", [7, 30, 5000])
def test_one_hosts_jitter_is_no_sign(gpuwhy, wait, ticks):
    rng, now, text = random.Random(ticks), 0, FIELDS + "\n"
    for i in range(ticks):
        now += wait(rng, i)
        text += f"{stamp(now)}, 0, {rng.randrange(100)} %, {rng.randrange(50, 400)} W\n"
    report = gpuwhy.analyze_text(text)
    assert counts(report) == [ticks] and "several-hosts" not in notes(report)


def test_one_gpu_whose_load_alternates_is_no_sign(gpuwhy):
    report = gpuwhy.analyze_text(FIELDS + "\n" + "".join(
        f"{stamp(i)}, 0, {i % 2 * 100} %, {100 + i % 2 * 200} W\n" for i in range(50)))
    assert counts(report) == [50] and report["notes"] == []


PREFIXES = {
    "{}: ": "rank1", "  {}: ": "rank1", "00{}: ": "rank001", "1: {}: ": "rank1.1",
    "[1,{}]<stdout>:": "rank1", "[prterun-a-77@1,{}]<stdout>: ": "rank1", "[{}] ": "rank1",
    "[1,{0}][n{0}:4242]<stdout>: ": "n1", "[{}]<stdout>: ": "rank1",
    START.ctime() + "[1,{}]<stdout>:": "rank1", f"[{START.ctime()}]" + "[1,{}]<stdout>: ": "rank1",
    "gpu-{}.example: ": "gpu-1.example", "[rank{}]:": "rank1", "{}: [default0]:": "rank1",
    "[pod/train-{}/main] ": "train-1", "\x1b[36msmi-{}  | \x1b[0m": "smi-1",
    "[pod/train-{}/main] 2024-03-09T23:59:58.123456789Z ": "train-1"}


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("lines_of, joules", [
    (query_of, 9500), (dmon_of, 19000), (tables_of, 5700), (loop_of, 19000)])
def test_a_launchers_prefix_tells_hosts_apart(gpuwhy, prefix, lines_of, joules):
    report = gpuwhy.analyze_text(mixed([lines_of(0), lines_of(1, 0.13)], prefix))
    assert counts(report) == [20] * 4 and report["energy_j"] == approx(joules)
    assert report["gpus"][2]["host"] == PREFIXES[prefix]
    assert set(notes(report)) <= {"hosts-assumed", "energy-unknown"}


def test_ranks_with_no_uuid_are_said_to_be_taken_for_hosts(gpuwhy):
    nodes = [query_of(0), query_of(1, 0.13)]
    assert "rank0 and rank1" in notes(gpuwhy.analyze_text(mixed(nodes, "{}: ")))["hosts-assumed"]
    assert gpuwhy.analyze_text(mixed(nodes, "node{}: "))["notes"] == []


def test_two_files_of_one_rank_each_are_not_one_host(gpuwhy):
    for node in range(2):
        Path(f"{node}.csv").write_text(mixed([query_of(node)], "0: "))
    report = gpuwhy.analyze("0.csv", "1.csv")
    assert report["energy_j"] == approx(9500) and report["notes"] == []


@pytest.mark.parametrize("block", [0, 40])
@pytest.mark.parametrize("prefix", ["{}: ", ""])
def test_ranks_that_log_the_same_gpus_count_once(gpuwhy, prefix, block):
    ranks = [query_of(rank // 2, 0.013 * rank, 700, 5, "uuid") for rank in range(4)]
    report = gpuwhy.analyze_text(mixed(ranks, prefix, block))
    assert len(report["gpus"]) == 4 and report["energy_j"] == approx(1000 * 699 * 5, rel=1e-4)


def test_ranks_that_print_a_table_first_still_count_once(gpuwhy):
    ranks = [tables_of(0, ticks=1) + query_of(0, 10.1, field="uuid") for _ in range(2)]
    report = gpuwhy.analyze_text(mixed(ranks, "{}: "))
    assert report["energy_j"] == approx(3800)


def test_torchruns_local_ranks_are_on_one_host(gpuwhy):
    report = gpuwhy.analyze_text(mixed([query_of(0), query_of(0, 0.13)], "[default{}]:"))
    assert counts(report) == [20, 20] and "counted once" in notes(report)["logged-twice"]


def test_a_header_and_dates_that_the_script_wrote_for_all_ranks(gpuwhy):
    report = gpuwhy.analyze_text("index, power.draw [W]\n" + "".join(
        f"{stamp(i)}\n0: 0, 100\n1: 0, 200\n" for i in range(5)))
    assert counts(report) == [5, 5] and report["energy_j"] == 1200


def test_many_ranks_with_no_header_and_no_index(gpuwhy):
    report = gpuwhy.analyze_text("".join(
        f"{rank:3}: {stamp(10 * i + gpu * 0.003)}, 90 %, 100 W\n"
        for i in range(50) for rank in range(128) for gpu in range(4)))
    assert counts(report) == [50] * 512 and report["energy_j"] == approx(512 * 100 * 490)


def test_a_programs_own_words_are_no_prefix(gpuwhy):
    report = gpuwhy.analyze_text("Progress: 95%\n" + "".join(
        f"Date: {stamp(i)}\nutilization.gpu [%], power.draw [W]\n10 %, 100 W\nstep: {i}, 7\n"
        for i in range(5)))
    assert peaks(report, "util_pct") == [10] and report["energy_j"] == 400


@pytest.mark.parametrize("header", ["utilization.gpu [%], power.draw [W]\n", ""])
def test_a_programs_numbered_lines_are_no_ranks(gpuwhy, header):
    report = gpuwhy.analyze_text(header + "".join(
        f"{stamp(i)}\n10 %, 100 W\n{i}: 95%, 7\n" for i in range(5000)))
    assert {gpu.get("host") for gpu in report["gpus"]} == {None}
    assert report["energy_j"] == 499900


def test_whole_seconds_shown_with_decimals_are_only_coarse(gpuwhy):
    report = gpuwhy.analyze_text(FIELDS + "\n" + "".join(
        f"{stamp(i // 4)}, 0, 10 %, 100 W\n" for i in range(40)))
    assert counts(report) == [40] and "coarse-times" in notes(report)
