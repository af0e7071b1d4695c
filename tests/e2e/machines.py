"""Made-up machines, in hwloc's XML."""
NVIDIA, AMD, INTEL, CONSOLE = "0302 [10de:20b0]", "0380 [1002:740f]", "0380 [8086:0bd5]", \
    "0300 [1a03:2000]"


def describe(kind, number, cpus, nodes):
    return (f'<object type="{kind}" os_index="{number}" cpuset="{cpus:#x}" '
            f'complete_cpuset="{cpus:#x}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"')


def machine(sockets, cores=1):
    """`sockets` has each one's PCI devices. Their buses count up as the NVML double's do."""
    all_cpus, all_nodes = (1 << cores * len(sockets)) - 1, (1 << len(sockets)) - 1
    text = (describe("Machine", 0, all_cpus, all_nodes)
            + f' allowed_cpuset="{all_cpus:#x}" allowed_nodeset="{all_nodes:#x}">\n')
    bus = 0x1a
    for socket, devices in enumerate(sockets):
        cpus, node = (1 << cores) - 1 << socket * cores, 1 << socket
        text += describe("Package", socket, cpus, node) + ">\n"
        text += describe("NUMANode", socket, cpus, node) + f' local_memory="{1 << 30}"/>\n'
        for core in range(socket * cores, (socket + 1) * cores):
            text += describe("Core", core, 1 << core, node) + ">\n"
            text += describe("PU", core, 1 << core, node) + "/>\n</object>\n"
        for kind in devices:
            text += (f'<object type="Bridge" bridge_type="0-1" depth="0" '
                     f'bridge_pci="0000:[{bus:02x}-{bus:02x}]">\n<object type="PCIDev" '
                     f'pci_busid="0000:{bus:02x}:00.0" pci_type="{kind} [0000:0000] 00"/>\n'
                     '</object>\n')
            bus += 1
        text += "</object>\n"
    return ('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f'<topology version="2.0">\n{text}</object>\n</topology>\n')


def pretend(gpuwhy, sockets=([NVIDIA], [NVIDIA]), cores=1, really=True):
    """By default, two sockets with a GPU each, laid over this host's CPUs 0 and 1."""
    path = gpuwhy.folder / "machine.xml"
    path.write_text(machine(sockets, cores))
    gpuwhy.env.update(HWLOC_XMLFILE=str(path), HWLOC_THISSYSTEM=str(int(really)))


def uuids(gpuwhy):
    return [gpu["uuid"] for gpu in gpuwhy.json("topo", "--json")["gpus"]]
