"""Every kind of scan is reported, with the defaults."""

import subprocess

import pytest

from net.marks import once, one_backend
from net.network import (CLOSED, GATEWAY, HOST, HOST6, INSIDE, INSIDE6, NEIGHBOUR6, SCANNER,
                         SCANNER6, WAN_MAC)
from tools.packets import DESTINATION_OPTIONS, FRAGMENT, HOP_BY_HOP, connects, syns, tcp, udp

MANY = range(601, 701)
HIGH = range(41001, 41101)
ALIASES = [f"192.0.2.{n}" for n in range(100, 140)]
VACANT = [f"10.0.0.{n}" for n in range(100, 140)]


def nmap(options, kind, source=SCANNER, ports=CLOSED, smoke=False):
    name = ("-6" if ":" in source else "") + options.replace(" ", "")
    return pytest.param(options.split(), kind, source, ports, id=name + "-high" * (ports is HIGH),
                        marks=[pytest.mark.smoke] * smoke)


@pytest.mark.parametrize("options, kind, source, ports", [
    nmap("-sS", "syn", smoke=True),
    nmap("-sT", "syn", ports=range(601, 633)),
    nmap("-sF", "fin"),
    nmap("-sN", "null"),
    nmap("-sX", "xmas"),
    nmap("-sU", "udp"),
    nmap("-sS --scanflags SYNFIN", "flags"),
    nmap("-sS -f", "syn"),
    nmap("-sS -g 20", "syn"),
    nmap("-sS -g 53", "syn"),
    nmap("-sS -g 443", "syn"),
    nmap("-sU -g 53", "udp"),
    nmap("-sS --ip-options R", "syn"),
    nmap("-sS", "syn", ports=HIGH),
    nmap("-sS", "syn", SCANNER6),
    nmap("-sT", "syn", SCANNER6, range(601, 633)),
    nmap("-sX", "xmas", SCANNER6),
    nmap("-sU", "udp", SCANNER6, smoke=True),
])
def test_nmap_is_reported_and_blocked(net, daemon, options, kind, source, ports):
    service = net.host.listen(22)
    net.nmap(source, *options, ports=ports)
    if "-f" in options and daemon.backend in ("packet", "xdp"):
        kind = "fragment"  # nothing reassembles them on the wire

    assert daemon.expect("scan", source=source)["kind"] == kind
    daemon.expect("block", source=source)
    daemon.syslog.expect(f"scanward[{daemon.process.pid}]: scan source={source} kind={kind} ")
    daemon.syslog.expect(f"scanward[{daemon.process.pid}]: block source={source} ")
    assert net.is_shut_out(source, service)


@pytest.mark.parametrize("options, kind, source, ports", [
    nmap("-sA", "ack", ports=MANY),
    nmap("-sW", "ack", ports=MANY),
    nmap("-sM", "maimon", ports=MANY),
    nmap("-sY", "sctp"),
    nmap("-sZ", "sctp"),
    nmap("-sO", "protocol", ports=range(256)),
    nmap("-sU", "udp", ports=HIGH),
    nmap("-sA", "ack", SCANNER6, MANY),
    nmap("-sO", "protocol", SCANNER6, range(256)),
])
def test_rarer_technique_is_reported(net, daemon, options, kind, source, ports):
    net.nmap(source, *options, ports=ports)
    assert daemon.expect("scan", source=source)["kind"] == kind


def test_report_says_what_an_administrator_needs(net, daemon):
    net.nmap(SCANNER, "-sS")

    scan = daemon.expect("scan", source=SCANNER)
    assert (scan["interface"], scan["tool"]) == ("wan", "nmap")
    assert 10 <= scan["probes"] <= len(CLOSED) and scan["seconds"] >= 0
    assert scan["targets"] and not scan.get("sweep")
    assert all(HOST in target and any(str(port) in target for port in CLOSED)
               for target in scan["targets"])
    daemon_facility = 3
    assert int(daemon.syslog.expect(": scan source=")[1:].split(">")[0]) >> 3 == daemon_facility


def test_ten_syns_or_three_impossible_probes_suffice(net, daemon):
    nine, ten, two, three = "198.51.100.9", "203.0.113.10", "2001:db8:2::2", "2001:db8:3::3"
    net.outside.send(syns(nine, HOST, CLOSED[:9]) + syns(ten, HOST, CLOSED[:10]))
    net.outside.send(tcp(two, HOST6, port, "FPU") for port in CLOSED[:2])
    net.outside.send(tcp(three, HOST6, port, "FPU") for port in CLOSED[:3])

    assert daemon.findings() == {("scan", ten), ("block", ten), ("scan", three), ("block", three)}


