"""Honest traffic that looks like a scan blocks nobody, and gives a scanner no cover."""

import random
import socket
import struct

import pytest

from net.marks import once
from net.network import (CLOSED, HOST, HOST6, INSIDE, INSIDE6, NEIGHBOUR, SCANNER, SCANNER6, SILENT,
                         host_for)
from tools.packets import connects, ping, syns, tcp, udp
from tools.program import wait_for

pytestmark = once

CLIENT = "203.0.113.9"
RTP = bytes.fromhex("8000 0001 000000a0 12345678") + bytes(160)
RTCP_GOODBYE = bytes.fromhex("80c9 0001 12345678 81cb 0001 12345678")
MAIL_PORTS = 143, 993, 110, 995, 587, 465, 25


def blocked(daemon, target=HOST):
    return {source for event, source in daemon.findings(target) if event == "block"}


def translate(net, daemon, rule):
    """Replaces the site's DNAT rule."""
    net.host.nft(f"""add table inet nat; delete table inet nat
        table inet nat {{ chain prerouting {{
            type nat hook prerouting priority dstnat; {rule}
        }}; }}""")
    # The daemon attends to changes of the rules before it answers.
    daemon.status()


# Late packets, and peers that cross a NAT

def test_goodbyes_after_short_calls(net, daemon):
    for n in range(12):
        with net.host.bind_udp(10000 + 2 * n, HOST) as ours, \
                net.outside.bind_udp(49152 + 2 * n, CLIENT) as theirs:
            ours.sendto(RTP, theirs.getsockname())
            theirs.sendto(RTP, ours.getsockname())
            assert ours.recv(200) == RTP
        net.outside.send([udp(CLIENT, HOST, 10001 + 2 * n, sport=49153 + 2 * n, data=RTCP_GOODBYE)])
    assert not daemon.suspicions()


def test_late_segments_to_data_ports_that_have_closed(net, daemon):
    late = []
    for port in range(8000, 8020):
        with net.host.listen(port) as data:
            net.connect(CLIENT, data).close()
        late.append(tcp(CLIENT, HOST, port, "FA"))
    net.host.forget_flows()
    net.outside.send(late)
    assert not daemon.suspicions()


def test_hole_punching_with_opaque_datagrams(net, daemon):
    draw = random.Random(1)
    net.outside.send(udp(CLIENT, HOST, port, sport=41612, data=draw.randbytes(28))
                     for port in draw.sample(range(1024, 65536), 40))
    assert not blocked(daemon)
    assert len(daemon.events("scan")) <= 1


def test_udp_sweep_with_a_payload_is_only_reported(net, daemon):
    net.outside.send(udp(SCANNER, host, 5070, data=b"OPTIONS sip:100@example.org SIP/2.0\r\n")
                     for host in INSIDE)
    assert daemon.findings(INSIDE[0]) == {("scan", SCANNER)}


# Path tracing

