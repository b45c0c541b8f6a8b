"""What is particular to the XDP back end: where it attaches, and how it shares the work."""

import ctypes
import json
import os
import re
import socket
import struct
import time

import pytest

from net.flooding import EVERYWHERE
from net.network import (BYSTANDER, CLOSED, HOST, HOST6, INSIDE, NEIGHBOUR, OUTSIDE_MAC, SCANNER,
                         SCANNER6, WAN_MAC, host_for)
from tools.packets import (DESTINATION_OPTIONS, FRAGMENT, checksum, connects, ethernet, syns, tcp,
                           udp)
from tools.program import SLOW, stat_fields, wait_for

pytestmark = [pytest.mark.backends("xdp"), pytest.mark.firewalls("drop")]

NATIVE, GENERIC = 1, 2
WAN_INDEX = 101
MARKER = "198.51.100.200"
EXACT = "capture.workers=1", "block.mode=observe"

# Counts TCP as it enters the stack, ahead of every chain of scanward's.
TALLY = """table inet tally { chain prerouting {
    type filter hook prerouting priority -500; meta l4proto tcp counter
}; }"""


def attachment(net, interface="wan"):
    """The mode and the program's id, or None."""
    xdp = json.loads(net.host.run("ip", "--json", "link", "show", interface).stdout)[0].get("xdp")
    return xdp and (xdp["mode"], xdp["prog"]["id"])


def mode(net, interface="wan"):
    return (attachment(net, interface) or [None])[0]


def set_mtu(net, size_bytes):
    net.host.ip(f"link set wan mtu {size_bytes}")
    net.outside.ip(f"link set eth0 mtu {size_bytes}")


def require(node, line):
    result = node.run("ip", *line.split(), check=False)
    if result.returncode:
        pytest.skip(f"this kernel refuses 'ip {line}': {result.stderr.strip()}")


def prefilter_was_used(net):
    """Its budgets are made when the first probe reaches them."""
    return "elements" in net.host.nft("list set inet scanward admissions")


def left_to_xdp(net):
    return re.findall(r'"(\w+)"', net.host.nft("list set inet scanward xdp_interfaces"))


def attach_empty_xdp(net, flags=0, index=WAN_INDEX):
    libbpf, xdp_type = ctypes.CDLL("libbpf.so.1"), 6
    return_pass = struct.pack("BBhiBBhi", 0xb7, 0, 0, 2, 0x95, 0, 0, 0)
    other = libbpf.bpf_prog_load(xdp_type, b"other", b"GPL", return_pass, ctypes.c_size_t(2), None)
    assert net.host.call(libbpf.bpf_xdp_attach, index, other, flags, None) == 0
    os.close(other)


def put_frames(net, frames, interface="eth0"):
    with net.outside.open_socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as wire:
        net.outside.call(wire.bind, (interface, 0))
        for frame in frames:
            wire.send(frame)


def framed(packet, *vlans):
    frame = ethernet(packet, WAN_MAC, OUTSIDE_MAC)
    return frame[:12] + b"".join(struct.pack("!HH", 0x8100, vlan) for vlan in vlans) + frame[12:]


def probes_counted(net, daemon):
    """Needs EXACT. The marker's scan goes through NFLOG, which is read after the ring buffer."""
    net.outside.send(udp(MARKER, HOST, port) for port in CLOSED[:10])
    daemon.expect("scan", source=MARKER)
    return daemon.counter("probes") - 10


def passes_xdp(net, frame):
    """Needs TALLY. A datagram that follows shows when the frame's fate is settled."""
    def tally():
        return int(re.search(r"packets (\d+)", net.host.nft("list table inet tally"))[1])

    before = tally()
    with net.host.bind_udp(5060) as follower:
        put_frames(net, [frame, framed(udp("192.0.2.1", HOST, 5060, data=b"?"))])
        follower.recv(1)
    return tally() > before


def syn_passes(net, source, port=8000, **options):
    return passes_xdp(net, framed(tcp(source, host_for(source), port, **options)))


