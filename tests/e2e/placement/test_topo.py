"""Which GPU is near which cores."""
import csv
from pathlib import Path

import pytest

from machines import AMD, CONSOLE, INTEL, NVIDIA, pretend


def numbers(text):
    return [int(word) for word in text.split(",") if word]


def test_real_machines(gpuwhy, samples):
    expected = {}
    with open(samples / "topologies/expected.tsv") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["role"] == "gpu":
                expected.setdefault(row["file"], {})[row["pci"]] = (
                    numbers(row["numa_node"]), numbers(row["cpus"]))
    assert len(expected) >= 5
    for name, gpus in expected.items():
        gpuwhy.env["HWLOC_XMLFILE"] = str(samples / "topologies" / name)
        assert {gpu["pci"]: (gpu["numa_nodes"], gpu["cpus"])
                for gpu in gpuwhy.json("topo", "--json")["gpus"]} == gpus
        assert gpuwhy("topo").stdout.count(" GPU ") == len(gpus)


def test_every_vendor_and_no_console_with_no_driver(gpuwhy):
    gpuwhy.double("init=9")
    pretend(gpuwhy, [[CONSOLE, NVIDIA], [AMD, INTEL]], cores=2, really=False)
    assert [(gpu["vendor"], gpu["numa_nodes"], gpu["cpus"])
            for gpu in gpuwhy.json("topo", "--json")["gpus"]] == [
        ("nvidia", [0], [0, 1]), ("amd", [1], [2, 3]), ("intel", [1], [2, 3])]


def test_the_tree_has_the_drivers_names_and_marks_what_may_be_used(gpuwhy):
    pretend(gpuwhy)
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "1"
    first, second = [line for line in gpuwhy("topo").stdout.splitlines() if " GPU " in line]
    assert first.startswith(" ") and "Simulated" in first and first.endswith("NVLink to 1")
    assert second.startswith("*") and "0000:1b:00.0" in second
    assert gpuwhy("topo", "--list").stdout == "1\n"


def test_a_bad_file_is_not_taken_for_this_host(gpuwhy):
    gpuwhy.env["HWLOC_XMLFILE"] = "absent.xml"
    assert "absent.xml: No such file" in gpuwhy("topo", status=1).stderr
    Path("absent.xml").write_text("<topology")
    assert "absent.xml is no topology" in gpuwhy("topo", status=1).stderr


@pytest.mark.parametrize("fault, message", [
    pytest.param("crash", "died at", marks=pytest.mark.unsanitized),
    pytest.param("hang", "hung for 10 s at", marks=pytest.mark.slow)])
def test_a_driver_that_stops_the_search_is_reported(gpuwhy, fault, message):
    pretend(gpuwhy)
    gpuwhy.double(f"{fault}=:1")
    bind = gpuwhy.start("bind", "sh", "-c", "echo ${CUDA_VISIBLE_DEVICES-unset}")
    result = gpuwhy("topo")
    assert result.stdout.count(" GPU ") >= 2 and message in result.stderr
    out, errors = bind.communicate()
    assert out == "unset\n" and "nothing was bound" in errors and message in errors
