"""Well-formed jobs in gpuwhy's CSV, with values at the edges, to reach the analysis and exports."""
import random
from datetime import datetime, timedelta

METRICS = "util_pct mem_used_bytes mem_total_bytes power_w energy_counter_j temp_c sm_clock_mhz " \
    "throttle_reasons pcie_width pcie_width_max pcie_tx_bytes_per_s".split()
KINDS = "range opens mark api kernel kernel transfer context mpi mpi message openacc".split()
NAMES = "k step ncclAllReduce cudaLaunchKernel cudaStreamSynchronize MPI_Send MPI_Barrier".split()
HEADER = f"time,record,device,{','.join(METRICS)},name,duration_ns,bytes,rank,pid,track,details"
LONG, INT = 2**62 - 1, 2**31 - 2


def wild_job(seed):
    rng = random.Random(seed)
    wildness, step = rng.choice([0.02, 0.1, 0.4]), rng.choice([0, 1e-5, 0.02, 1, 1e7])

    def pick(usual, largest):
        return rng.choice([0, largest, largest // 2]) if rng.random() < wildness else usual

    def fact(kind, device, /, **keys):
        details = " ".join(f"{key}={value}" for key, value in keys.items())
        return f",{kind},{device}{',' * (len(METRICS) + 7)}{details}"

    def rank():
        return pick(rng.randrange(3), INT)

    lines = [HEADER,
             fact("job", "", mode="profile", command=rng.choice(["", "x"]), rank=rank(),
                  ranks=pick(3, INT), start=pick(17 * 10**17, LONG), interval=pick(10**7, LONG),
                  command_start=pick(17 * 10**17, LONG), command_end=pick(18 * 10**17, LONG),
                  baseline=pick(0, LONG), cpu_time=pick(10**9, LONG)),
             *(fact("device", f"gpu{n}", id=n, kind="gpu", index=pick(n, INT), given=1,
                    parent=rng.choice([0, 1, 9])) for n in (0, 1))]
    for row in range(rng.randrange(70)):
        at = datetime(2023, 11, 14, 22, 13, 20) + timedelta(seconds=row * step)
        if rng.random() < wildness / 4:
            at = at.replace(year=rng.choice([1972, 2108]))
        start, gpu = f"{at:%Y-%m-%dT%H:%M:%S.%f}Z", f"gpu{rng.randrange(4) // 3}"
        values = [pick(rng.randrange(100), rng.choice([8, -8]) * 10**rng.choice([12, 15, 18]))
                  for _ in METRICS]
        lines.append(rng.choice([
            f"{start},sample,{gpu},{','.join(map(str, values))}{',' * 7}",
            f"{start},{rng.choice(KINDS)},{rng.choice([gpu, gpu, ''])}{',' * len(METRICS)},"
            f"{rng.choice(NAMES)},{pick(int(step * 2e9), LONG)},{pick(4096, LONG)},{rank()},"
            f"{pick(1, INT)},{pick(1, INT)},flags={rng.choice([0, 0, 32, 64, 384, row * 37])} "
            f"link={pick(row // 4, 2**32 - 1)} details={rank()}/{pick(0, INT)}/{pick(0, INT)}"]))
    lines += [fact("process", "gpu0", device=0, time=pick(17 * 10**17, LONG), pid=1, owner="job",
                   memory=pick(1, LONG)), fact("loss", "", events=pick(0, LONG)), fact("end", "")]
    return "\n".join(lines).encode()
