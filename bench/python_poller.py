"""python_poller.py SECONDS FILE: the peer, a 1 kHz power logger on nvidia-ml-py.

It logs HWEnergyTracer's columns for every GPU, as such scripts do.
"""
import sys
import time

import pynvml as nv

nv.nvmlInit()
gpus = [nv.nvmlDeviceGetHandleByIndex(index) for index in range(nv.nvmlDeviceGetCount())]
start = time.monotonic()
with open(sys.argv[2], "w") as log:
    while (now := time.monotonic() - start) < float(sys.argv[1]):
        for gpu in gpus:
            use = nv.nvmlDeviceGetUtilizationRates(gpu)
            log.write(f"{now:.6f} {nv.nvmlDeviceGetPowerUsage(gpu)} "
                      f"{nv.nvmlDeviceGetTemperature(gpu, 0)} {use.gpu} {use.memory} "
                      f"{nv.nvmlDeviceGetClockInfo(gpu, 1)} {nv.nvmlDeviceGetClockInfo(gpu, 2)}\n")
        time.sleep(0.001 - (time.monotonic() - start) % 0.001)
