"""What is particular to shedding in BPF at tc ingress. test_shed.py has the rules of safety."""

import contextlib
import ctypes
import itertools
import os
import socket
import struct

import pytest

from net import test_block_matrix as matrix
from net.marks import heavy, long
from net.network import GATEWAY, HOST, HOST6, INSIDE, SCANNER, SCANNER6, WAN_MAC, host_for
from net.test_shed import (EXTERNAL, FLOOD, SETTINGS, all_connect_at_once, route_strangers,
                           shedding, state, strangers)
from net.test_xdp import WAN_INDEX, framed, put_frames, require
from tools.packets import tcp, udp
from tools.program import SLOW, wait_for

pytestmark = [heavy, pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

TCX_INGRESS, LAN_INDEX, ETH_P_IP = 46, 103, 0x0800
MARKED = 7  # the port of the packets that are watched; the flood leaves it out
OTHER_MAC = bytes.fromhex("020000000077")
ELSEWHERE = "--port", "20000-65535"

# Runs a command on what seems to be a kernel before 6.6: BPF_LINK_CREATE fails with EINVAL.
WITHOUT_TCX = "/usr/bin/python3", "-c", """
import ctypes, errno, os, struct, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
call, first_argument_is_28 = seccomp.seccomp_syscall_resolve_name(b"bpf"), (0, 4, 28, 0)
assert not seccomp.seccomp_rule_add_array(rules, 0x50000 | errno.EINVAL, call, 1,
                                          struct.pack("IIQQ", *first_argument_is_28))
assert not seccomp.seccomp_load(rules)
os.execv(sys.argv[1], sys.argv[1:])
"""


def tcx_programs(net, index=WAN_INDEX):
    """None if the kernel has no tcx."""
    count, query = ctypes.c_uint32(), ctypes.CDLL("libbpf.so.1").bpf_prog_query
    failed = net.host.call(query, index, TCX_INGRESS, 0, None, None, ctypes.byref(count))
    return None if failed else count.value


def has_filter(net, interface="wan"):
    return "scanward" in net.host.run("tc", "filter", "show", "dev", interface, "ingress").stdout


def has_qdisc(net):
    return "clsact" in net.host.run(*"tc qdisc show dev wan".split()).stdout


def packet_socket(net, protocol=0):
    return net.host.open_socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(protocol))


def is_attached(net):
    return bool(tcx_programs(net)) or has_filter(net)


@contextlib.contextmanager
def attached(net, daemon, *options):
    with shedding(net, daemon, *options):
        wait_for(lambda: is_attached(net), "the program")
        yield


@pytest.fixture
def passing(net):
    """A function that sends frames, and returns how many of them get past tc."""
    net.host.nft(f"""table netdev watch {{ chain in {{
        type filter hook ingress device wan priority 0
        th dport {{ {MARKED}, 443 }} counter; }}; }}""")
    follower = net.host.bind_udp(5060)

    def counted():
        return int(net.host.nft("list table netdev watch").split("packets ")[1].split()[0])

    def send(frames):
        before = counted()
        put_frames(net, [*frames, framed(udp("192.0.2.1", HOST, 5060, data=b"?"))])
        follower.recv(1)
        return counted() - before
    return send


@pytest.fixture
def knocks():
    """A function that gives 200 SYNs from new strangers."""
    firsts = itertools.cycle(range(0, 40_000, 200))
    return lambda target=HOST, vlans=(): [framed(tcp(source, target, MARKED), *vlans)
                                          for source in strangers(200, first=next(firsts))]


@pytest.mark.smoke
@pytest.mark.parametrize("under", [(), WITHOUT_TCX], ids=["as it is", "without tcx"])
def test_program_is_attached_only_in_a_flood(net, scanward, passing, knocks, under):
    daemon = scanward.start(*SETTINGS, under=under)
    assert daemon.status()["shed_by"] == "tc" and not is_attached(net)
    with attached(net, daemon, *ELSEWHERE):
        assert not tcx_programs(net, LAN_INDEX)
        assert has_filter(net) == bool(under or tcx_programs(net) is None)
        assert "Shed by:      tc\n" in daemon.command("status").stdout
        wait_for(lambda: passing(knocks()) < 100, "most strangers to be dropped at tc")
    wait_for(lambda: not is_attached(net) and not has_qdisc(net), "the program to go")
    with attached(net, daemon):
        daemon.stop()
        assert not is_attached(net) and not has_qdisc(net)


def test_link_ends_with_a_killed_daemon(net, scanward):
    if tcx_programs(net) is None:
        pytest.skip("this kernel has no tcx")
    daemon = scanward.start(*SETTINGS)
    with attached(net, daemon):
        daemon.kill()
        wait_for(lambda: not is_attached(net), "the link to go")


