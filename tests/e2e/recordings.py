"""Made-up recordings, as gpuwhy's own CSV. Times are seconds from the job's start."""
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote

DAY_ONE = 1_772_366_400  # 2026-03-01 12:00 UTC
COLUMNS = ["time", "record", "device", "util_pct", "power_w", "energy_counter_j", "job_cpu_cores",
           "name", "duration_ns", "bytes", "rank", "pid", "track", "details"]


def steady(percent=50, watts=100):
    return lambda gpu, time: (percent, watts)


def record(path, seconds=10, gpus=1, load=steady(), ranges=(), begins=0, interval=0.1, cores=None,
           counter=False, whole=True, **job):
    """`load(gpu, time)` gives the use and the power, or None for no reading. A range is its name,
    start, end and, optionally, its thread and payload; with no end, it never closes. `job` has more
    of the job fact. With `counter`, the power shows only in an energy counter."""
    start = (DAY_ONE + begins) * 10**9
    job = {"id": Path(path).stem, "mode": "run", "format": "gpuwhy", "host": "n1", "start": start,
           "interval": round(interval * 1e9), "command": "train", "command_start": start, **job}
    lines = [",".join(COLUMNS)]

    def add(kind, time=None, **cells):
        if time is not None:
            whole_seconds, rest = divmod(start + round(time * 1e9), 10**9)
            moment = datetime.fromtimestamp(whole_seconds, timezone.utc)
            cells["time"] = f"{moment:%Y-%m-%dT%H:%M:%S}.{rest:09}Z"
        lines.append(",".join(str({"record": kind, **cells}.get(name, "")) for name in COLUMNS))

    def fact(kind, device="", /, **fields):
        add(kind, device=device, details=" ".join(
            f"{key}={quote(str(value), safe='')}" for key, value in fields.items()
            if value is not None))

    fact("job", **job)
    for gpu in range(gpus):
        fact("device", f"gpu{gpu}", id=gpu, kind="gpu", index=gpu, host=job["host"], given=1,
             uuid=f"GPU-{job['host']}-{gpu}")
    fact("device", "job", id=gpus, kind="job", host=job["host"])
    joules = [0] * gpus
    for time in (tick * interval for tick in range(round(seconds / interval) + 1)):
        for gpu in range(gpus):
            if reading := load(gpu, time):
                power = {"energy_counter_j": joules[gpu]} if counter else {"power_w": reading[1]}
                add("sample", time, device=f"gpu{gpu}", util_pct=reading[0], **power)
                joules[gpu] += round(reading[1] * interval)
        if cores:
            add("sample", time, device="job", job_cpu_cores=cores(time))
    for name, begin, end, thread, payload in ((*each, *(1, None)[len(each) - 3:])
                                              for each in ranges):
        add("range" if end else "opens", begin, name=f'"{name}"', pid=1, track=thread,
            duration_ns=round(((end or begin) - begin) * 1e9), rank=job.get("rank", ""),
            details=f"flags={0 if end else 1} link=0"
            + ("" if payload is None else f" |payload={payload}"))
    if whole:
        end = start + round(seconds * 1e9)
        fact("job", **{"exit_code": 0, "command_end": end, **job})
        fact("end", time=end)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def stepping(path, durations, **more):
    """A job that is nothing but steps."""
    ends = [sum(durations[:count + 1]) for count in range(len(durations))]
    steps = [("step", end - duration, end) for duration, end in zip(durations, ends)]
    return record(path, seconds=round(ends[-1] + 0.15, 1), ranges=steps, **more)
