"""What is particular to the AF_PACKET back end, which sees the wire and has no conntrack."""

import errno
import socket
import struct
import sys
import threading
from pathlib import Path

import pytest

from net.daemon import DEFAULT_GROUP, WORKERS
from net.flooding import EVERYWHERE
from net.marks import once
from net.network import (CLOSED, HOST, HOST6, INSIDE, OUTSIDE_MAC, SCANNER, SCANNER6, WAN_MAC,
                         host_for)
from net.test_daemon import hold_nflog_group
from tools.packets import DESTINATION_OPTIONS, ethernet, syns, tcp, udp
from tools.program import wait_for

pytestmark = pytest.mark.backends("packet")

CLIENT, CLIENT6 = "203.0.113.4", "2001:db8:4::4"
MAX_IDLE_KIB = 16 << 10

# Runs its arguments as on a kernel without netfilter: socket(AF_NETLINK, *, NETLINK_NETFILTER)
# fails.
WITHOUT_NETFILTER = f"""
import ctypes, os, struct, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
allow, fail, equal = 0x7fff0000, 0x50000 | {errno.EPROTONOSUPPORT}, 4
rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
tests = struct.pack("IIQQIIQQ", 0, equal, 16, 0, 2, equal, 12, 0)
call = seccomp.seccomp_syscall_resolve_name(b"socket")
assert seccomp.seccomp_rule_add_array(rules, fail, call, 2, tests) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def frames_so_far(net, daemon):
    """Counts the frames that have reached user space, by sending a marker after them.

    Each worker gets one: impossible flags, which draw no answer.
    """
    probes = daemon.counter("probes")
    net.outside.send(tcp(f"198.19.{n}.1", HOST, 601, "SR") for n in range(WORKERS))
    wait_for(lambda: daemon.counter("probes") >= probes + WORKERS, "the markers to be counted")
    return daemon.counter("frames") - WORKERS


def send_tagged(net, vlan, packets):
    wire = net.outside.open_socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    wire.bind(("eth0", 0))
    priority = 5 << 13
    for frame in (ethernet(packet, WAN_MAC, OUTSIDE_MAC) for packet in packets):
        wire.send(frame[:12] + struct.pack("!HH", 0x8100, priority | vlan) + frame[12:])


# What stays in the kernel

@once
def test_storm_brings_no_frame_to_user_space(net, daemon):
    everyone = "ff:ff:ff:ff:ff:ff"
    for source, target, mac in ((CLIENT, "192.0.2.255", everyone),
                                (CLIENT, "255.255.255.255", everyone),
                                (CLIENT, "224.0.0.251", "01:00:5e:00:00:fb"),
                                (CLIENT, "239.1.2.3", WAN_MAC),
                                (CLIENT6, "ff02::1", "33:33:00:00:00:01"),
                                (CLIENT6, "ff05::2", WAN_MAC),
                                (CLIENT, HOST, "02:00:00:00:00:99")):
        net.outside.send([udp(source, target, port) for port in range(1, 101)] * 20, to=mac)
    with net.host.bind_udp(address=HOST) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        for target in ["192.0.2.255", "255.255.255.255", "224.0.0.251"] * 100:
            own.sendto(b"?", (target, 137))
    assert frames_so_far(net, daemon) == 0


@once
@pytest.mark.parametrize("timestamps", [1, 0], ids=["timestamps", "bare-acks"])
def test_download_brings_only_its_handshake_to_user_space(net, daemon, timestamps):
    net.outside.sysctl({"ipv4/tcp_timestamps": timestamps})
    local, routed = net.host.listen(443), net.inside.listen(443)
    for session in net.connect(CLIENT6, local), net.connect(CLIENT, routed, INSIDE[0]):
        size_bytes = 20 << 20
        sender = threading.Thread(target=session.server.sendall, args=[bytes(size_bytes)])
        sender.start()
        while size_bytes:
            size_bytes -= len(session.client.recv(1 << 20))
        sender.join()
    # Each SYN as it arrives, and each SYN-ACK as it leaves.
    assert frames_so_far(net, daemon) == 4


@once
def test_udp_download_by_this_host_brings_no_frame_to_user_space(net, daemon):
    client, server = net.host.bind_udp(40000, HOST), net.outside.bind_udp(443, CLIENT)
    for _ in range(100):
        client.sendto(bytes(30), (CLIENT, 443))
        server.sendto(bytes(1200), server.recvfrom(2048)[1])
        client.recv(2048)
    assert frames_so_far(net, daemon) == 0


@once
def test_loopback_is_ignored(net, daemon):
    for port in CLOSED:
        for address in "127.0.0.1", "::1", HOST:
            net.host.bind(address).connect_ex((address, port))
    assert frames_so_far(net, daemon) == 0


@once
def test_idle_daemon_is_small(daemon):
    if "libasan" in Path(f"/proc/{daemon.process.pid}/maps").read_text():
        pytest.skip("the sanitizer has memory of its own")
    assert daemon.resident_kib() < MAX_IDLE_KIB


# Telling what is open

def test_thousand_peers_are_neither_accused_nor_blinding(net, scanward):
    net.outside.ip("route add local 198.18.0.0/16 dev lo")
    stream, datagrams, web = net.host.listen(6881), net.host.bind_udp(6881), net.outside.listen(443)
    # Were any of this to spend budget, it would run out.
    daemon = scanward.start("capture.total_rate=64")
    for peer in (f"198.18.{n // 250}.{1 + n % 250}" for n in range(1000)):
        net.connect(peer, stream).close()
        net.connect(HOST, web, peer).close()
        with net.outside.bind_udp(6881, peer) as theirs:
            net.exchange(theirs, datagrams)
            net.exchange(theirs, datagrams)
    daemon.provoke(SCANNER)

    wait_for(lambda: daemon.counter("probes") >= len(CLOSED), "the scan's last probes")
    assert daemon.counter("probes") == len(CLOSED)
    assert not daemon.events("degraded")
    assert {event["source"] for event in daemon.events("scan")} == {SCANNER}


def test_answers_survive_a_flood_that_uses_up_the_budget(net, scanward):
    services = [net.inside.listen(port) for port in range(8000, 8030)]
    daemon = scanward.start("capture.total_rate=512")
    with net.flooding("--source", EVERYWHERE, "--port", 9, "--rate", 5000):
        daemon.expect("degraded", counter="rate_limited")
        for service in services:
            net.connect(CLIENT, service, INSIDE[0])
        daemon.provoke(SCANNER, target=INSIDE[0])
    assert daemon.findings(INSIDE[0]) == {("scan", SCANNER), ("block", SCANNER)}


@once
def test_slow_server_is_waited_for_once_ports_are_published(net, daemon):
    """Its clients' first SYNs are lost, so that the answers come after a second."""
    net.host.nft(f"""table ip nat {{ chain prerouting {{
        type nat hook prerouting priority dstnat; iifname wan dnat to {INSIDE[0]}
    }}; }}""")
    daemon.status()
    net.inside.nft("""table ip slow {
        set seen { type inet_service; flags dynamic; }
        chain input {
            type filter hook input priority 0; tcp dport != @seen add @seen { tcp dport } drop
        }
    }""")
    services = [net.inside.listen(port) for port in CLOSED]
    for port in CLOSED:
        net.dial(CLIENT, HOST, port)
    for service in services:
        net.inside.adopt(service.accept()[0])
    assert not daemon.findings(INSIDE[1])