# Attaching

@pytest.mark.smoke
@pytest.mark.parametrize("mtu", [1500, 9000])
def test_scan_is_seen_and_stopped_without_nftables(net, scanward, mtu):
    """Its SYNs fill the MTU. At 9000, each lies in several buffers."""
    set_mtu(net, mtu)
    net.host.nft(TALLY)
    daemon, filler = scanward.start(), bytes(mtu - 80)
    assert mode(net) == NATIVE

    for scanner in SCANNER, SCANNER6:
        assert syn_passes(net, scanner, data=filler)
        net.outside.send(syns(scanner, host_for(scanner), CLOSED, data=filler))
        daemon.expect("block", source=scanner)
        assert not syn_passes(net, scanner, data=filler)
    assert not prefilter_was_used(net) and daemon.counter("blocked_packets") >= 2
    assert daemon.counter("malformed") == 0
    assert net.host.path("/sys/class/net/wan/mtu").read_text() == f"{mtu}\n"


def test_generic_mode_where_the_driver_refuses(net, scanward):
    """A veth refuses native mode if it has fewer queues than its peer."""
    net.host.ip(f"link add narrow index 105 numrxqueues 1 numtxqueues 2 address {WAN_MAC}"
                f" type veth peer far index 106 numtxqueues 2 netns {net.outside.pid}",
                "link set narrow up")
    net.outside.ip("link set far up")
    daemon = scanward.start()
    assert mode(net, "narrow") == GENERIC
    daemon.expect_message("notice", "generic XDP on narrow (MTU 1500)")

    put_frames(net, map(framed, syns(SCANNER, HOST, CLOSED)), "far")
    daemon.expect("block", source=SCANNER)
    net.host.nft(TALLY)
    put_frames(net, [framed(tcp(source, HOST, 8000)) for source in (SCANNER, BYSTANDER)], "far")
    assert "packets 1 " in net.host.nft("list table inet tally")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_nothing_stays_on_the_interface(net, daemon, end):
    assert mode(net) and mode(net, "lan")
    getattr(daemon, end)()
    wait_for(lambda: not mode(net) and not mode(net, "lan"), "the links to go")


@pytest.mark.parametrize("flags", [pytest.param(4, id="native"), pytest.param(2, id="generic")])
def test_other_program_stays_until_it_leaves(net, scanward, flags):
    attach_empty_xdp(net, flags)
    before, service = attachment(net), net.host.listen(22)

    daemon = scanward.start()
    daemon.expect_message("notice", "wan has another XDP program")
    daemon.provoke(SCANNER)
    assert net.is_shut_out(SCANNER, service)
    assert attachment(net) == before and left_to_xdp(net) == ["lan"]

    assert net.host.call(ctypes.CDLL("libbpf.so.1").bpf_xdp_detach, WAN_INDEX, flags, None) == 0
    daemon.command("reload")
    assert mode(net) == NATIVE and "wan" in left_to_xdp(net)


@pytest.mark.smoke
@pytest.mark.parametrize("interfaces", ["", "late"])
def test_interface_that_comes_and_goes(net, scanward, interfaces):
    def create():
        net.host.ip(f"link add late index 105 address {WAN_MAC} type veth"
                    f" peer far index 106 netns {net.outside.pid}", "link set late up")
        net.outside.ip("link set far up")

    def scan(source):
        wait_for(lambda: mode(net, "late") and "late" in left_to_xdp(net), "the program")
        daemon.status()
        put_frames(net, map(framed, syns(source, HOST, CLOSED)), "far")
        assert daemon.expect("scan", source=source)["interface"] == "late"

    def cpu_s():
        fields = stat_fields(daemon.process.pid)
        return (int(fields[14]) + int(fields[15])) / os.sysconf("SC_CLK_TCK")

    daemon = scanward.start(f"capture.interfaces={interfaces}")
    assert bool(mode(net)) == (not interfaces)
    create()
    scan("203.0.113.38")

    net.host.ip("link set late down")
    before = cpu_s()
    time.sleep(SLOW)
    assert cpu_s() - before < SLOW / 2, "the daemon spins"

    # Frozen, it cannot notice that the index was free for a while.
    with daemon.frozen():
        net.host.ip("link delete late")
        create()
    scan("198.51.100.38")
    assert not prefilter_was_used(net)