@once
@one_backend
def test_why_shows_the_rows_of_the_evidence_table(net, daemon):
    net.connect(SCANNER, net.host.listen(22))
    net.outside.send(syns(SCANNER, HOST, CLOSED[:2]) + connects(SCANNER, HOST, CLOSED[2:9]))
    daemon.settle()
    why = daemon.command("why", SCANNER).stdout
    for line in ("2 crafted: reported at 10, blocked at 10", "1 answered", "80% of a scan",
                 "7 ordinary: reported at 10, blocked at 30", "40% of a block"):
        assert line in why


def test_impossible_flags_count_on_open_ports(net, scanward):
    ports = range(8000, 8003)
    for port in ports:
        net.host.listen(port)
    daemon = scanward.start()
    sources = {f"198.18.{n}.1": flags for n, flags in
               enumerate(["", "F", "SF", "SR", "FR", "SFR", "SFA", "SRA", "SFRA"])}
    net.outside.send(tcp(source, HOST, port, flags)
                     for source, flags in sources.items() for port in ports)
    assert {source for event, source in daemon.findings() if event == "block"} == set(sources)


def test_masscan_at_full_speed(net, daemon):
    # Not waited for: masscan may linger after its last probe.
    net.outside.spawn("masscan", "--interface", "eth0", "--router-mac", WAN_MAC, "--source-ip",
                      SCANNER, "--rate", 10_000_000, "--wait", 0, "-p1-65535", HOST,
                      stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    assert daemon.expect("scan", source=SCANNER)["tool"] == "masscan"
    daemon.expect("block", source=SCANNER)


def test_hping(net, daemon):
    net.outside.run("hping3", "-n", "-q", "-I", "eth0", "--spoof", SCANNER, "--syn", "--count", 20,
                    "--interval", "u1000", "--destport", f"++{CLOSED[0]}", HOST, check=False)
    assert daemon.expect("scan", source=SCANNER)["tool"] == "hping3"
    daemon.expect("block", source=SCANNER)


def test_mirai_is_named(net, daemon):
    target_as_number = 0xc000020a
    net.outside.send(syns(SCANNER, HOST, CLOSED, seq=target_as_number))
    assert daemon.expect("scan", source=SCANNER)["tool"].lower() == "mirai"


def test_extension_headers_hide_nothing(net, daemon):
    chains = {"2001:db8:11::1": [HOP_BY_HOP],
              "2001:db8:12::1": [DESTINATION_OPTIONS],
              "2001:db8:13::1": [FRAGMENT],
              "2001:db8:14::1": [HOP_BY_HOP, DESTINATION_OPTIONS, FRAGMENT, DESTINATION_OPTIONS]}
    for source, chain in chains.items():
        net.outside.send(syns(source, HOST6, CLOSED, extensions=chain))
    for source in chains:
        daemon.expect("block", source=source)


def test_low_ttl_is_no_disguise(net, daemon):
    net.outside.send(udp(SCANNER, HOST, port, ttl=1) for port in range(1, 31))
    daemon.expect("scan", source=SCANNER, kind="udp")


def test_decoys_protect_neither_the_scanner_nor_harm_the_host(net, daemon):
    decoy = "198.51.100.80"
    server = net.outside.listen(443)
    net.nmap(SCANNER, "-sS", "-D", f"{GATEWAY},ME,{decoy}")

    daemon.expect("block", source=SCANNER)
    daemon.expect("spared", source=GATEWAY)
    daemon.expect("block", source=decoy)
    assert daemon.blocks().keys() == {SCANNER, decoy}
    net.connect(HOST, server, decoy)


# Sweeps

def test_sweep_of_the_hosts_addresses(net, daemon):
    net.host.ip(*(f"address add {address}/24 dev wan" for address in ALIASES))
    net.nmap(SCANNER, "-sS", targets=ALIASES, ports=[23])

    daemon.expect("scan", source=SCANNER, kind="syn", sweep=True)
    daemon.expect("block", source=SCANNER)


def test_ping_sweep_of_the_hosts_addresses_is_only_reported(net, daemon):
    net.host.ip(*(f"address add {address}/24 dev wan" for address in ALIASES))
    if daemon.backend == "packet":
        daemon.settle()  # only the daemon's own list tells it that these are the host's
    net.nmap(SCANNER, "-sn", "-PE", targets=ALIASES)

    daemon.expect("scan", source=SCANNER, kind="ping")
    assert daemon.findings() == {("scan", SCANNER)}


# On a router

@pytest.mark.smoke
def test_scan_of_a_routed_host(net, daemon):
    service = net.inside.listen(22)
    routes = (SCANNER, INSIDE[0]), (SCANNER6, INSIDE6[0])
    for source, target in routes:
        net.nmap(source, "-sS", targets=[target])
    for source, target in routes:
        daemon.expect("block", source=source)
        assert net.is_shut_out(source, service, target)


def test_sweeps_of_a_routed_network(net, daemon):
    pinger, searcher = "198.51.100.7", "2001:db8:7::7"
    net.nmap(SCANNER, "-sS", targets=INSIDE, ports=[23])
    net.nmap(pinger, "-sn", "-PE", targets=INSIDE[:5] + VACANT)
    net.nmap(searcher, "-sS", targets=INSIDE6, ports=[22])

    daemon.expect("scan", source=SCANNER, kind="syn", sweep=True)
    daemon.expect("scan", source=pinger, kind="ping")
    daemon.expect("scan", source=searcher, kind="syn", sweep=True)
    daemon.expect("block", source=SCANNER)


def test_scan_through_one_to_one_nat(net, daemon):
    public = ALIASES[0]
    net.publish({public: INSIDE[0]})
    service = net.inside.listen(22)
    net.nmap(SCANNER, "-sS", targets=[public])

    daemon.expect("block", source=SCANNER)
    assert net.is_shut_out(SCANNER, service, public)


def test_sweep_through_one_to_one_nat(net, daemon):
    net.publish(dict(zip(ALIASES, INSIDE)))
    net.nmap(SCANNER, "-sS", targets=ALIASES, ports=[23])

    daemon.expect("scan", source=SCANNER, kind="syn", sweep=True)
    daemon.expect("block", source=SCANNER)


def test_sweep_of_hosts_with_a_route_each(net, scanward):
    net.host.ip("route delete 10.0.0.0/24", *(f"route add {host} dev lan" for host in INSIDE))
    daemon = scanward.start()
    net.nmap(SCANNER, "-sS", targets=INSIDE, ports=[23])
    daemon.expect("block", source=SCANNER)


def test_scan_that_leaves_by_the_default_route_is_only_reported(net, daemon):
    net.nmap(INSIDE[0], "-sS", targets=["198.51.100.20"])
    assert daemon.findings(INSIDE[1]) == {("scan", INSIDE[0])}


# Spread over many addresses

def test_ipv6_source_is_its_64(net, daemon):
    service = net.host.listen(22)
    net.outside.send(tcp(f"2001:db8:2::{port}", HOST6, port, syn_options=b"") for port in CLOSED)

    daemon.expect("scan", source="2001:db8:2::/64")
    daemon.expect("block", source="2001:db8:2::/64")
    assert net.is_shut_out("2001:db8:2::ffff", service)
    net.connect("2001:db8:2:1::1", service)


def test_ipv6_neighbour_is_only_its_address(net, daemon):
    service = net.host.listen(22)
    net.outside.ip("address add 2001:db8::67/64 nodad dev eth0")
    net.nmap(NEIGHBOUR6, "-sS")

    daemon.expect("block", source=NEIGHBOUR6)
    assert net.is_shut_out(NEIGHBOUR6, service)
    net.connect("2001:db8::67", service)


@pytest.mark.parametrize("source, target, network, ports_each", [
    ("203.0.113.1{:02}", HOST, "203.0.113.0/24", 2),
    ("203.0.113.1{:02}", HOST, "203.0.113.0/24", 3),
    ("2001:db8:48:{}::1", HOST6, "2001:db8:48::/48", 2),
])
def test_scan_spread_over_a_network_is_reported_once_and_not_blocked(
        net, daemon, source, target, network, ports_each):
    net.outside.send(tcp(source.format(n % 40), target, 601 + n) for n in range(40 * ports_each))

    assert daemon.findings() == {("scan", network)}
    assert len(daemon.events("scan")) == 1
