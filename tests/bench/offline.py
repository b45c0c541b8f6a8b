"""What needs no network: the engine alone, and replay of captures."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.table import Row, paired, ratios
from tools.program import SCANWARD

TOOLS = SCANWARD.parent / "tests/bench"
REPLAY_PACKETS = 2_000_000


def engine(rounds):
    runs = [dict(word.split("=") for word in
                 subprocess.check_output([TOOLS / "engine"], text=True).split())
            for _ in range(rounds)]
    one, two, early, late = ([float(run[name]) for run in runs]
                             for name in ("one_core", "two_cores", "port_10", "port_60000"))
    work = "parse and judge, per probe"
    yield Row(work, "a million sources", one, "ns", most=100)
    yield Row(work, "a scan's 10th port", early, "ns", most=100)
    yield Row(work, "a scan's 60,000th port", late, "ns", most=100)
    yield Row("engine on two cores", "rate against one", ratios(one, two), least=1.6)


def seconds_of(*command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def peak_mib(*command):
    """A run of its own, since the polling would take a processor from one that is timed."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kib = 0
    # The peak in wait4()'s figures would be this program's own, from before the exec.
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")
        peak_kib = int(status[1].split()[0]) if len(status) > 1 else peak_kib
        time.sleep(0.002)
    assert process.returncode == 0, command
    return f"{peak_kib / 1024:.0f} MiB"


def replay(rounds):
    for traffic in "mixed", "flood":
        with tempfile.TemporaryDirectory() as folder:
            small, large = Path(folder, "small"), Path(folder, "large")
            for path, count in (small, REPLAY_PACKETS), (large, 10 * REPLAY_PACKETS):
                with path.open("wb") as file:
                    subprocess.run([TOOLS / "capture", traffic, str(count)], stdout=file,
                                   check=True)
                    os.fsync(file.fileno())
            copy = "tcpdump", "-Zroot", "-r", small, "-w", "/dev/null"
            seconds = paired({"floor": lambda: seconds_of(*copy),
                              "small": lambda: seconds_of(SCANWARD, "replay", small),
                              "large": lambda: seconds_of(SCANWARD, "replay", large)}, rounds)
            peaks = [peak_mib(SCANWARD, "replay", path) for path in (small, large)]
        work = f"replay of 2 million packets, {traffic}"
        yield Row(work, "time against tcpdump", ratios(seconds["small"], seconds["floor"]), most=2)
        yield Row(work, "ten times the size", ratios(seconds["large"], seconds["small"]), most=11,
                  note=", then ".join(peaks))