@once
def test_listeners_that_never_answer_are_open(net, daemon):
    # So that the daemon has just looked at the sockets, before there were any.
    net.outside.send([tcp(CLIENT, HOST, 9), tcp(CLIENT6, HOST6, 9)])
    wait_for(lambda: daemon.counter("probes") == 2, "the first probes")
    for port in CLOSED:
        net.host.listen(port), net.host.bind_udp(port, HOST), net.host.bind_udp(port, HOST6)
        for client in CLIENT, CLIENT6:
            target = host_for(client)
            # A TCP listener that the firewall shuts off is a failed target.
            net.outside.send([udp(client, target, port)] +
                             [tcp(client, target, port)] * (net.firewall == "none"))
    assert not daemon.findings()


@once
def test_listeners_on_other_addresses_excuse_nothing(net, daemon):
    for port in CLOSED:
        net.host.listen(port, "127.0.0.1"), net.host.bind_udp(port)
        v6_only = net.host.open_socket(socket.AF_INET6)
        v6_only.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        v6_only.bind(("::", port))
        v6_only.listen()
    daemon.provoke(SCANNER)


def test_masqueraded_clients_get_their_answers(net, daemon):
    net.host.nft("""table ip nat { chain postrouting {
        type nat hook postrouting priority srcnat; oifname wan masquerade
    }; }""")
    for port in CLOSED:
        net.connect(INSIDE[0], net.outside.listen(port), CLIENT)
        net.exchange(net.inside.bind_udp(address=INSIDE[0]), net.outside.bind_udp(port, CLIENT),
                     CLIENT)
    assert not daemon.findings(INSIDE[1])


def test_client_that_tries_the_subnet_of_a_dead_uplink_is_not_blocked(net, daemon):
    net.inside.send(tcp(INSIDE[0], f"192.0.2.{n}", 443) for n in range(100, 140))
    daemon.expect("scan", source=INSIDE[0])
    assert daemon.findings(INSIDE[1]) == {("scan", INSIDE[0])}


