"""Partitions, tiles and cgroups: which GPUs a process may use, and by which numbers."""
import re

import pytest

from machines import AMD, INTEL, pretend
from sysfs_trees import amd_gpu, deny, intel_gpu, partitioned_amd_gpus, write


@pytest.fixture
def root(gpuwhy):
    gpuwhy.no_nvidia()
    return gpuwhy.folder / "sys"


def with_variables(gpuwhy, text):
    gpuwhy.env.update(each.split("=") for each in text.split())


def given(gpuwhy, count):
    """The GPUs that `run` takes for the job's."""
    report = gpuwhy.run("true", until=lambda report: len(report["gpus"]) == count)
    return [gpu["index"] for gpu in report["gpus"] if gpu["in_job"]]


def usable(gpuwhy):
    return [int(index) for index in gpuwhy("topo", "--list").stdout.split()]


def plan(gpuwhy, *words):
    """Each rank's GPU, and its list of visible devices."""
    out = gpuwhy("bind", "--dry-run", *words).stdout
    return [(int(gpu), names) for gpu, names in re.findall(
        r"GPU (\d+) .*?(?:VISIBLE_DEVICES|AFFINITY_MASK)=(\S*[^\s,])", out)]


@pytest.fixture
def partitions(gpuwhy, root):
    partitioned_amd_gpus(root)
    pretend(gpuwhy, [[AMD], [AMD]], cores=3, really=False)