def test_reload_moves_the_program_and_changes_its_settings(net, scanward):
    scanward.configure("[capture]\ninterfaces = lan\n")
    daemon = scanward.start(*EXACT)
    assert not mode(net) and mode(net, "lan")

    scanward.configure("[capture]\ninterfaces = wan\nsource_rate = 10\n"
                       "[detect]\nignore_ports = 1-99\n")
    daemon.command("reload")
    assert mode(net) and not mode(net, "lan")
    net.outside.send(syns(BYSTANDER, HOST, range(1, 100)))
    assert probes_counted(net, daemon) == 0
    net.outside.send(syns(SCANNER, HOST, range(100, 300)))
    wait_for(lambda: daemon.counter("source_rate_limited"), "the new rate to apply")


def test_new_mac_and_new_address_are_followed(net, daemon):
    mac, alias = "02:00:00:00:00:99", "192.0.2.99"
    net.host.ip(f"link set wan address {mac}", f"address add {alias}/24 dev wan")
    wait_for(lambda: alias in net.host.nft("list set inet scanward xdp_own4"), "the new address")
    daemon.command("reload")
    net.outside.send(syns(SCANNER, alias, CLOSED), to=mac)

    daemon.expect("block", source=SCANNER)
    assert not prefilter_was_used(net)


# Sharing the work with nftables