@once
def test_lost_answers_are_counted_and_accuse_nobody(net, scanward):
    daemon = scanward.start("block.cloak=no")  # which would make the client repeat a SYN
    ports = range(8000, 8030)
    net.inside.nft("table ip slow { chain input { type filter hook input priority 0; drop; }; }")
    with daemon.frozen():
        net.outside.send(syns(CLIENT, INSIDE[0], ports))
        net.flood(50_000, "--source", "203.0.113.5", "--port", 9)
        net.inside.nft("flush ruleset")
        for port in ports:
            net.connect(CLIENT, net.inside.listen(port), INSIDE[0])

    daemon.expect("degraded", counter="kernel_dropped")
    assert frames_so_far(net, daemon) + daemon.counter("kernel_dropped") == 50_000 + 3 * len(ports)
    assert not daemon.findings(INSIDE[0])


# Links

@once
def test_long_chain_of_extension_headers_hides_nothing(net, daemon):
    net.outside.send(syns(SCANNER6, HOST6, CLOSED, extensions=[DESTINATION_OPTIONS] * 170))
    daemon.expect("block", source=SCANNER6)


@once
def test_priority_tag_hides_nothing_and_foreign_vlan_is_ignored(net, daemon):
    send_tagged(net, 7, syns(CLIENT, HOST, CLOSED))
    assert frames_so_far(net, daemon) == 0
    send_tagged(net, 0, syns(SCANNER, HOST, CLOSED))
    daemon.expect("scan", source=SCANNER, interface="wan")


@once
def test_scan_in_a_vlan_is_seen_once(net, daemon):
    made = net.host.run(*"ip link add wan.7 up link wan type vlan id 7".split(), check=False)
    if made.returncode:
        pytest.skip("this kernel has no VLAN interfaces")
    send_tagged(net, 7, syns(SCANNER, HOST, CLOSED))
    daemon.expect("scan", source=SCANNER, interface="wan.7")
    assert frames_so_far(net, daemon) == len(CLOSED)


@once
def test_interfaces_and_rates_follow_a_reload(net, scanward):
    scanward.configure("[capture]\ninterfaces = lan, absent0\n")
    daemon = scanward.start()
    net.outside.send(syns(CLIENT, HOST, CLOSED))
    net.inside.send(syns(INSIDE[0], HOST, CLOSED))
    daemon.expect("block", source=INSIDE[0])

    daemon.configure("[capture]\ninterfaces = wan\nsource_rate = 100\n")
    daemon.command("reload")
    net.inside.send(syns(INSIDE[1], HOST, CLOSED))
    net.outside.send(syns(SCANNER, HOST, range(1, 250)))
    assert {source for _, source in daemon.findings()} == {INSIDE[0], SCANNER}
    assert daemon.counter("source_rate_limited")


@once
def test_longest_list_of_interfaces_fits_an_old_kernels_socket(net, scanward):
    if net.host.path("/proc/sys/net/core/optmem_max").exists():
        net.host.sysctl({"core/optmem_max": 20480})
    others = ", ".join(f"absent{n}" for n in range(63))
    scanward.configure(f"[capture]\ninterfaces = lan, {others}\n")
    daemon = scanward.start()
    daemon.configure(f"[capture]\ninterfaces = {others}, wan\n")
    daemon.command("reload")
    daemon.provoke(SCANNER)


# As the fallback

@once
def test_fallback_says_why(net, scanward):
    service = net.host.listen(22)
    hold_nflog_group(net, DEFAULT_GROUP)
    daemon = scanward.start("capture.backend=auto")

    assert daemon.ready["backend"] == "packet"
    assert f"group {DEFAULT_GROUP} is taken" in daemon.syslog.expect("falling back")
    daemon.provoke(SCANNER)
    assert net.is_shut_out(SCANNER, service)


@once
@pytest.mark.parametrize("wanted", ["auto", "packet"])
def test_without_nftables_it_reports_and_says_that_it_cannot_block(net, scanward, wanted):
    service = net.host.listen(22)
    daemon = scanward.start(f"capture.backend={wanted}",
                            under=[sys.executable, "-c", WITHOUT_NETFILTER])

    assert daemon.ready["backend"] == "packet"
    daemon.syslog.expect("cannot block")
    net.outside.send(syns(SCANNER, HOST, CLOSED))
    daemon.command("reload")
    assert daemon.findings() == {("scan", SCANNER)}
    assert not daemon.blocks() and not daemon.events("degraded")
    assert daemon.command("block", CLIENT, check=False).returncode == 1
    net.connect(SCANNER, service)