def test_path_tracing(net, daemon):
    """The site's firewall drops the probes, so each tracer goes on to its last hop."""
    tracers = []
    for n, options in enumerate([(), ("-p", 53), ("-p", 5070, "-q", 1), ("-p", 2000, "-q", 4),
                                 ("-T", "-p", 23), ("-U",), ("-I",)]):
        for source, target in (f"198.18.{n}.1", HOST), (f"2001:db8:8{n}::1", INSIDE6[0]):
            if ":" not in source:
                net.outside.ip(f"address add {source} dev lo")
            tracers.append(net.outside.spawn("traceroute", "-n", "-s", source, "-m", 25, "-w", 0.05,
                                             *options, target))
    assert [tracer.wait() for tracer in tracers] == [0] * len(tracers)

    # As BSD's traceroute sends SYNs, and as mtr sends UDP for some minutes.
    net.outside.send(tcp(CLIENT, HOST, 33435 + n, ttl=1 + n // 3) for n in range(60))
    net.outside.send(udp(CLIENT, HOST, 34000 + n, data=bytes(36), ttl=1 + n % 12)
                     for n in range(200))
    assert not daemon.suspicions(INSIDE[0])


# Clients that reach something

@pytest.mark.firewalls("drop", "none")
@pytest.mark.parametrize("site", ["this-host", "routed"])
def test_mail_account_setup(net, scanward, site):
    hosts, node = INSIDE[:3], net.inside
    if site == "this-host":
        hosts, node = ["192.0.2.11", "192.0.2.12", "192.0.2.13"], net.host
        node.ip(*(f"address add {host}/24 dev wan" for host in hosts))
    if net.firewall == "drop":
        net.host.nft("add element inet site services { 587, 993 }")
    for port in 587, 993:
        node.listen(port, hosts[-1])
    daemon = scanward.start()

    for host in hosts:
        for port in MAIL_PORTS:
            net.dial(CLIENT, host, port)
    assert not blocked(daemon, INSIDE[0]) and not daemon.events("suspect")


def test_each_open_port_cancels_one_failure_however_often_it_is_fetched(net, daemon):
    for port in range(8000, 8003):
        service = net.host.listen(port)
        for _ in range(5):
            net.connect(CLIENT, service).close()
    net.outside.send(connects(CLIENT, HOST, range(601, 613)))
    assert not daemon.findings()
    net.outside.send(connects(CLIENT, HOST, range(613, 633)))
    assert daemon.findings() == {("scan", CLIENT)}
    net.outside.send(connects(CLIENT, HOST, [633]))
    daemon.expect("block", source=CLIENT)


@pytest.mark.long
def test_monitors_whose_first_hosts_are_down(net, daemon):
    service = net.inside.listen(22)
    for monitor, down in (NEIGHBOUR, 35), (CLIENT, 15):
        for n in range(down):
            net.dial(monitor, f"10.0.0.{100 + n}", 22).close()
    assert daemon.findings(INSIDE[0]) == {("scan", NEIGHBOUR), ("scan", CLIENT)}
    for monitor in NEIGHBOUR, CLIENT:
        net.connect(monitor, service, INSIDE[0])


@pytest.mark.backends("nflog", "xdp", "nfqueue")
@pytest.mark.firewalls("none")
def test_client_of_routed_hosts_whose_replies_take_another_way(net, daemon):
    net.inside.ip(f"link add back type veth peer back netns {net.outside.pid}", "link set back up",
                  "address add 10.9.0.1/30 dev back")
    net.outside.ip("link set back up", "address add 10.9.0.2/30 dev back")
    net.inside.ip(f"route add {CLIENT} via 10.9.0.2")
    service = net.inside.listen(22)
    for target in INSIDE:
        net.connect(CLIENT, service, target).close()
    assert not daemon.suspicions(INSIDE[0])


@pytest.mark.firewalls("none")
def test_client_of_ports_that_ipvs_serves(net, scanward):
    if net.host.run("ipvsadm", "-L", check=False).returncode:
        pytest.skip("this kernel has no IPVS")
    service, ports = net.inside.listen(80), range(8000, 8040)
    net.host.run("ipvsadm", "--restore", input="".join(
        f"-A -t {HOST}:{port} -s rr\n-a -t {HOST}:{port} -r {INSIDE[0]}:80 -m\n" for port in ports))
    daemon = scanward.start()
    for port in ports:
        net.connect(CLIENT, service, port=port).close()
    assert not blocked(daemon)


@pytest.mark.backends("nflog", "nfqueue")
def test_client_that_goes_on_at_ports_without_a_socket(net, daemon):
    """What scanward sees of ports that tc or a BPF program serves."""
    for port in range(8000, 8040):
        net.outside.send([tcp(CLIENT, HOST, port), tcp(CLIENT, HOST, port, "A", seq=1001),
                          tcp(CLIENT, HOST, port, "PA", seq=1001, data=b"?")])
    assert not daemon.findings()


def test_syn_that_meets_a_time_wait_socket(net, scanward):
    services = [net.host.listen(port) for port in range(8000, 8010)]

    def visit(service):
        with net.outside.bind(CLIENT, 41000) as client:
            client.connect((HOST, service.getsockname()[1]))
            service.accept()[0].close()
            assert client.recv(1) == b""

    def time_waits():
        return net.host.run("ss", "-Htn", "state", "time-wait").stdout.count(CLIENT)

    # Before the start, so that the daemon does not know these ports to have answered.
    for service in services:
        visit(service)
    wait_for(lambda: time_waits() == len(services), "the sockets in TIME-WAIT")
    daemon = scanward.start()
    for service in services:
        visit(service)

    net.outside.send(connects(CLIENT, HOST, CLOSED[:1]))
    wait_for(lambda: daemon.counter("probes"), "the marker to be counted")
    assert daemon.counter("probes") == 1
    assert not daemon.suspicions()


# Targets that used to answer

def test_monitor_of_this_hosts_services_and_their_outage(net, daemon):
    ports = range(50000, 50030)
    for port in ports:
        with net.host.listen(port) as service:
            net.connect(CLIENT, service).close()
    for port in ports:
        net.dial(CLIENT, HOST, port)
    assert not daemon.suspicions()


@pytest.mark.parametrize("afterwards", ["no-rule", "refusing-container", "silent-container"])
def test_balancer_checks_published_ports_that_went_away(net, daemon, afterwards):
    published = {50000 + n: 40000 + n for n in range(12)}
    mapping = ", ".join(f"{outer} : {{0}} . {inner}" for outer, inner in published.items())

    def rule(container):
        return f"dnat ip to tcp dport map {{ {mapping.format(container)} }}"

    net.add_silent_host()
    translate(net, daemon, rule(INSIDE[0]))
    for outer, inner in published.items():
        with net.inside.listen(inner) as service:
            net.connect(CLIENT, service, port=outer).close()

    translate(net, daemon, {"no-rule": "", "refusing-container": rule(INSIDE[1]),
                            "silent-container": rule(SILENT)}[afterwards])
    for port in published:
        net.dial(CLIENT, HOST, port)
    assert not daemon.suspicions(INSIDE[0])


def nflog_has_conntrack(node):
    """Asks for it on a spare group."""
    config, request_with_ack, bind, with_conntrack = 0x401, 5, 1, 4
    body = struct.pack("!BBH", 0, 0, 9) + struct.pack("HHB3x", 5, 1, bind)
    body += struct.pack("HH", 6, 6) + struct.pack("!H2x", with_conntrack)
    with node.open_socket(socket.AF_NETLINK, socket.SOCK_RAW, 12) as sock:
        sock.send(struct.pack("IHHII", 16 + len(body), config, request_with_ack, 1, 0) + body)
        return struct.unpack_from("i", sock.recv(256), 16) == (0,)


@pytest.mark.parametrize("scanner, family, inside", [
    (SCANNER, "ip", INSIDE[0]), (SCANNER6, "ip6", INSIDE6[0]), (SCANNER, "ip", SILENT),
], ids=["refusing", "refusing-ipv6", "silent"])
def test_report_names_a_dnat_target_as_it_was_asked_for(net, daemon, scanner, family, inside):
    if inside == SILENT and daemon.backend != "packet" and not nflog_has_conntrack(net.host):
        pytest.skip("this kernel lacks CONFIG_NETFILTER_NETLINK_GLUE_CT")
    net.add_silent_host()
    mapping = ", ".join(f"{port} : {inside} . {port + 1000}" for port in CLOSED)
    translate(net, daemon, f"dnat {family} to tcp dport map {{ {mapping} }}")
    net.outside.send(syns(scanner, host_for(scanner), CLOSED))

    public = f"[{HOST6}]" if family == "ip6" else HOST
    targets = daemon.expect("scan", source=scanner)["targets"]
    assert targets and set(targets) <= {f"{public}:{port}/tcp" for port in CLOSED}
    daemon.expect("block", source=scanner)


# Neighbours

def test_only_the_scanner_in_a_shared_64_is_blocked(net, daemon):
    neighbour, scanner = "2001:db8:f000:7::b", "2001:db8:f000:7::bad"
    service = net.host.listen(22)
    net.outside.send([ping(neighbour, HOST6), tcp(neighbour, HOST6, 25)])
    net.outside.send(syns(scanner, HOST6, range(601, 631)))

    assert daemon.findings() == {("scan", scanner), ("block", scanner)}
    net.connect(neighbour, service)


def test_desktop_looks_for_peers_on_the_local_network(net, daemon):
    for source in NEIGHBOUR, SCANNER:
        net.outside.send(tcp(source, f"10.0.0.{100 + n}", 7680) for n in range(30))
    assert blocked(daemon, INSIDE[0]) == {SCANNER}
