"""The inline mode: a scanner learns nothing after the deciding probe, and it always fails open."""

import contextlib
import select
import socket
import struct
import time
from pathlib import Path

import pytest

from net.daemon import DEFAULT_GROUP
from net.flooding import EVERYWHERE
from net.marks import once
from net.network import (BYSTANDER, CLOSED, GATEWAY, HOST, INSIDE, OUTSIDE_MAC, SCANNER, SCANNER6,
                         WAN_MAC, host_for)
from tools.packets import TCP, packed, syns
from tools.program import wait_for

# All are smoke tests, so that tests/check runs them in its virtual machine.
pytestmark = [pytest.mark.backends("nfqueue"), pytest.mark.smoke]

NETLINK_NETFILTER = 12
CLIENT = "198.51.100.40"
# The site firewall permits the open ones.
SCANNED, OPEN = range(7501, 8501), range(8000, 8100)
MORE_THAN_THE_QUEUE_HOLDS = 15_000
SYN, RST, ACK = 0x02, 0x04, 0x10


@pytest.fixture
def daemon(scanward):
    """With the cloak, a scanner would learn nothing whatever the queue did."""
    assert scanward.start("block.cloak=no").ready["backend"] == "nfqueue"
    return scanward


def queues(net):
    """For each queue, how many packets wait in it and how many have ever come to it."""
    text = Path(f"/proc/{net.host.pid}/net/netfilter/nfnetlink_queue").read_text()
    return [(int(row[2]), int(row[7])) for row in map(str.split, text.splitlines())]


def waiting(net):
    return sum(count for count, _ in queues(net))


def ever_queued(net):
    return sum(count for _, count in queues(net))


def has_lease(net):
    return "expires" in net.host.nft("list set inet scanward lease")


def generation(net):
    """The number that the kernel raises with each change to any table."""
    get_generation, request = 0xa10, 1
    with net.host.open_socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as sock:
        sock.send(struct.pack("IHHII4x", 20, get_generation, request, 1, 0))
        return struct.unpack_from("!I", sock.recv(256), 24)[0]


def is_answered(client):
    return bool(select.select([], [client], [], 0)[1])


def expect_inline(net, listener):
    def client_was_queued():
        before = ever_queued(net)
        net.connect(BYSTANDER, listener).close()
        return ever_queued(net) > before
    wait_for(client_was_queued, "a client to pass through the queue")


@contextlib.contextmanager
def piling_up(net, daemon):
    """Freezes the daemon and holds its lease for it, so that all packets of the block wait."""
    with daemon.frozen():
        wait_for(lambda: not has_lease(net), "the lease to lapse")
        net.host.nft("add element inet scanward lease { 0 timeout 1h }")
        yield


def masscan(net, daemon, scanner, listeners, pause=contextlib.nullcontext()):
    """Returns the ports in the order probed, those that answered, and the deciding one's place."""
    so_rcvbufforce, eth_p_all = 33, 3
    wire = net.outside.open_socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
    wire.setsockopt(socket.SOL_SOCKET, so_rcvbufforce, 16 << 20)
    wire.bind(("eth0", eth_p_all))
    probed, answered = [], set()

    def overhear():
        while select.select([wire], [], [], 0)[0]:
            packet = wire.recv(64)
            if packet[0] == 0x45 and packet[9] == TCP:
                source_port, port, flags = struct.unpack_from("!HH9xB", packet, 20)
                if packet[12:16] == packed(scanner) and flags == SYN:
                    probed.append(port)
                elif packet[16:20] == packed(scanner) and flags in (SYN | ACK, RST | ACK):
                    answered.add(source_port)
        return len(probed) >= len(SCANNED)

    with pause:
        # On a silent link it never ends by itself.
        process = net.outside.spawn(
            "masscan", HOST, f"-p{SCANNED[0]}-{SCANNED[-1]}", "--rate=1000000", "--wait=1",
            "--seed=1", "--adapter=eth0", f"--adapter-ip={scanner}", f"--adapter-mac={OUTSIDE_MAC}",
            f"--router-mac={WAN_MAC}")
        wait_for(overhear, "masscan's probes")
        process.kill()
    daemon.expect("block", source=scanner)
    wait_for(lambda: not waiting(net), "the queue to empty")
    net.connect(BYSTANDER, listeners[0])
    overhear()

    assert sorted(probed) == list(SCANNED)
    failures = [place for place, port in enumerate(probed) if port not in OPEN]
    return probed, answered, failures[daemon.expect("scan", source=scanner)["probes"] - 1]


