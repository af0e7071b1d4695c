"""Made-up /sys trees."""
import struct
import threading
import time
from contextlib import contextmanager


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())


def metrics_table(revision=3, hotspot=61, busy=77, watts=255, energy=10**9):
    if revision == 9:
        return attribute_table(hotspot, busy, watts, energy)
    table = bytearray({4: 288, 5: 360}.get(revision, 120))
    at_hotspot, at_busy, at_watts, at_energy = (6, 16, 22, 24) if revision < 4 else (
        4, 12, 10, {5: 88, 6: 16}.get(revision, 24))
    struct.pack_into("<HBB", table, 0, len(table), 1, revision)
    for offset, value in (at_hotspot, hotspot), (at_busy, busy), (at_watts, watts):
        struct.pack_into("<H", table, offset, value)
    struct.pack_into("<Q", table, at_energy, energy)
    return bytes(table)


def attribute_table(hotspot=61, busy=77, watts=255, energy=10**9):
    """gpu_metrics 1.9. Each attribute is (id, struct's letter for its type, values)."""
    attributes = [(0, "H", [hotspot]), (1, "H", [0xffff]), (33, "H", [2100] * 8), (3, "H", [watts]),
                  (900, "b", [-1] * 3), (4, "H", [busy]), (6, "Q", [5300]), (7, "Q", [energy])]
    body = b"".join(
        struct.pack(f"<Q{len(values)}{letter}",
                    2 << 24 | "BbHhIiQq".index(letter) << 20 | number << 10 | len(values), *values)
        for number, letter, values in attributes)
    return struct.pack("<HBBi", 8 + len(body), 1, 9, len(attributes)) + body


def amd_gpu(root, card=0, bus=0xc1, model=0x740f, node=1, **changes):
    """An MI200, laid out as the kernel does it. A change of None removes a file."""
    address = f"0000:{bus:02x}:00.0"
    device = root / "devices" / "pci0000:00" / address
    hwmon = {"name": "amdgpu", "in0_label": "vddgfx", "power1_average": 250_000_000,
             "power1_cap": 500_000_000, "temp1_label": "edge", "temp1_input": 45000,
             "temp2_label": "junction", "temp2_input": 58000}
    files = {"vendor": "0x1002", "device": f"{model:#x}", "vbios_version": "113-D65201-042",
             "uevent": f"DRIVER=amdgpu\nPCI_ID=1002:{model:04X}\nPCI_SLOT_NAME={address}",
             "product_name": "Made-up MI200", "unique_id": f"{0xabcd0000 + bus:016x}",
             "gpu_busy_percent": 83, "mem_info_vram_used": 16 << 30,
             "mem_info_vram_total": 64 << 30, "gpu_metrics": metrics_table()}
    for name, value in changes.items():
        (hwmon if name.startswith(("power1", "temp")) else files)[name] = value
    files.update({f"hwmon/hwmon{card}/{name}": value for name, value in hwmon.items()})
    write(device, {name: value for name, value in files.items() if value is not None})

    (root / "class" / "drm").mkdir(parents=True, exist_ok=True)
    for name in f"card{card}", f"renderD{128 + card}":
        (device / "drm" / name).mkdir(parents=True)
        (device / "drm" / name / "device").symlink_to(f"../../../{address}")
        (root / "class" / "drm" / name).symlink_to(f"../../devices/pci0000:00/{address}/drm/{name}")
    (root / "bus/pci/drivers/amdgpu").mkdir(parents=True, exist_ok=True)
    (root / "bus/pci/drivers/amdgpu" / address).symlink_to(device)
    topology = root / "class/kfd/kfd/topology/nodes" / str(node)
    write(topology, {"gpu_id": 1000 + node, "name": "aldebaran", "properties":
                     f"simd_count 440\nlocation_id {bus << 8}\ndomain 0\nhive_id 0\n"
                     f"drm_render_minor {128 + card}\narray_count 8\n"
                     "simd_arrays_per_engine 1\ncu_per_simd_array 14"})
    (topology / "io_links").mkdir()
    (root / "class/kfd/kfd/proc").mkdir(exist_ok=True)
    return device


def partitioned_amd_gpus(root, packages=2, partitions=3):
    """MI300As on machines.py's buses. KFD has a node for each partition, after the CPUs' nodes."""
    nodes = root / "class/kfd/kfd/topology/nodes"
    write(nodes / "0", {"gpu_id": 0, "properties": "simd_count 0"})
    for package in range(packages):
        bus, first = 0x1a + package, 1 + package * partitions
        amd_gpu(root, 8 * package, bus, 0x74a0, first, current_compute_partition="TPX")
        for part in range(1, partitions):
            write(nodes / str(first + part), {"gpu_id": 1000 + first + part, "properties":
                  f"simd_count 304\nlocation_id {bus << 8 | part}\ndomain 0"})


def deny(root, *nodes):
    """As under a device cgroup, where KFD refuses these reads."""
    for node in nodes:
        write(root / f"class/kfd/kfd/topology/nodes/{node}", {"gpu_id": b"", "properties": b""})


def intel_gpu(root, card=0, bus=0x1a, model=0x0bd5, hwmon=True, files=()):
    """By default a Data Center GPU Max 1550, which has two tiles."""
    device = root / f"class/drm/card{card}/device"
    write(device, {"uevent": f"DRIVER=xe\nPCI_ID=8086:{model:04X}\n"
                             f"PCI_SLOT_NAME=0000:{bus:02x}:00.0",
                   f"drm/renderD{128 + card}/dev": f"226:{128 + card}", **dict(files)})
    if hwmon:
        write(device, {"hwmon/hwmon0/energy1_input": 1000})
    return device


def rewrite(path, value):
    """As in sysfs, an open file shows the new value, and is never empty meanwhile."""
    with open(path, "r+b", buffering=0) as file:
        file.write(f"{value}\n".ljust(24).encode())


def pci_chain(root, *devices):
    """A card behind its bridges, from the root port down. Each is (id, GT/s, lanes)."""
    folder = root / "devices/pci0000:00"
    for bus, (identity, speed, lanes) in enumerate(devices):
        folder /= f"0000:{bus:02x}:00.0"
        write(folder, {"vendor": f"0x{identity[:4]}", "device": f"0x{identity[5:]}",
                       "current_link_speed": f"{speed:.1f} GT/s PCIe", "current_link_width": lanes})
    write(folder, {"hwmon/hwmon0/temp1_input": 40000})
    (root / "class/drm/card0").mkdir(parents=True)
    (root / "class/drm/card0/device").symlink_to(folder)
    return folder


@contextmanager
def counting(counters):
    """Keeps files counting: {path: (per second, where it wraps)}. As in sysfs, they change in
    place."""
    stop = threading.Event()
    start = time.monotonic()

    def update():
        for path, (rate, limit) in counters.items():
            with open(path, "r+b", buffering=0) as file:
                file.write(b"%020d\n" % (int(rate * (time.monotonic() - start)) % limit))

    def keep_updating():
        while not stop.wait(0.002):
            update()

    for path in counters:
        write(path.parent, {path.name: 0})
    thread = threading.Thread(target=keep_updating)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
