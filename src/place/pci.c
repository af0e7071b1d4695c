#include "place/pci.h"

#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "model/device.h"

#define DEVICES "/sys/bus/pci/devices"

/* ATI's ES1000 and Rage XL are the consoles of many servers. Other consoles are other vendors'.
 * Intel makes accelerators that are no GPUs, and its GPUs are all display devices. */
enum vendor pci_gpu_vendor(const struct hwloc_pcidev_attr_s *pci)
{
    bool display = pci->class_id >> 8 == 0x03, accelerator = pci->class_id >> 8 == 0x12;
    bool console = pci->device_id == 0x515e || pci->device_id == 0x5969 ||
                   pci->device_id == 0x4752 || pci->device_id == 0x5159;

    if (pci->vendor_id == 0x10de && (display || accelerator))
        return VENDOR_NVIDIA;
    if (pci->vendor_id == 0x1002 && (display || accelerator) && !console)
        return VENDOR_AMD;
    return pci->vendor_id == 0x8086 && (display || accelerator) &&
                   (display || pci->device_id >> 4 == 0x0bd)
               ? VENDOR_INTEL
               : VENDOR_NONE;
}

static unsigned long read_hex(const char *address, const char *file)
{
    char text[32];

    file_read(text, sizeof text, DEVICES "/%s/%s", address, file);
    return strtoul(text, NULL, 16);
}

struct pci_gpus pci_cached_gpus(void)
{
    struct pci_gpus gpus = {0};
    DIR *devices = opendir(DEVICES);

    for (struct dirent *entry; devices && (entry = readdir(devices));) {
        const char *address = entry->d_name;
        struct hwloc_pcidev_attr_s ids = {
            .class_id = (unsigned short)(read_hex(address, "class") >> 8),
            .vendor_id = (unsigned short)read_hex(address, "vendor"),
            .device_id = (unsigned short)read_hex(address, "device"),
        };
        struct pci_gpu gpu = {.device = device_new(DEVICE_GPU, pci_gpu_vendor(&ids), -1)};
        char status[32];
        if (gpu.device.vendor == VENDOR_NONE || !device_set_pci(&gpu.device, address))
            continue;
        file_read(gpu.near_cpus, sizeof gpu.near_cpus, DEVICES "/%s/local_cpulist", address);
        file_read(status, sizeof status, DEVICES "/%s/power/runtime_status", address);
        gpu.suspended = text_after(status, "suspend") != NULL;
        ARRAY_PUSH(gpus.list, gpu);
    }
    if (devices)
        closedir(devices);
    return gpus;
}
