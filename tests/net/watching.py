"""Watching from outside: a start that may be refused, a file that must stay shut, and health."""

import contextlib
import ctypes
import os
import select
import subprocess
import tempfile
from pathlib import Path

from tools.program import PATIENCE_S, SCANWARD, wait_for

IN_ACCESS, IN_MODIFY, IN_ATTRIB, IN_OPEN = 0x1, 0x2, 0x4, 0x20

_libc = ctypes.CDLL(None, use_errno=True)


def try_start(scanward, *settings):
    """Runs a daemon beside the fixture's. Returns its complaint, or None if it starts and stops."""
    with tempfile.TemporaryFile("a+b") as events:
        process = scanward.net.host.spawn(SCANWARD, *scanward.arguments(*settings), stdout=events,
                                          stderr=subprocess.PIPE)

        def is_ready():
            return b'"ready"' in os.pread(events.fileno(), 1 << 20, 0)

        wait_for(lambda: is_ready() or process.poll() is not None, "the daemon to start or refuse")
        if not is_ready():
            assert process.returncode in (1, 2)
            return process.stderr.read()
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    return None


@contextlib.contextmanager
def untouched_file(node, text):
    """Gives the path of a file that anyone can open, and fails if anyone does, or changes it."""
    path = Path("/run/not-for-scanward")
    node.write(path, text)
    node.path(path).chmod(0o666)
    with open(_libc.inotify_init1(os.O_CLOEXEC), "rb") as uses:
        assert _libc.inotify_add_watch(uses.fileno(), os.fsencode(node.path(path)),
                                       IN_ACCESS | IN_MODIFY | IN_ATTRIB | IN_OPEN) >= 0
        yield path
        assert not select.select([uses], [], [], 0)[0], f"{path} was opened or changed"


def complaints(daemon):
    """What `status` finds wrong."""
    status = daemon.status()
    return status["troubles"] + status["degraded"]


def assert_health(daemon, healthy):
    """In every form of `status`."""
    __tracebackhide__ = True
    health = daemon.health()
    assert health == dict.fromkeys(health, healthy)