@long
@pytest.mark.parametrize("own_qdisc", [True, False])
def test_filter_of_a_killed_daemon_lapses_and_is_removed(net, scanward, passing, knocks, own_qdisc):
    if not own_qdisc:
        net.host.run(*"tc qdisc add dev wan clsact".split())
    daemon = scanward.start(*SETTINGS, under=WITHOUT_TCX)
    daemon.block(SCANNER)
    with attached(net, daemon, *ELSEWHERE):
        daemon.kill()
        wait_for(lambda: passing([*knocks(), framed(tcp(SCANNER, HOST, MARKED))]) == 201,
                 "all to pass", 20 * SLOW)
    assert has_filter(net)
    assert state(daemon.start()) == ("ready", None)
    assert not has_filter(net) and has_qdisc(net) != own_qdisc


@pytest.mark.parametrize("setting", ["capture.shed=off", "capture.backend=xdp"])
def test_filter_is_removed_by_a_daemon_that_has_no_use_for_one(net, scanward, capfd, setting):
    daemon = scanward.start(*SETTINGS, under=WITHOUT_TCX)
    with attached(net, daemon):
        daemon.kill()
    scanward.start(setting)
    assert not has_filter(net) and not has_qdisc(net)
    assert "libbpf" not in capfd.readouterr().err


def test_filter_that_another_program_deletes_comes_back(net, scanward):
    daemon = scanward.start(*SETTINGS, under=WITHOUT_TCX)
    with attached(net, daemon):
        net.host.run(*"tc qdisc del dev wan clsact".split())
        wait_for(lambda: has_filter(net), "the filter")


def test_status_names_what_sheds_on_the_uplink(net, scanward):
    net.host.ip("link add spare type bridge", "link set spare up",
                "route replace default dev spare", "route replace ::/0 dev spare")
    assert scanward.start("capture.interfaces=wan,spare").status()["shed_by"] == "nftables"


@pytest.mark.parametrize("interface, place",
                         [("wan", "nftables"), (None, "nftables"), ("lan", "tc")])
def test_packet_socket_that_comes_after_tc_keeps_the_program_off(net, scanward, passing, knocks,
                                                                 interface, place):
    daemon = scanward.start(*SETTINGS)
    with attached(net, daemon, *ELSEWHERE):
        reader = packet_socket(net, 0 if interface else ETH_P_IP)
        if interface:
            net.host.call(reader.bind, (interface, ETH_P_IP))
        wait_for(lambda: (passing(knocks()) == 200) == (place != "tc"), "the program to follow")
        wait_for(lambda: daemon.status()["shed_by"] == place, "the status")


def test_nothing_is_dropped_at_tc_while_the_rules_cannot_shed(net, scanward, passing, knocks):
    net.host.nft(scanward.ruleset(*SETTINGS))
    daemon = scanward.start(*SETTINGS, EXTERNAL)
    with attached(net, daemon, *ELSEWHERE):
        net.host.nft("flush chain inet scanward shed\n"
                     "flush chain inet scanward shed_other\n"
                     "delete set inet scanward shed_other_ports")
        wait_for(lambda: state(daemon)[0] == "impossible", "the status")
        assert passing(knocks()) == 200


def narrow(daemon):
    """Once the blocks are made: on a slow machine, SETTINGS leave too little budget for a scan."""
    daemon.stop()
    daemon.start(*SETTINGS)


def test_blocked_source_keeps_a_port_that_is_rewritten_on_ingress(net, scanward, passing, knocks):
    net.host.nft("""table netdev early { chain in { type filter hook ingress device wan priority 9
        tcp dport 8443 tcp dport set 443; }; }""")
    daemon = scanward.start()
    daemon.provoke(SCANNER)
    narrow(daemon)
    with attached(net, daemon, *ELSEWHERE):
        wait_for(lambda: passing(knocks()) < 100, "most strangers to be dropped at tc")
        net.host.listen(443)
        answers = net.outside.open_socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        answers.bind((SCANNER, 0))
        net.dial(SCANNER, HOST, 8443)
        assert answers.recv(40)[20:22] == struct.pack("!H", 443)


