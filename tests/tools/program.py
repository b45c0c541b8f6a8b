"""Where the program under test is, and how long to wait for it."""

import contextlib
import functools
import os
import subprocess
import time
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
SCANWARD = Path(os.environ.get("SCANWARD") or SOURCE_DIR / "build/scanward").resolve()
FLOOD = SCANWARD.parent / "tests/tools/flood"

# How many times slower than real hardware this machine is, as under emulation.
SLOW = float(os.environ.get("SCANWARD_SLOW") or 1)
# Only a failing test waits this long.
PATIENCE_S = 15 * SLOW


def wait_for(condition, what, seconds=PATIENCE_S):
    """Returns the first true value of condition(), or fails the test, naming `what`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    pause_s = 0.005
    while True:
        late = time.monotonic() > deadline
        value = condition()
        if value:
            return value
        if late:
            raise AssertionError(f"waited {seconds:g} s for {what}")
        time.sleep(pause_s * SLOW)
        pause_s = min(pause_s * 1.5, 0.1)


@functools.cache
def installed_paths():
    """The "Configuration", "State" and "Control" paths that the program was built with."""
    text = subprocess.check_output([SCANWARD, "--help"], text=True)
    lines = (line.split(": ", 1) for line in text.splitlines()[-3:])
    return {name: Path(path.strip()) for name, path in lines}


def thread_statuses(pid):
    """The text of each thread's status. A job's thread may end while they are read."""
    statuses = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            statuses.append((task / "status").read_text())
    return statuses


def children(pid):
    """Those of a process's first thread."""
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def stat_fields(pid):
    """By their numbers in proc(5), from the third on."""
    return dict(enumerate(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split(), 3))
