"""Verdicts on generated traffic, above all on what takes too long to play live."""

import heapq
import ipaddress
import random

import pytest

from tools.captures import paced, pcap
from tools.packets import ip, ping, syns, tcp, udp

SCANNER, SCANNER6, HOST, HOST6 = "203.0.113.22", "2001:db8:1::5", "192.0.2.10", "2001:db8::10"
PORTS = range(601, 621)
MINUTE_S, HOUR_S = 60, 3600


def answered(source, target, ports, flags):
    return [packet for port in ports for packet in
            (tcp(source, target, port), tcp(target, source, 40000, flags, sport=port))]


def spread(pattern, target):
    return [tcp(pattern.format(n % 40 + 10), target, 601 + n) for n in range(80)]


def served(port, client_port, request=bytes(48), answer=bytes(48)):
    """A server answers 20 clients. With no `request`, they have asked by broadcast."""
    return [packet for client in (f"192.0.2.{n}" for n in range(100, 120)) for packet in
            [udp(client, HOST, port, sport=client_port, data=request or b"")] * bool(request)
            + [udp(HOST, client, client_port, sport=port, data=answer)]]


def account_setup(open_port):
    return [packet for host in (11, 12, 13) for port in (143, 993, 110, 995, 587, 465, 25)
            for packet in answered(SCANNER, f"192.0.2.{host}", [port],
                                   "SA" if (host, port) == (13, open_port) else "RA")]


def server_list(live_hosts):
    """A game asks servers on three ports each. All four in one network are down."""
    hosts = [f"192.0.2.{n}" for n in range(1, 5)] + [f"198.18.{n}.1" for n in range(live_hosts)]
    return [packet for host in hosts for port in range(7001, 7004) for packet in
            [udp(SCANNER, host, port, data=bytes(36))]
            + [udp(host, SCANNER, 40000, sport=port, data=bytes(36))] * host.startswith("198.")]