def fragments(packet, cut):
    """An IPv4 packet without options, split after `cut` bytes of its payload."""
    def piece(payload, offset_field):
        head = packet[:2] + struct.pack("!H", 20 + len(payload)) + packet[4:6] + \
            struct.pack("!H", offset_field) + packet[8:10]
        return head + checksum(head + packet[12:20]) + packet[12:20] + payload
    return [piece(packet[20:20 + cut], 0x2000), piece(packet[20 + cut:], cut // 8)]


def with_options(packet):
    """An IPv4 packet with the longest header there is."""
    head = b"\x4f\0" + struct.pack("!H", len(packet) + 40) + packet[4:10]
    rest = packet[12:20] + b"\1" * 40
    return head + checksum(head + rest) + rest + packet[20:]


def probe(flags="S", source=SCANNER, **options):
    return tcp(source, host_for(source), 601, flags, **options)


@pytest.mark.parametrize("frames, by_xdp", [pytest.param(*case, id=name) for name, case in {
    "syn": ([framed(probe())], True),
    "syn6": ([framed(probe(source=SCANNER6))], True),
    "null": ([framed(probe(""))], True),
    "xmas6": ([framed(probe("FPU", SCANNER6))], True),
    "syn-fin": ([framed(probe("SF"))], True),
    "syn-rst": ([framed(probe("SR"))], True),
    "options": ([framed(with_options(probe()))], True),
    "priority-tags": ([framed(probe(), 0, 0x6000)], True),
    "fragments": ([*map(framed, fragments(probe(), 16))], True),
    "tiny-padded-fragments": ([framed(piece) + b"\x10" * 18 for piece in fragments(probe(), 8)],
                              True),
    "fragment6": ([framed(probe(source=SCANNER6, extensions=[FRAGMENT]))], True),
    "extension6": ([framed(probe(source=SCANNER6, extensions=[DESTINATION_OPTIONS]))], False),
    "both6": ([framed(probe(source=SCANNER6, extensions=[FRAGMENT, DESTINATION_OPTIONS]))], False),
    "fin-rst": ([framed(probe("FR"))], False),
    "ack": ([framed(probe("A"))], False),
    "port-20": ([framed(probe(sport=20))], False),
    "neighbour": ([framed(probe(source=NEIGHBOUR))], False),
    "routed": ([framed(tcp(SCANNER, INSIDE[0], 601))], False),
}.items()])
def test_probe_is_counted_once(net, scanward, frames, by_xdp):
    daemon = scanward.start(*EXACT)
    put_frames(net, frames)
    wait_for(lambda: daemon.counter("probes"), "the probe")

    assert prefilter_was_used(net) != by_xdp
    assert probes_counted(net, daemon) == 1


def test_what_the_stack_would_not_take_is_no_probe(net, scanward):
    daemon = scanward.start(*EXACT)
    for mac in "02:00:00:00:00:77", "ff:ff:ff:ff:ff:ff":
        net.outside.send([probe()], to=mac)
    put_frames(net, [framed(probe(), 7), framed(probe(source="127.0.0.2")),
                     *(framed(packet)[:size] for packet in (probe(), probe(source=SCANNER6))
                       for size in range(14, len(framed(packet)) - 18))])
    assert probes_counted(net, daemon) == 0


def test_probe_cannot_slip_through_under_many_priority_tags(net, daemon):
    net.host.nft(TALLY)
    assert passes_xdp(net, framed(probe(), *[0] * 4))
    assert not passes_xdp(net, framed(probe(), *[0] * 5))
    assert daemon.counter("malformed") == 1


def test_probe_in_a_vlan_is_counted_once(net, scanward):
    require(net.host, "link add link wan name wan.7 up type vlan id 7")
    net.host.nft(TALLY)
    daemon = scanward.start(*EXACT)
    assert mode(net) and not mode(net, "wan.7")
    assert passes_xdp(net, framed(probe(), 7))
    assert probes_counted(net, daemon) == 1


@pytest.mark.parametrize("vlans", [[7], [7, 8]])
def test_block_holds_under_vlan_tags(net, daemon, vlans):
    daemon.block(SCANNER)
    put_frames(net, [framed(probe(source=BYSTANDER), *vlans), framed(probe(), *vlans)])
    assert wait_for(lambda: daemon.counter("blocked_packets"), "the drop") == 1


@pytest.mark.parametrize("kind", ["bridge", "bond"])
@pytest.mark.parametrize("named", ["", "team"])
def test_scan_through_a_port_of_a_master_is_counted_once(net, scanward, kind, named):
    require(net.host, f"link add name team address {WAN_MAC} type {kind}")
    net.host.ip("link set wan down", "link set wan master team", "link set wan up",
                "link set team up")
    wait_for(lambda: "LOWER_UP" in net.host.ip("link show team"), "the carrier")
    daemon = scanward.start(*EXACT, f"capture.interfaces={named}")
    assert bool(mode(net, named or "wan")) == (kind == "bond" or bool(named))

    net.outside.send([probe()])
    assert probes_counted(net, daemon) == 1


def test_scan_inside_ipsec_is_seen(net, daemon):
    for node, direction in (net.outside, "out"), (net.host, "in"):
        ends = f"src {SCANNER} dst {HOST}"
        require(node, f"xfrm state add {ends} proto esp spi 1 enc cbc(aes) 0x{'11' * 16}")
        require(node, f"xfrm policy add {ends} dir {direction} tmpl proto esp")
    net.host.nft("insert rule inet site input meta l4proto esp accept")
    for port in CLOSED:
        net.dial(SCANNER, HOST, port)
    daemon.expect("block", source=SCANNER)


NAT_RULES = {
    "nft": ["nft", "add table ip nat;"
            "add chain ip nat pre { type nat hook prerouting priority 0; };"
            "add rule ip nat pre tcp dport 901-912 redirect to 8000"],
    "iptables": "iptables-nft -t nat -A PREROUTING -p tcp --dport 901:912 -j REDIRECT"
                " --to-ports 8000".split(),
}


@pytest.mark.parametrize("command", NAT_RULES.values(), ids=NAT_RULES)
def test_xdp_judges_all_but_the_published_ports(net, daemon, command):
    service = net.host.listen(8000)
    if (result := net.host.run(*command, check=False)).returncode:
        pytest.skip(result.stderr)
    wait_for(lambda: "901-912" in net.host.nft("list set inet scanward xdp_published")
             and "wan" in left_to_xdp(net), "XDP to learn the ports")
    for port in range(901, 913):
        net.connect(BYSTANDER, service, port=port)
    assert not daemon.findings()
    daemon.provoke(SCANNER)
    assert not prefilter_was_used(net)
    assert not [notice for notice in daemon.events("notice") if "only blocks" in notice["message"]]

    # These are published for IPv4 alone.
    net.outside.send(syns(SCANNER6, HOST6, range(901, 913)))
    daemon.expect("block", source=SCANNER6)


def test_nat_of_every_port_hands_probes_back_to_nftables_while_it_lasts(net, daemon):
    net.publish({"192.0.2.100": INSIDE[0]})
    daemon.expect_message("notice", "XDP only blocks")
    for port in range(8001, 8013):
        net.connect(BYSTANDER, net.inside.listen(port), "192.0.2.100")
    assert not daemon.findings()
    daemon.provoke(SCANNER)
    net.host.nft(TALLY)
    assert not syn_passes(net, SCANNER)

    net.host.nft("delete table ip nat")
    wait_for(lambda: "wan" in left_to_xdp(net), "XDP to judge again")


@pytest.mark.parametrize("source, where", [(SCANNER, "local"), (SCANNER6, "local"),
                                           (SCANNER, "dnat"), (SCANNER, "routed")])
def test_answers_and_failures_keep_their_order(net, scanward, source, where):
    """The daemon reads them all at once: one port in use, a failure, and then a port found."""
    host = host_for(source)
    if where == "dnat":
        net.host.nft("table ip nat { chain in { type nat hook prerouting priority dstnat; "
                     f"tcp dport 8000 dnat to {INSIDE[0]}; }}; }}")
    daemon = scanward.start()
    assert "wan" in left_to_xdp(net)
    used, found = net.host.listen(22), (net.host if where == "local" else net.inside).listen(8000)
    with daemon.frozen():
        net.connect(source, used).close()
        net.outside.send(connects(source, host, [701]))
        net.connect(source, found, INSIDE[0] if where == "routed" else host).close()
    kept = daemon.provoke(source, ports=range(601, 631))["open_ports"]
    assert 22 in kept and 8000 not in kept


def test_killed_daemon_leaves_external_rules_usable_by_nflog(net, scanward):
    external = "capture.ruleset=external"
    net.host.nft(scanward.ruleset())
    scanward.start(external).provoke(SCANNER)
    assert not prefilter_was_used(net)
    scanward.kill()
    scanward.start(external, "capture.backend=nflog").provoke(SCANNER6)


# Budgets

def test_open_ports_and_repeats_spend_no_budget(net, scanward):
    net.host.listen(443)
    daemon = scanward.start(*EXACT, "capture.total_rate=32", "capture.source_rate=16")
    net.outside.send(tcp(source, host_for(source), 443, sport=sport)
                     for source in (SCANNER, SCANNER6) for sport in range(40000, 40100))
    assert probes_counted(net, daemon) == 0

    net.outside.send([probe()] * 200)
    wait_for(lambda: daemon.counter("repeats") + daemon.counter("probes") == 210, "the repeats")
    assert daemon.counter("repeats") > 150
    assert daemon.counter("rate_limited") == daemon.counter("source_rate_limited") == 0


def test_impossible_flags_are_one_class(net, scanward):
    daemon = scanward.start(*EXACT)
    net.outside.send([probe(), *(probe(flags) for flags in ("", "F", "SF", "SR"))])
    wait_for(lambda: daemon.counter("repeats") + daemon.counter("probes") == 5, "all to be counted")
    assert daemon.counter("repeats") == 3


def test_source_has_separate_budgets_for_syns_and_impossible_flags(net, scanward):
    daemon = scanward.start(*EXACT, "capture.source_rate=4", "detect.threshold=1000")
    net.outside.send(syns(SCANNER, HOST, range(1, 100)) +
                     [tcp(SCANNER, HOST, port, "F") for port in range(101, 105)])
    wait_for(lambda: daemon.counter("probes") + daemon.counter("source_rate_limited") == 103,
             "each probe to be counted")
    assert 1 + 4 + 4 <= daemon.counter("probes") < 50


def test_each_probe_lost_to_a_full_ring_is_counted(net, scanward):
    count = 30_000
    daemon = scanward.start(*EXACT, "capture.total_rate=1000000")
    with daemon.frozen():
        net.flood(count, "--source", EVERYWHERE, "--rate", int(10_000 / SLOW))
    lost = daemon.expect("degraded", counter="ringbuf_full")["count"]
    wait_for(lambda: daemon.counter("probes") + lost == count, "the rest to be read")


# Blocks

@pytest.mark.parametrize("scanner", [SCANNER, SCANNER6])
def test_only_what_cannot_belong_to_a_flow_is_dropped(net, daemon, scanner):
    host = host_for(scanner)
    net.connect(scanner, net.host.listen(22))
    daemon.provoke(scanner)
    net.connect(host, net.outside.listen(443), scanner).close()
    net.exchange(net.host.bind_udp(address=host), net.outside.bind_udp(53, scanner), scanner)

    net.host.nft(TALLY)
    passing = {"kept": dict(port=22), "public": dict(port=443), "ftp": dict(sport=20),
               "reply": dict(flags="SA"), "reset": dict(flags="R"), "data": dict(flags="A")}
    dropped = {"syn": {}, "null": dict(flags=""), "xmas": dict(flags="FPU")}
    assert {name for name, options in (passing | dropped).items()
            if syn_passes(net, scanner, **options)} == passing.keys()


def test_prefixes_blocked_by_hand_are_copied_exactly(net, scanward):
    net.host.nft(TALLY)
    daemon = scanward.start("block.allow=203.0.113.70")
    inside = ["203.0.113.64", "203.0.113.80", "203.0.113.127", "2001:db8:1:ffff::1", BYSTANDER]
    outside = ["203.0.113.63", "203.0.113.70", "203.0.113.128", "2001:db8:2::"]
    daemon.block("203.0.113.64/26", "2001:db8:1::/48", BYSTANDER)
    daemon.block("203.0.113.80/30", time="2h")
    assert [source for source in inside + outside if syn_passes(net, source, 443)] == outside

    daemon.command("unblock", "203.0.113.64/26", BYSTANDER)
    assert [source for source in inside if not syn_passes(net, source)] == \
        ["203.0.113.80", "2001:db8:1:ffff::1"]


@pytest.mark.parametrize("blocked", [SCANNER, "203.0.113.0/24"])
def test_block_ends_on_time_though_the_daemon_is_frozen(net, daemon, blocked):
    seconds = int(5 * SLOW)
    net.host.nft(TALLY)
    before = time.monotonic()
    daemon.block(blocked, time=seconds)
    with daemon.frozen():
        assert not syn_passes(net, SCANNER)
        wait_for(lambda: syn_passes(net, SCANNER), "the block to end")
    assert time.monotonic() - before > seconds - 0.1


@pytest.mark.parametrize("upset", ["repair", "reload", "restart"])
def test_copies_are_right_after(net, daemon, upset):
    net.host.nft(TALLY)
    daemon.provoke(SCANNER)
    daemon.block("198.18.0.0/15")
    if upset == "repair":
        net.host.nft("delete table inet scanward")
        daemon.expect("repaired")
    elif upset == "reload":
        daemon.command("reload")
    else:
        daemon.stop()
        daemon.start()

    assert not syn_passes(net, SCANNER) and not syn_passes(net, "198.19.0.1")
    daemon.provoke(SCANNER6)
    assert not prefilter_was_used(net)
    daemon.command("unblock", "--all")
    assert all(syn_passes(net, source) for source in (SCANNER, SCANNER6, "198.19.0.1"))
