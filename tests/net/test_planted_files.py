"""The daemon's user owns its folders, so root must not trust what it finds there."""

import contextlib
import os
import socket
import subprocess

import pytest

from net.watching import try_start, untouched_file
from tools.program import PATIENCE_S, SCANWARD, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

STATE_FILES = "state", "state.new", "state.damaged", "clients", "exposed"
SYSCTL_RECORDS = "net.ipv4.tcp_timestamps", "net.ipv4.tcp_syncookies"
FILES = [*(("Control", name) for name in ("pid", "pid.new", "control", "relay-wanted",
                                          *SYSCTL_RECORDS)),
         *((folder, name) for folder in ("Control", "State") for name in STATE_FILES),
         *(("State", "history.db" + end) for end in ("", "-wal", "-shm", "-journal"))]

# With these, and with SYN cookies off, the daemon changes every sysctl that it ever does.
PROTECT = "synguard.mode=protect", "synguard.ports=8000"


def assert_harmless(net, scanward, path, kind):
    """Puts a FIFO or a link at `path`. The daemon must run and stop, or refuse and name it."""
    net.host.sysctl({"ipv4/tcp_syncookies": 0, "ipv4/tcp_timestamps": 1})
    net.host.make_private(path.parent)
    place = net.host.path(path.parent) / path.name
    place.unlink(missing_ok=True)
    with untouched_file(net.host, "1\n") as target:
        if kind == "fifo":
            os.mkfifo(place)
            place.chmod(0o666)
        else:
            place.symlink_to(target)
        complaint = try_start(scanward, *PROTECT)
    assert complaint is None or path.name in complaint
    place.unlink(missing_ok=True)


@pytest.mark.parametrize("kind", ["fifo", "link"])
@pytest.mark.parametrize("folder, name", FILES)
def test_fifo_or_link_in_place_of_a_file(net, scanward, folder, name, kind):
    if name == "state.damaged":
        net.host.write(installed_paths()[folder] / "state", "noise\n")
    assert_harmless(net, scanward, installed_paths()[folder] / name, kind)


def test_every_file_that_the_daemon_makes_is_tried(net, scanward):
    net.host.sysctl({"ipv4/tcp_syncookies": 0})
    scanward.start(*PROTECT).block("198.51.100.7")
    made = {(folder, path.name) for folder in ("Control", "State")
            for path in net.host.path(installed_paths()[folder]).iterdir()}
    assert made and made <= set(FILES)


def test_reload_reads_no_file_that_the_other_end_names(net, scanward):
    """Whoever controls the daemon's user could answer so, and have root hand over any file."""
    net.host.make_private(installed_paths()["Control"])
    impostor = net.host.open_socket(socket.AF_UNIX)
    net.host.call(impostor.bind, str(installed_paths()["Control"] / "control"))
    impostor.listen()
    impostor.setblocking(False)
    requests = []

    def answer_with(path):
        with contextlib.suppress(BlockingIOError, ConnectionError), impostor.accept()[0] as client:
            client.settimeout(PATIENCE_S)
            with client.makefile("rb") as request:
                requests.append(request.read())
            client.sendall(b"0\n" + bytes(path) + b"\0")

    with untouched_file(net.host, "# a secret\n") as secret:
        reload = net.host.spawn(SCANWARD, "reload", stdout=subprocess.DEVNULL)
        wait_for(lambda: answer_with(secret) or reload.poll() is not None, "reload to end")
        assert requests and b"a secret" not in b"".join(requests)