# It is inline

@pytest.mark.firewalls("none")
def test_masscan_learns_nothing_after_the_deciding_probe(net, daemon):
    listeners = [net.host.listen(port) for port in OPEN]
    # An overloaded machine may let the lease lapse, which the daemon counts.
    for scanner in (f"203.0.113.{n}" for n in range(1, 10)):
        before = daemon.counter("unqueued")
        probed, answered, deciding = masscan(net, daemon, scanner, listeners)
        if daemon.counter("unqueued") == before:
            break

    assert len(set(probed[deciding + 1:]) & set(OPEN)) > len(OPEN) / 2
    assert answered <= set(probed[:deciding + 1])


@once
def test_whole_scan_in_the_queue_at_once_learns_nothing(net, daemon):
    listeners = [net.host.listen(port) for port in OPEN]
    probed, answered, deciding = masscan(net, daemon, SCANNER, listeners, piling_up(net, daemon))

    assert ever_queued(net) >= len(SCANNED)
    assert answered <= set(probed[:deciding + 1])


@once
def test_packets_behind_the_deciding_probe_get_what_the_block_promises(net, daemon):
    ssh, _, _ = net.host.listen(22), net.host.listen(443), net.host.listen(8000)
    net.inside.listen(8001)
    net.connect(SCANNER, ssh)
    # The block keeps only the port of a connection that is older than the scan.
    daemon.provoke("198.51.100.1")

    with piling_up(net, daemon):
        for source in SCANNER, SCANNER6, GATEWAY:
            net.outside.send(syns(source, host_for(source), CLOSED))
        dropped = [net.dial(SCANNER, HOST, 8000), net.dial(SCANNER6, host_for(SCANNER6), 8000),
                   net.dial(SCANNER, INSIDE[0], 8001)]
        passed = [net.dial(SCANNER, HOST, 22), net.dial(SCANNER, HOST, 443),
                  net.dial(GATEWAY, HOST, 8000), net.dial(BYSTANDER, HOST, 8000)]
        wait_for(lambda: waiting(net) >= 3 * len(CLOSED) + len(dropped + passed), "all to wait")
        assert not any(map(is_answered, passed))

    wait_for(lambda: all(map(is_answered, passed)) and not waiting(net), "the exceptions to pass")
    assert not any(map(is_answered, dropped))
    daemon.command("unblock", SCANNER)
    net.connect(SCANNER, net.host.listen(8002))


@once
def test_observe_mode_lets_the_scanner_through(net, scanward):
    net.host.listen(8000)
    daemon = scanward.start("block.mode=observe")
    with piling_up(net, daemon):
        net.outside.send(syns(SCANNER, HOST, CLOSED))
        client = net.dial(SCANNER, HOST, 8000)

    daemon.expect("scan", source=SCANNER)
    wait_for(lambda: is_answered(client) and not waiting(net), "the scanner to connect")


@once
def test_only_first_packets_on_watched_interfaces_wait(net, scanward):
    ssh, sip = net.host.listen(22), net.host.bind_udp(5060)
    daemon = scanward.start("capture.interfaces=wan")
    session, phone = net.connect(CLIENT, ssh), net.outside.bind_udp(address=CLIENT)
    phone.sendto(b"one way", (HOST, 5060))
    assert sip.recv(16)

    with piling_up(net, daemon):
        session.talk()
        phone.sendto(b"one way", (HOST, 5060))
        assert sip.recv(16)
        net.connect(INSIDE[0], ssh, "10.0.0.1")
        net.connect(HOST, ssh)


