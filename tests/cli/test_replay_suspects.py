"""Suspects, worms and what a scanner reached, in generated traffic."""

import ipaddress

import pytest

from tools.captures import paced, pcap
from tools.packets import MSS_ONLY, connects, packed, ping, tcp, udp

SCANNER, SCANNER6, HOST, HOST6 = "203.0.113.22", "2001:db8:1::5", "192.0.2.10", "2001:db8::10"
INFECTED, HOME = "10.0.0.10", ("--home", "10.0.0.0/24")
HOST_NUMBER = int.from_bytes(packed(HOST), "big")
HOUR_S = 3600


def accepted(source, target, port, **options):
    return [tcp(source, target, port, **options), tcp(target, source, 40000, "SA", sport=port)]


def with_df(packet):
    return packet[:6] + b"\x40" + packet[7:]


def openbsd_options(window_scale):
    return bytes.fromhex(f"020405b4 01010402 010303{window_scale:02x} 0101080a") + bytes(8)


def suspects(result):
    return [(event["source"], event["reason"], event.get("tool"))
            for event in result.events("suspect")]


CASES = {
    "trap": ([tcp(SCANNER, HOST, 23)] * 3, "trap", None),
    "open-trap": (accepted(SCANNER, HOST, 3306), None, None),
    "udp-to-a-trap": ([udp(SCANNER, HOST, 23)], None, None),
    "mistyped-ssh": ([tcp(SCANNER, HOST, 22)] * 5, None, None),
    "no-options": ([tcp(SCANNER, HOST, 22, syn_options=b"")], "stateless", None),
    "no-options-to-an-open-port": (accepted(SCANNER, HOST, 22, syn_options=b""), None, None),
    "mss-alone": ([tcp(SCANNER, HOST, 22, syn_options=MSS_ONLY)], None, None),
    "nmap": ([tcp(SCANNER, HOST, 22, syn_options=MSS_ONLY, window=1024)], "stateless", "nmap"),
    "zmap": ([tcp(SCANNER, HOST, 22, ident=54321)], "stateless", "zmap"),
    "masscan": ([tcp(SCANNER, HOST, 22, ident=(HOST_NUMBER ^ 22 ^ 1000) & 0xffff)],
                "stateless", "masscan"),
    "mirai": ([tcp(SCANNER, HOST, 23, seq=HOST_NUMBER)], "trap", "mirai"),
    "zmap-4": ([tcp(SCANNER, HOST, 22, window=65535)], "stateless", "zmap"),
    "windows": ([with_df(tcp(SCANNER, HOST, 22, window=65535))], None, None),
    "naabu": ([tcp(SCANNER, HOST, 22, syn_options=MSS_ONLY, window=1024, ttl=240)],
              "stateless", "naabu"),
    "hping3": ([tcp(SCANNER, HOST, 22, syn_options=b"", window=512)], "stateless", "hping3"),
    "unicornscan": ([tcp(SCANNER, HOST, 22, syn_options=openbsd_options(0), window=16384)],
                    "stateless", "unicornscan"),
    "openbsd": ([tcp(SCANNER, HOST, 22, syn_options=openbsd_options(6), window=16384)], None, None),
    "smb": ([tcp(SCANNER, HOST, 445)], "trap", None),
    "smb-from-a-neighbour": (connects("192.0.2.66", HOST, [139, 445]), None, None),
    "loopback": ([tcp("127.0.0.1", "127.0.0.1", 3306)], None, None),
    "a-trace-to-a-trap": ([tcp(SCANNER, HOST, 23, ttl=ttl) for ttl in range(1, 31)], None, None),
    "two-ports": (connects(SCANNER, HOST, [21, 22]), None, None),
    "three-ports": (connects(SCANNER, HOST, [21, 22, 8080]), "ports", None),
    "a-mail-client": (connects(SCANNER, HOST, [143, 993, 587, 465, 443]), None, None),
    "three-ports-and-one-that-answers": (
        accepted(SCANNER, HOST, 22) + connects(SCANNER, HOST, [21, 23000, 8080]), None, None),
    "client-ports": (connects(SCANNER, HOST, [40001, 45000, 50000]), None, None),
}


@pytest.mark.parametrize("name", CASES)
def test_suspect(replay, name):
    packets, reason, tool = CASES[name]
    result = replay(pcap(paced(packets)))
    assert suspects(result) == [(SCANNER, reason, tool)] * bool(reason)
    assert result.summary["suspects"] == bool(reason) and not result.scanners


def test_traps_can_be_chosen(replay):
    trace = pcap(paced([tcp(SCANNER, HOST, 23), tcp(SCANNER6, HOST6, 601)]))
    assert suspects(replay(trace, "--set", "detect.traps=601")) == [(SCANNER6, "trap", None)]
    assert not suspects(replay(trace, "--set", "detect.traps="))
    assert not suspects(replay(trace, "--set", "detect.ignore_ports=23"))


