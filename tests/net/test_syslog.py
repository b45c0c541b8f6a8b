"""The daemon's connection to the syslog daemon."""

import os
import re
import socket
from pathlib import Path

import pytest

from net.network import SCANNER, SCANNER6
from tools.program import PATIENCE_S

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("none")]


def replace_syslog(host, kind):
    host.call(Path("/dev/log").unlink)
    sock = host.open_socket(socket.AF_UNIX, kind)
    host.call(sock.bind, "/dev/log")
    host.call(os.chmod, "/dev/log", 0o666)
    if kind == socket.SOCK_STREAM:
        sock.listen()
    return sock


def next_line(sock):
    if sock.type == socket.SOCK_DGRAM:
        return sock.recv(4096).decode()
    with sock.accept()[0] as connection:
        connection.settimeout(PATIENCE_S)
        return connection.recv(4096).decode()


@pytest.mark.parametrize("kind, ending", [(socket.SOCK_DGRAM, ""), (socket.SOCK_STREAM, "\0")],
                         ids=["datagram", "stream"])
def test_restarted_syslog_daemon_gets_the_next_line(net, daemon, kind, ending):
    for event in daemon.events("notice"):
        daemon.syslog.expect(event["message"])
    daemon.syslog.expect(": ready ")
    daemon.syslog.close()

    # The first start may change the kind of socket, and the second is a plain restart.
    with replace_syslog(net.host, kind) as sock:
        daemon.block(SCANNER6)
        assert SCANNER6 in next_line(sock)
    sock = replace_syslog(net.host, kind)
    daemon.block(SCANNER)
    assert re.fullmatch(rf"<(2[4-9]|3[01])>\w{{3}} [ \d]\d \d\d:\d\d:\d\d "
                        rf"scanward\[{daemon.process.pid}\]: block source={SCANNER} [ -~]+{ending}",
                        next_line(sock))