@once
def test_lease_changes_no_ruleset_and_outlives_repair_and_reload(net, daemon):
    ssh = net.host.listen(22)
    daemon.command("reload")
    before = generation(net)
    # Long enough for the lease that came with the rules to run out.
    time.sleep(2)
    expect_inline(net, ssh)
    assert generation(net) == before

    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")
    time.sleep(2)
    expect_inline(net, ssh)
    assert daemon.counter("repairs") == 1


@once
def test_external_ruleset_is_inline_too(net, scanward):
    ssh = net.host.listen(22)
    net.host.nft(scanward.ruleset())
    wait_for(lambda: not has_lease(net), "the lease to lapse")

    daemon = scanward.start("capture.ruleset=external")
    expect_inline(net, ssh)
    assert not daemon.events("error", "repaired")


# It fails open

class Site:
    """A session, a port that the site firewall permits, and one that it does not."""

    def __init__(self, net):
        self.net, self.ssh, self.hidden = net, net.host.listen(22), net.host.listen(9000)
        self.session = net.connect(CLIENT, self.ssh)

    def assert_works(self):
        self.session.talk()
        with self.net.dial(CLIENT, HOST, 9000) as refused:
            self.net.connect(CLIENT, self.ssh).close()
            assert not is_answered(refused)


@once
def test_dead_daemon_fails_open(net, daemon):
    site = Site(net)
    site.assert_works()
    with piling_up(net, daemon):
        daemon.process.kill()
        daemon.process.wait()
        assert has_lease(net)
        site.assert_works()
    daemon.kill()


@once
def test_frozen_daemon_costs_one_retransmission_at_most(net, daemon):
    site = Site(net)
    expect_inline(net, site.ssh)
    with daemon.frozen():
        client = net.connect(CLIENT, site.ssh).client
        site.assert_works()

    tcpi_total_retrans = 100
    info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, tcpi_total_retrans + 4)
    assert struct.unpack_from("I", info, tcpi_total_retrans)[0] <= 1
    assert daemon.counter("unqueued") > 0
    expect_inline(net, site.ssh)


@once
def test_full_queue_fails_open_hides_no_scan_and_is_reported(net, scanward):
    daemon = scanward.start("capture.workers=1")
    site = Site(net)
    net.host.bind_udp(5061)
    with piling_up(net, daemon):
        before = ever_queued(net)
        net.flood(MORE_THAN_THE_QUEUE_HOLDS, "--source", EVERYWHERE, "--kind", "udp",
                  "--port", 5061)
        site.assert_works()
        net.outside.send(syns(SCANNER, HOST, CLOSED))
        overflow = ever_queued(net) - before - waiting(net)

    assert daemon.expect("degraded", counter="kernel_dropped")["count"] > 0
    daemon.expect("block", source=SCANNER)
    # The next packet's id tells how many passed unseen.
    wait_for(lambda: not waiting(net), "the queue to empty")
    expect_inline(net, site.ssh)
    wait_for(lambda: daemon.counter("kernel_dropped") == overflow, f"{overflow} to be counted")


@once
def test_slow_daemon_fails_open(net, daemon):
    site = Site(net)
    net.host.bind_udp(5061)
    stutter = net.host.spawn("sh", "-c", 'while kill -STOP "$0"; do sleep 2; kill -CONT "$0"; done',
                             daemon.process.pid)
    with net.flooding("--source", EVERYWHERE, "--kind", "udp", "--port", 5061, "--rate", 2000):
        for _ in range(5):
            site.assert_works()
    stutter.kill()
    stutter.wait()


# It says why it cannot start

@once
def test_taken_queue_is_named(net, scanward):
    queue_config, request_with_ack, command, bind = 0x302, 5, 1, 1
    sock = net.host.open_socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
    sock.send(struct.pack("IHHII", 28, queue_config, request_with_ack, 1, 0) +
              struct.pack("!2xH", DEFAULT_GROUP + 1) + struct.pack("HHB3x", 8, command, bind))
    assert struct.unpack_from("i", sock.recv(256), 16) == (0,)
    refused = scanward.command(*scanward.arguments(), check=False)

    assert refused.returncode == 1 and f"queue {DEFAULT_GROUP + 1} is taken" in refused.stderr
    scanward.start("capture.group=100")
    expect_inline(net, net.host.listen(22))