def test_three_ports_must_come_within_a_day(replay):
    packets = connects(SCANNER, HOST, [21, 22, 8080])
    assert suspects(replay(pcap(paced(packets, 11 * HOUR_S))))
    assert not suspects(replay(pcap(paced(packets, 13 * HOUR_S))))


def test_a_network_that_has_scanned(replay):
    spread = [tcp(f"203.0.113.{n}", HOST, 600 + n) for n in range(1, 13)]
    assert suspects(replay(pcap(paced(spread + [tcp("203.0.114.1", HOST, 601)], 60)))) == [
        ("203.0.113.11", "network", None), ("203.0.113.12", "network", None)]


def test_one_scanner_does_not_make_suspects_of_its_neighbours(replay):
    packets = connects(SCANNER, HOST, range(601, 700)) + [tcp("203.0.113.1", HOST, 22)]
    assert {source for source, *_ in suspects(replay(pcap(paced(packets))))} == {SCANNER}


def test_a_days_suspects_are_all_named_and_evict_no_slow_scan(replay):
    crowd = [tcp(str(ipaddress.IPv4Address(0xf0000001 + 256 * n)), HOST, 23)
             for n in range(50_000)]
    for number in range(20):
        crowd.insert(2500 * number, tcp(SCANNER, HOST, 601 + number))
    result = replay(pcap(paced(crowd, 1.7)))
    assert result.scanners == {SCANNER}
    assert len({source for source, *_ in suspects(result)} - {SCANNER}) == 50_000


def networks(count):
    return [f"198.{18 + n // 256}.{n % 256}.{1 + n % 200}" for n in range(count)]


WORMS = {
    "telnet": ([tcp(INFECTED, host, 23) for host in networks(512)], True),
    "100-networks": ([tcp(INFECTED, host, 445) for host in networks(100)], True),
    "99-networks": ([tcp(INFECTED, host, 445) for host in networks(99)] * 3, False),
    "two-ports": ([tcp(INFECTED, host, 22 + n % 2) for n, host in enumerate(networks(150))], False),
    "mesh-vpn": ([udp(INFECTED, host, 51820, data=bytes(148)) for host in networks(200)], False),
    "dead-peers": ([tcp(INFECTED, host, 6881) for host in networks(300)], False),
    "mail-server": ([packet for n, host in enumerate(networks(500)) for packet in
                     accepted(INFECTED, host, 25)[:1 + n % 2]], False),
}


@pytest.mark.parametrize("home", [HOME, ()], ids=["home", "no-home"])
@pytest.mark.parametrize("name", WORMS)
def test_worm(replay, name, home):
    packets, is_worm = WORMS[name]
    result = replay(pcap(paced(packets, 0.1)), *home)
    assert [(scan["source"], scan["probes"], scan["sweep"]) for scan in result.events("scan")] == \
        [(INFECTED, 100, True)] * is_worm
    assert [end["probes"] for end in result.events("scan_end")] == [len(packets)] * is_worm


@pytest.mark.parametrize("first", [lambda host: ping(INFECTED, host),
                                   lambda host: tcp(INFECTED, host, 37215)], ids=["ping", "syn"])
def test_a_worm_that_first_sends_something_else(replay, first):
    packets = [packet for host in networks(150)
               for packet in (first(host), tcp(INFECTED, host, 23))]
    assert replay(pcap(paced(packets, 0.1)), *HOME).scanners == {INFECTED}


@pytest.mark.parametrize("senders, named", [("aab", []), ("baaa", ["2001:db8:7::a"]),
                                            ("abc", ["2001:db8:7::/64"])])
def test_ports_are_from_one_address_or_each_from_another(replay, senders, named):
    packets = [tcp(f"2001:db8:7::{sender}", "2001:db8::10", 601 + n)
               for n, sender in enumerate(senders)]
    assert [source for source, *_ in suspects(replay(pcap(paced(packets))))] == named


def test_a_question_to_a_scanner_hides_none_of_its_probes(replay):
    packets = [udp(HOST, SCANNER, 53, sport=45000, data=bytes(20))]
    packets += [udp(SCANNER, HOST, port, sport=53) for port in range(2000, 2010)]
    assert replay(pcap(paced(packets))).scanners == {SCANNER}


def test_what_a_scanner_reached(replay):
    trace = (paced(accepted(SCANNER, HOST, 25))
             + [(seconds + 600, packet) for seconds, packet in paced(
                 accepted(SCANNER, HOST, 22) + accepted("203.0.113.23", HOST, 21)
                 + connects(SCANNER, HOST, range(601, 621), sport=40001)
                 + accepted(SCANNER, "192.0.2.11", 443), 1)])
    [end] = replay(pcap(trace)).events("scan_end")
    assert end["reached"] == [f"{HOST}:22/tcp", "192.0.2.11:443/tcp"]
