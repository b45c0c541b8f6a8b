"""How soon a block is in force and trouble is met, and how quickly many blocks are changed."""

import ipaddress
import socket
import time

from bench.floods import FORGED
from bench.hosts import host_with
from bench.table import Row, paired, percentile
from net.network import CLOSED, HOST
from tools.packets import packed, syns
from tools.program import installed_paths

SCANS = 300
LONGEST_WAIT_S = 120
NETLINK_NETFILTER, NFTABLES_GROUP = 12, 1 << 6


def _addresses(count):
    return [str(ipaddress.ip_address("240.0.0.1") + 257 * n) for n in range(count)]


def latency(_rounds):
    """The kernel announces a set's new element once it is live."""
    delays_ms = []
    with host_with("nflog") as (net, _):
        notifications = net.host.open_socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
        notifications.bind((0, NFTABLES_GROUP))
        for source in _addresses(SCANS):
            *first, deciding = syns(source, HOST, CLOSED[:10])
            net.outside.send(first)
            time.sleep(0.05)
            began = time.perf_counter()
            net.outside.send([deciding])
            while packed(source) not in notifications.recv(65536):
                pass
            delays_ms.append(1000 * (time.perf_counter() - began))
    work = "deciding probe to block in force"
    yield Row(work, f"{SCANS} scans", delays_ms, "ms", most=2)
    yield Row(work, "99th percentile", [percentile(delays_ms, 99)], "ms", most=10)


def deadlines(rounds):
    with host_with("nflog") as (net, daemon):
        def repair():
            times = len(daemon.events("repaired")) + 1
            time.sleep(0.5)
            net.host.nft("flush ruleset")
            return milliseconds(daemon.expect_message, "repaired", "restored", times)

        daemon.block(*_addresses(1000))
        yield Row("flush to repair", "1,000 blocks", [repair() for _ in range(3 * rounds)], "ms",
                  most=1000)

    def notice():
        with host_with("nflog") as (net, daemon), net.flooding("--source", FORGED):
            return milliseconds(daemon.expect, "degraded")

    yield Row("flood to its degraded report", "nflog", [notice() for _ in range(rounds)], "ms",
              most=5000)


def command(net, verb, addresses):
    """Straight to the control socket, so that starting a program is not part of the time."""
    with net.host.open_socket(socket.AF_UNIX, socket.SOCK_STREAM) as control:
        control.settimeout(LONGEST_WAIT_S)
        net.host.call(control.connect, str(installed_paths()["Control"] / "control"))
        control.sendall("\n".join([verb, *addresses]).encode())
        control.shutdown(socket.SHUT_WR)
        assert control.recv(1) == b"0"


def milliseconds(function, *args):
    began = time.perf_counter()
    function(*args)
    return 1000 * (time.perf_counter() - began)


def batches(rounds):
    few, many = _addresses(128), _addresses(50_000)
    with host_with("nflog") as (net, daemon):
        def release(groups):
            command(net, "block", few)
            return sum(milliseconds(command, net, "unblock", group) for group in groups)

        def load():
            command(net, "unblock-all", [])
            return milliseconds(lambda: daemon.command("block", "-", input="\n".join(many)))

        def restart():
            daemon.stop()
            return milliseconds(daemon.start)

        released = paired({"in one batch": lambda: release([few]),
                           "one by one": lambda: release([address] for address in few)}, rounds)
        loaded = paired({"loading": load}, rounds) | paired({"restarting": restart}, rounds)
        assert daemon.status()["blocks"] == len(many)
    for name, values in released.items():
        yield Row("releasing 128 blocks", name, values, "ms")
    for name, values in loaded.items():
        yield Row("50,000 blocks", name, values, "ms", most=2000)