def test_each_rank_gets_a_partition(gpuwhy, partitions):
    assert plan(gpuwhy, "--ranks", 6) == [(rank // 3, str(rank)) for rank in range(6)]
    assert re.findall(r"CPUs (\S+),", gpuwhy("bind", "--dry-run", "--ranks", 6).stdout) == list(
        "012345")
    assert plan(gpuwhy, "--ranks", 2) == [(0, "0"), (1, "3")]
    assert plan(gpuwhy, "--gpu", 1) == [(1, "3,4,5")]
    assert plan(gpuwhy, "--gpu", "1.1", "--keep-visible") == [(1, "4,0,1,2,3,5")]


@pytest.mark.parametrize("variables, gpus, numbers", [
    ("ROCR_VISIBLE_DEVICES=1", [0], "1"), ("HIP_VISIBLE_DEVICES=4", [1], "4"),
    ("ROCR_VISIBLE_DEVICES=0,1,2", [0], "012"), ("ROCR_VISIBLE_DEVICES=2,3", [0, 1], "23"),
    ("ROCR_VISIBLE_DEVICES=5,2 HIP_VISIBLE_DEVICES=1", [0], "2"),
    ("ROCR_VISIBLE_DEVICES=2,5 CUDA_VISIBLE_DEVICES=1", [1], "5"),
    ("ROCR_VISIBLE_DEVICES=4 CUDA_VISIBLE_DEVICES=4", [1], "4"),
    ("ROCR_VISIBLE_DEVICES=1,1,4", [0], "1"), ("HIP_VISIBLE_DEVICES=1,1,4", [0, 1], "14"),
    ("ROCR_VISIBLE_DEVICES=3,6,0", [1], "3"), ("SLURM_STEP_GPUS=0,1", [0], "01")])
def test_rocms_lists_count_partitions(gpuwhy, partitions, variables, gpus, numbers):
    with_variables(gpuwhy, variables)
    assert given(gpuwhy, 2) == usable(gpuwhy) == gpus
    assert [names for _, names in plan(gpuwhy, "--ranks", len(numbers))] == list(numbers)


def test_topo_shows_partitions(gpuwhy, partitions):
    gpuwhy.env["ROCR_VISIBLE_DEVICES"] = "1,2"
    assert re.findall(r"3 partitions.*", gpuwhy("topo").stdout) == [
        "3 partitions; this process has 1-2", "3 partitions"]
    assert [(gpu["partitions"], gpu["usable_partitions"])
            for gpu in gpuwhy.json("topo", "--json")["gpus"]] == [(3, [1, 2]), (3, [])]


def test_a_cgroups_one_partition_is_not_named_by_its_packages_uuid(gpuwhy, root, partitions):
    deny(root, 1, 2, 3, 4, 6)
    assert plan(gpuwhy, "--ranks", 2) == [(1, "0")] * 2


def test_a_gpu_that_kfd_knows_by_another_id_goes_by_number(gpuwhy, root):
    amd_gpu(root, bus=0x1a)
    pretend(gpuwhy, [[AMD]], really=False)
    for unique_id, name in (0xabcd001a, "GPU-00000000abcd001a"), (2**64 - 2, "0"):
        write(root / "class/kfd/kfd/topology/nodes/1",
              {"properties": f"location_id {0x1a00}\nunique_id {unique_id}"})
        assert plan(gpuwhy) == [(0, name)]


@pytest.fixture
def four_cards(gpuwhy, root):
    for card in range(4):
        amd_gpu(root, card, 0x1a + card, node=1 + card, unique_id=None)
    pretend(gpuwhy, [[AMD] * 2] * 2, really=False)


@pytest.mark.parametrize("variables", [
    "ROCR_VISIBLE_DEVICES=0 SLURM_STEP_GPUS=2", "HIP_VISIBLE_DEVICES=0,1", "SLURM_STEP_GPUS=2",
    "SLURM_JOB_GPUS=1,2"])
def test_a_card_that_kfd_hides_takes_no_index(gpuwhy, root, four_cards, variables):
    deny(root, 1, 2, 4)
    with_variables(gpuwhy, variables)
    assert usable(gpuwhy) == [2] and plan(gpuwhy, "--ranks", 2, "--keep-visible") == [(2, "0")] * 2
    gpuwhy("bind", "--gpu", 0, "true", status=2)
    report = gpuwhy.run("true", until=lambda report: any(
        gpu["index"] == 2 and gpu["in_job"] for gpu in report["gpus"]))
    assert [gpu["index"] for gpu in report["gpus"] if gpu["in_job"]] == [2]


def test_nothing_is_bound_where_every_card_is_hidden(gpuwhy, root, four_cards):
    deny(root, 1, 2, 3, 4)
    assert "no GPU that this process may use" in gpuwhy("bind", "true").stderr


def test_a_card_that_kfd_does_not_know_takes_no_index(gpuwhy, root, four_cards):
    write(root / "class/kfd/kfd/topology/nodes/1", {"gpu_id": 0})
    gpuwhy.env["ROCR_VISIBLE_DEVICES"] = "0"
    assert given(gpuwhy, 4) == [1]


def test_a_card_whose_render_node_a_container_lacks_takes_no_index(gpuwhy, root, four_cards):
    write(root.parent / "dev/dri", {"renderD129": "", "renderD131": ""})
    assert plan(gpuwhy, "--ranks", 2) == [(1, "0"), (3, "1")]


@pytest.fixture
def tiles(gpuwhy, root):
    for card in range(4):
        intel_gpu(root, card, 0x1a + card)
    pretend(gpuwhy, [[INTEL] * 2] * 2, really=False)


def test_topo_shows_every_intel_card(gpuwhy, tiles):
    result = gpuwhy("topo")
    assert result.stdout.count("Intel GPU 0bd5  2 tiles\n") == 4 and result.stderr == ""


@pytest.mark.parametrize("hierarchy, mask, gpus, names", [
    (None, "3", [1], ["3"]), ("FLAT", "5", [2], ["5"]), ("COMBINED", "7,0", [0, 3], ["0", "7"]),
    (None, "1.0", [1], ["2"]), (None, "8,2,2,3", [1], ["2", "3"]), ("COMPOSITE", "3", [3], ["3"]),
    ("COMPOSITE", "5,1.1,2.2", [1], ["1.1"]), ("COMPOSITE", "0,0.1,2.0", [0, 2], ["0", "2.0"])])
def test_level_zeros_mask(gpuwhy, tiles, hierarchy, mask, gpus, names):
    gpuwhy.env["ZE_AFFINITY_MASK"] = mask
    if hierarchy:
        gpuwhy.env["ZE_FLAT_DEVICE_HIERARCHY"] = hierarchy
    assert given(gpuwhy, 4) == usable(gpuwhy) == gpus
    assert [name for _, name in plan(gpuwhy, "--ranks", len(names))] == names


def test_each_rank_gets_a_tile_or_a_composite_card(gpuwhy, tiles):
    gpuwhy.env["ZE_AFFINITY_MASK"] = ""
    assert plan(gpuwhy, "--ranks", 8) == [(rank // 2, str(rank)) for rank in range(8)]
    assert plan(gpuwhy, "--ranks", 4) == [(rank, str(2 * rank)) for rank in range(4)]
    assert "HIERARCHY" not in gpuwhy("bind", "env").stdout
    gpuwhy.env["ZE_FLAT_DEVICE_HIERARCHY"] = "COMPOSITE"
    assert plan(gpuwhy, "--ranks", 4) == [(rank, str(rank)) for rank in range(4)]


@pytest.mark.parametrize("model, folders, count", [
    (0x0bda, [], None), (0x0bd5, ["tile0"], None), (0x1234, ["tile0", "tile1"], 2),
    (0x1234, ["../gt/gt0", "../gt/gt1"], 2)])
def test_the_driver_says_how_many_tiles_there_are(gpuwhy, root, model, folders, count):
    intel_gpu(root, model=model, files={f"{folder}/id": 0 for folder in folders})
    pretend(gpuwhy, [[INTEL]], really=False)
    assert gpuwhy.json("topo", "--json")["gpus"][0].get("partitions") == count


def test_integrated_graphics_comes_last_unless_the_pci_order_is_asked_for(gpuwhy, root, tiles):
    intel_gpu(root, 9, 0, model=0x46a6, hwmon=False)
    assert plan(gpuwhy, "--gpu", 1) == [(1, "2,3")]
    assert "PCI_ID_DEVICE_ORDER" not in gpuwhy("bind", "env").stdout
    gpuwhy.env["ZE_ENABLE_PCI_ID_DEVICE_ORDER"] = "1"
    assert plan(gpuwhy, "--gpu", 1) == [(1, "3,4")]


def test_an_intel_card_that_cannot_be_opened_takes_no_index(gpuwhy, root, tiles):
    write(root.parent / "dev/dri", {"renderD130": ""})
    assert plan(gpuwhy, "--ranks", 2) == [(2, "0"), (2, "1")]