# name: (packets, who is reported)
CASES = {
    "nine-syns": (syns(SCANNER, HOST, PORTS[:9]), None),
    "ten-syns": (syns(SCANNER, HOST, PORTS[:10]), SCANNER),
    "repeats": (syns(SCANNER, HOST, PORTS[:9]) * 50, None),
    "accepted": (answered(SCANNER, HOST, PORTS, "SA"), None),
    "refused": (answered(SCANNER, HOST, PORTS, "RA"), SCANNER),
    "two-xmas": ([tcp(SCANNER, HOST, port, "FPU") for port in PORTS[:2]], None),
    "three-xmas": ([tcp(SCANNER, HOST, port, "FPU") for port in PORTS[:3]], SCANNER),
    "udp-silent": ([udp(SCANNER, HOST, port) for port in PORTS], SCANNER),
    "udp-answered": ([packet for port in PORTS for packet in
                      (udp(SCANNER, HOST, port), udp(HOST, SCANNER, 40000, sport=port))], None),
    "udp-from-the-port-that-was-asked": (
        [udp(HOST, SCANNER, 53, data=bytes(30))]
        + [udp(SCANNER, HOST, port, sport=53, data=bytes(30)) for port in PORTS], SCANNER),
    "ntp-server": (served(123, 123), None),
    "nfs-server": (served(2049, 800), None),
    "dhcp-server": (served(67, 68, None), None),
    "dhcp6-server-whose-answer-looks-like-dns": (
        served(547, 546, None, bytes.fromhex("0712 8034 0001") + bytes(50)), None),
    "netbios-server": (served(137, 137, None, bytes.fromhex("1234 8500") + bytes(50)), None),
    "ntp-sweep": (served(123, 123, None), HOST),
    "netbios-sweep": (served(137, 137, None), HOST),
    "port-sweep": ([tcp(SCANNER, f"192.0.2.{n}", 23) for n in range(1, 41)], SCANNER),
    "ping-sweep": ([ping(SCANNER, f"192.0.2.{n}") for n in range(1, 41)], SCANNER),
    "dead-peers": ([tcp(HOST, f"198.18.{n}.1", 6881 + n) for n in range(200)], None),
    "rtcp-goodbyes": ([udp(SCANNER, HOST, 10001 + 2 * n, data=bytes.fromhex("81cb0001 12345678"))
                       for n in range(12)], None),
    "trace-from-port-53": ([udp(SCANNER, HOST, 53 + n, ttl=1 + n // 3,
                                data=bytes(range(0x40, 0x60))) for n in range(90)], None),
    "esp-to-ten-hosts": ([ip(SCANNER, f"192.0.2.{n}", 50, bytes(64)) for n in range(10)], None),
    "account-setup": (account_setup(993), SCANNER),
    "server-list-mostly-alive": (server_list(10), None),
    "server-list-all-dead": (server_list(0), SCANNER),
    "scanner-in-a-shared-64": ([ping("2001:db8:1::b", HOST6)] + syns(SCANNER6, HOST6, PORTS),
                               SCANNER6),
    "one-ipv6-address": (syns(SCANNER6, HOST6, PORTS), SCANNER6),
    "spread-over-a-64": ([tcp(f"2001:db8:2::{port}", HOST6, port) for port in PORTS],
                         "2001:db8:2::/64"),
    "nat64-clients": ([tcp(f"64:ff9b::c633:64{n:02x}", HOST6, 601 + n) for n in range(15)], None),
    "spread-over-a-24": (spread("203.0.113.{}", HOST), "203.0.113.0/24"),
    "spread-over-a-48": (spread("2001:db8:48:{}::1", HOST6), "2001:db8:48::/48"),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(replay, name):
    packets, scanner = CASES[name]
    scans = replay(pcap(paced(packets))).events("scan")
    assert [scan["source"] for scan in scans] == [scanner] * bool(scanner)


@pytest.mark.parametrize("gap_s", [15, 5 * MINUTE_S])
def test_twelve_slow_probes_are_a_scan(replay, gap_s):
    assert replay(pcap(paced(syns(SCANNER, HOST, PORTS[:12]), gap_s))).scanners == {SCANNER}


@pytest.fixture(scope="module")
def one_off_probes():
    draw = random.Random(1)
    return [tcp(str(ipaddress.IPv4Address(0xf0000000 + number)), HOST, draw.randrange(1, 1024))
            for number in draw.sample(range(1 << 27), 100_000)]


@pytest.mark.parametrize("gap_s", [5 * MINUTE_S, HOUR_S])
def test_slow_scan_is_found_among_100000_one_off_sources(replay, one_off_probes, gap_s):
    ports = range(601, 625)
    trace = heapq.merge(paced(syns(SCANNER, HOST, ports), gap_s),
                        paced(syns(SCANNER6, HOST6, ports), gap_s),
                        paced(one_off_probes, gap_s * len(ports) / len(one_off_probes)))
    assert replay(pcap(trace)).scanners == {SCANNER, SCANNER6}


def test_a_mistake_a_week_never_adds_up(replay):
    assert not replay(pcap(paced(syns(SCANNER, HOST, PORTS), 7 * 24 * HOUR_S))).scanners


def test_slow_spread_scan(replay):
    trace = paced(spread("203.0.113.{}", HOST), MINUTE_S)
    assert replay(pcap(trace)).scanners == {"203.0.113.0/24"}


def test_scan_is_reported_once_and_summed_up(replay):
    result = replay(pcap(paced(syns(SCANNER, HOST, range(1, 1001)))))

    (scan,), (end,) = result.events("scan"), result.events("scan_end")
    assert (scan["kind"], end["source"], end["probes"]) == ("syn", SCANNER, 1000)


def test_home_joins_networks(replay):
    capture = pcap(paced(tcp(SCANNER, f"10.0.{n}.1", 23) for n in range(40)))

    assert not replay(capture).scanners
    assert replay(capture, "--home", "10.0.0.0/16").scanners == {SCANNER}


def test_scan_outside_home_is_reported_too(replay):
    capture = pcap(paced(syns(SCANNER, HOST, PORTS)))

    assert replay(capture, "--home", "10.0.0.0/16").scanners == {SCANNER}


def test_hosts_with_a_route_each_are_one_network(replay):
    hosts = [f"10.0.0.{n}" for n in range(1, 41)]
    homes = [word for host in hosts for word in ("--home", host)]
    assert replay(pcap(paced(tcp(SCANNER, host, 23) for host in hosts)), *homes).scanners


@pytest.mark.parametrize("back_s", [2 * HOUR_S, 1000 * HOUR_S])
def test_packet_from_a_slow_clock_makes_no_time_pass(replay, back_s):
    trace = list(paced(answered(SCANNER, HOST, PORTS[:10], "RA")))
    trace.insert(10, (-back_s, ping(HOST, "198.51.100.1")))
    assert replay(pcap(trace)).scanners == {SCANNER}


def test_monitor_is_quiet_on_a_file_of_two_clocks(replay):
    asking = syns(SCANNER, HOST, PORTS)
    trace = paced(asking + [tcp(HOST, SCANNER, 40000, "SA", sport=port) for port in PORTS])
    assert not replay(pcap([frame for seconds, packet in trace for frame in (
        (seconds, packet), (seconds - MINUTE_S, ping(HOST, "198.51.100.1")))])).scanners


@pytest.mark.parametrize("setting, probes, is_scan", [
    ("detect.threshold=5", 5, True),
    ("detect.threshold=30", 20, False),
    ("detect.ignore_ports=601-615", 20, False),
])
def test_settings_apply(replay, setting, probes, is_scan):
    result = replay(pcap(paced(syns(SCANNER, HOST, PORTS[:probes]))), "--set", setting)
    assert bool(result.scanners) == is_scan