@pytest.mark.parametrize("scanner", [SCANNER, SCANNER6])
def test_flood_from_a_blocked_source_is_dropped_at_tc(net, scanward, passing, scanner):
    host = host_for(scanner)
    daemon = scanward.start()
    net.host.listen(MARKED)
    net.host.listen(443)
    net.connect(scanner, ssh := net.host.listen(22)).close()
    daemon.provoke(scanner)
    narrow(daemon)
    with net.flooding("--source", scanner, *FLOOD, *ELSEWHERE, target=host):
        wait_for(lambda: not passing([framed(tcp(scanner, host, MARKED))]), "a drop at tc")
        assert passing([framed(udp(scanner, host, MARKED))] * 20) <= 1, "to a closed port"
        assert passing([framed(tcp(scanner, host, 443))]), "to a public port"
        assert passing([framed(tcp(scanner, host, MARKED, "A"))]), "perhaps part of a flow"
        net.connect(scanner, ssh).close()
        blocked = daemon.counter("blocked_packets")
        wait_for(lambda: daemon.counter("blocked_packets") > blocked + 1000 / SLOW, "the count")
    with attached(net, daemon, *ELSEWHERE):
        daemon.command("unblock", "--all")
        assert passing([framed(tcp(scanner, host, MARKED))])


@pytest.mark.parametrize("host", [HOST, HOST6])
def test_every_origin_of_a_block_lets_the_same_through(net, scanward, passing, knocks, host):
    sources = matrix.Sources(host)
    servers = [net.host.bind_udp(port) for port in matrix.PORTS]
    listeners = {port: net.host.listen(port) for port in matrix.PORTS}
    matrix.start_and_block(scanward, sources, listeners, cookies=False)
    narrow(scanward)
    with attached(net, scanward, *ELSEWHERE):
        wait_for(lambda: passing(knocks()) < 100, "most strangers to be dropped at tc")
        assert matrix.tcp_reach(net, sources) == matrix.wanted()
        assert matrix.udp_reach(net, sources, servers) == matrix.wanted_over_udp()


def test_only_this_hosts_packets_are_shed(net, scanward, passing, knocks):
    alias = "192.0.2.99"
    net.host.ip(f"address add {alias}/32 dev lo")
    daemon = scanward.start(*SETTINGS)
    with attached(net, daemon, *ELSEWHERE):
        wait_for(lambda: passing(knocks(alias)) < 100, "most strangers to be dropped at tc")
        assert passing(knocks(INSIDE[0])) == 200, "routed"
        assert passing(knocks(vlans=[7])) == 200, "in a VLAN"
        assert passing(OTHER_MAC + frame[6:] for frame in knocks()) == 200, "for another MAC"
        net.host.ip(f"address del {alias}/32 dev lo")
        wait_for(lambda: passing(knocks(alias)) == 200, "the address to be given up")


@pytest.mark.parametrize("kind", ["vlan", "bond"])
def test_uplink_that_is_made_on_a_card(net, scanward, kind):
    """Whose frames come tagged, or by the bond's port."""
    if kind == "vlan":
        require(net.host, "link add link wan name top index 105 type vlan id 7")
        require(net.outside, "link add link eth0 name top up type vlan id 7")
        net.outside.ip(f"address add {GATEWAY}/32 dev top", f"route add {HOST} dev top")
    else:
        require(net.host, f"link add name top index 105 address {WAN_MAC} type bond")
        net.host.ip("link set wan down", "link set wan master top")
    net.host.ip("address flush dev wan", "link set wan up", "link set top up",
                f"address add {HOST}/24 dev top", f"route add default via {GATEWAY}")
    wait_for(lambda: "LOWER_UP" in net.host.ip("link show top"), "the carrier")
    route_strangers(net)
    bound = net.host.listen(8000)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"top")
    daemon = scanward.start(*SETTINGS, "capture.interfaces=wan,top")
    net.connect(next(strangers(1, first=5000)), bound).close()
    with shedding(net, daemon, *ELSEWHERE, "--interface", "top" if kind == "vlan" else "eth0"):
        wait_for(lambda: tcx_programs(net, 105) or has_filter(net, "top"), "the program")
        all_connect_at_once(net, bound, strangers(50), HOST, 8000)
        assert daemon.status()["shed_by"] == "tc"
        net.host.call(packet_socket(net).bind, ("wan", ETH_P_IP))
        wait_for(lambda: daemon.status()["shed_by"] == "nftables", "the program to go")


def test_another_tcx_program_stops_shedding(net, scanward):
    if tcx_programs(net) is None:
        pytest.skip("this kernel has no tcx")
    libbpf, classifier = ctypes.CDLL("libbpf.so.1"), 3
    go_on = struct.pack("BBhiBBhi", 0xb7, 0, 0, -1, 0x95, 0, 0, 0)
    other = libbpf.bpf_prog_load(classifier, b"other", b"GPL", go_on, ctypes.c_size_t(2), None)
    daemon = scanward.start(*SETTINGS)
    with attached(net, daemon):
        assert net.host.call(libbpf.bpf_prog_attach, other, WAN_INDEX, TCX_INGRESS, 0) == 0
        os.close(other)
        wait_for(lambda: state(daemon)[1] == "wan has another BPF program", "the reason")
        wait_for(lambda: tcx_programs(net) == 1, "ours to go")
