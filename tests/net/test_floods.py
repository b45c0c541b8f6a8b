"""Under a flood the daemon keeps seeing, stays small, and blames nobody for it."""

import statistics
import time

import pytest

from net.daemon import ANSWER_WAIT_S, FINDINGS
from net.flooding import EVERYWHERE, EVERYWHERE6, MAX_WAITS, SMALL_BUDGET, WIDE, scan_until_reported
from net.history import database, recorded
from net.marks import heavy, long, once
from net.network import (BYSTANDER, CLOSED, HOST, HOST6, INSIDE, SCAN_RATE, SCANNER, SCANNER6,
                         SILENT, host_for, scan_start)
from tools.packets import syns, tcp
from tools.program import PATIENCE_S, SLOW, wait_for

pytestmark = pytest.mark.flood

MAX_RESIDENT_KIB = 64 << 10
FULL_RESIDENT_KIB = 76 << 10  # with the engine's tables and the blocks all full
PACKET_EXTRA_KIB = 14 << 10  # that back end's rings, waits and budgets
MAX_BLOCKS = 65536
LOG_BURST, LOG_RATE = 200, 2
SYN_LIMIT, SYN_FLOOD = f"synguard.rate={int(1000 / SLOW)}", ("--rate", int(5000 / SLOW))


def assert_log_is_capped(daemon, started):
    daemon.syslog.expect(": suppressed count=")
    names = [line.split("]: ", 1)[1].split()[0] for line in daemon.syslog.lines]
    findings, others = (sum(map(names.count, kind)) for kind in (FINDINGS, ("scan_end", "unblock")))
    assert max(findings, others) <= LOG_BURST + LOG_RATE * (time.monotonic() - started + 1)


def flood_with_scans(scanward, forged, scanner, budget, scans, probes):
    """At 32 times the budget. Sent apart, a scan would find the tokens that a flood's pauses leave.

    Returns the reports of the scans' ends. The last scan has just so many probes.
    """
    net, stride = scanward.net, 32 * budget // SCAN_RATE
    daemon = scanward.start(f"capture.total_rate={budget}", "capture.workers=1",
                            "block.mode=observe")
    net.outside.pin()
    net.flood(stride * (scan_start(scans - 1) + probes), "--source", forged, "--port", 9,
              "--rate", stride * SCAN_RATE, "--scans", scans, "--scanner", scanner,
              target=host_for(scanner))
    daemon.expect("scan", source=scanner)
    if daemon.backend == "packet":
        time.sleep(ANSWER_WAIT_S)
    assert daemon.counter("rate_limited") or forged.endswith("/64")
    daemon.stop()
    return daemon.events("scan_end")


@pytest.mark.parametrize("forged, scanner", [(EVERYWHERE, SCANNER), (EVERYWHERE6, SCANNER6),
                                             ("2001:db8:f::/64", SCANNER6)])
def test_scan_is_reported_in_a_forged_flood(scanward, forged, scanner):
    ends = flood_with_scans(scanward, forged, scanner, SMALL_BUDGET, scans=1, probes=100)
    assert [end["source"] for end in ends] == [scanner]


@heavy
@pytest.mark.parametrize("forged, scanner", [(EVERYWHERE, "198.18.66.66"), (EVERYWHERE6, SCANNER6)])
@long
def test_most_probes_of_a_scan_reach_the_engine_in_a_forged_flood(scanward, forged, scanner):
    ends = flood_with_scans(scanward, forged, scanner, 3 * SMALL_BUDGET, scans=3, probes=1000)
    seen = sorted(end["probes"] for end in ends)
    print("probes seen:", seen)
    assert len(seen) == 3 and statistics.median(seen) >= 0.9 * 1005


@pytest.mark.parametrize("filler", ["--kind syn --port 9", "--kind rst", "--kind udp"])
@heavy
def test_scanner_cannot_hide_behind_its_own_filler(net, daemon, filler):
    net.outside.pin()
    with net.flooding("--source", SCANNER, "--rate", 100_000, *filler.split()):
        scan_until_reported(net, daemon, SCANNER, HOST, rate=50)


@once
@heavy
def test_flood_evicts_neither_history_nor_blocks(net, daemon):
    slow = "198.51.100.22"
    net.outside.send(syns(slow, HOST, CLOSED[:6]))
    daemon.provoke(SCANNER)
    net.flood(100_000, "--source", EVERYWHERE, "--rate", 50_000)
    daemon.expect("recovered", counter="rate_limited")

    net.outside.send(syns(slow, HOST, CLOSED[6:]), rate=100)
    daemon.expect("block", source=slow)
    assert daemon.blocks().keys() == {SCANNER, slow}


@once
@pytest.mark.parametrize("options", ["--port 23", "--port 23 --pool 200", "--port 23 --pool 10000",
                                     "--port 1-1000"])
@heavy
def test_flood_to_one_port_or_from_everywhere_accuses_nobody(net, daemon, options):
    net.flood(40_000, "--source", EVERYWHERE, "--rate", 40_000, *options.split())
    assert not daemon.findings()


@once
@pytest.mark.parametrize("pool", [200, 10_000])
@heavy
def test_flood_that_fills_the_reserved_lane_is_reported_and_leaves_some_sight(net, scanward, pool):
    daemon = scanward.start("block.mode=observe")
    net.outside.pin()
    with net.flooding("--source", EVERYWHERE, "--pool", pool, "--rate", 40_000):
        assert daemon.expect("degraded", counter="rate_limited")["count"] > 0
        net.outside.send((tcp(SCANNER, HOST, port) for port in range(1001, 2001)), rate=250)
    wait_for(lambda: "was reported" in daemon.command("why", SCANNER).stdout, "the verdict")


@once
@heavy
def test_scanner_is_caught_when_forged_sources_fill_the_meters(net, daemon):
    scanner = "2001:db8:ffff::54"
    net.flood(400_000, "--source", EVERYWHERE6, "--burst", 2, target=HOST6)
    scan_until_reported(net, daemon, scanner, HOST6, rate=50)

    daemon.expect("degraded")
    assert daemon.resident_kib() < MAX_RESIDENT_KIB
    net.connect("2001:db8:fffe::1", net.host.listen(22))


# Staying small

@once
@heavy
def test_long_flood_leaves_memory_flat_and_the_log_short(net, daemon, pytestconfig):
    count = pytestconfig.getoption("flood_packets")
    # Here every probe awaits an answer, in a ring whose pages come into use during its first turn.
    while daemon.backend == "packet" and daemon.counter("probes") < 1.25 * MAX_WAITS:
        net.flood(40_000, "--source", EVERYWHERE, "--rate", 10_000,
                  "--seed", daemon.counter("probes"))
    net.flood(count // 2, "--source", EVERYWHERE, "--seed", 1)
    halfway_kib = daemon.resident_kib()
    net.flood(count // 2, "--source", EVERYWHERE, "--seed", 2)

    # A source that chance draws twice takes a record of the fixed tables, and so does its network.
    twice = daemon.counter("probes") ** 2 / 2 / 2 ** 27
    print(f"{halfway_kib} KiB halfway, then {daemon.resident_kib()}; {twice:.0f} came twice")
    assert daemon.resident_kib() < min(halfway_kib + 1024 + 2 * twice, MAX_RESIDENT_KIB)
    assert len(daemon.syslog.lines) < 50
    assert not daemon.events("scan", "block")


@once
@heavy
def test_scan_of_every_port_takes_a_few_lines(net, scanward):
    daemon = scanward.start("block.mode=observe")
    net.outside.send(tcp(SCANNER, HOST, port) for port in range(1, 65536))
    daemon.expect("scan", source=SCANNER)
    daemon.stop()

    names = [event["event"] for event in daemon.events(source=SCANNER)]
    names.remove("suspect")  # before or after the scan
    assert names == ["scan", "would_block", "scan_end"]
    assert len(daemon.syslog.lines) < 10


@once
@heavy
def test_thousands_of_scanners_are_blocked_but_not_all_logged(net, scanward):
    started = time.monotonic()
    daemon = scanward.start(WIDE)
    net.flood(5000 * 16, "--source", EVERYWHERE, "--burst", 16, "--port", "1-1000",
              "--rate", 20_000)

    wait_for(lambda: daemon.status()["blocks"] > 10 * LOG_BURST, "blocks beyond the log's burst")
    assert_log_is_capped(daemon, started)


@once
@heavy
@long
def test_scans_forged_from_100000_addresses_stay_within_the_limits(net, scanward):
    started = time.monotonic()
    service = net.host.listen(22)
    daemon = scanward.start(WIDE)
    recorded(daemon, "ready")
    # The history is held up, so that its events wait while the blocks are made.
    with database(net) as execute:
        execute("BEGIN IMMEDIATE")
        # A busy machine loses part of each round.
        for seed in range(1, 21):
            net.flood(20_000 * 13, "--source", EVERYWHERE, "--burst", 13, "--port", "1-1000",
                      "--seed", seed)
            if seed >= 5 and daemon.counter("blocks_refused"):
                break

    assert len(daemon.blocks()) == MAX_BLOCKS
    daemon.expect("degraded", counter="blocks_refused")
    most_kib = FULL_RESIDENT_KIB + (daemon.backend == "packet") * PACKET_EXTRA_KIB
    wait_for(lambda: daemon.resident_kib() < most_kib, "the waiting events to be written",
             4 * PATIENCE_S)
    assert_log_is_capped(daemon, started)
    net.connect(BYSTANDER, service)


@long
def test_syn_flood_is_reported_and_nobody_is_blocked(net, daemon):
    web = net.host.listen(443)
    net.outside.prioritise()
    with net.flooding("--source", EVERYWHERE, "--port", 443, "--rate", 10_000):
        assert daemon.expect("synflood", port=443)["rate"] >= 1000
        net.connect(BYSTANDER, web)

    daemon.expect("synflood_end", port=443)
    assert not daemon.findings()


@once
def test_syn_flood_on_a_published_port_is_reported(net, scanward):
    daemon = scanward.start(SYN_LIMIT)
    net.publish({"192.0.2.100": INSIDE[0]})
    net.inside.listen(443)
    net.outside.prioritise()
    with net.flooding("--source", EVERYWHERE, "--port", 443, *SYN_FLOOD, target="192.0.2.100"):
        daemon.expect("synflood", port=443)


@once
def test_syn_flood_behind_dnat_is_named_by_the_port_that_was_dialled(net, scanward):
    daemon = scanward.start(SYN_LIMIT)
    net.host.nft("table ip nat { chain in { type nat hook prerouting priority dstnat; "
                 f"tcp dport 8443 dnat to {INSIDE[0]}:443; }}; }}")
    net.outside.prioritise()
    with net.flooding("--source", EVERYWHERE, "--port", 8443, *SYN_FLOOD):
        assert daemon.expect("synflood")["port"] == 8443


@heavy
def test_syn_flood_on_a_routed_host_is_reported_among_random_ports(net, scanward):
    daemon = scanward.start("synguard.rate=200")
    net.add_silent_host()
    net.outside.prioritise()
    net.flood(20_000, "--source", EVERYWHERE, target=SILENT)
    # The site's own clients, on their way out.
    net.inside.send(tcp(INSIDE[0], BYSTANDER, 80) for _ in range(2000))
    with net.flooding("--source", EVERYWHERE, "--port", 443, "--rate", 5000, target=SILENT):
        daemon.expect("synflood", port=443)
    assert len(daemon.events("synflood")) == 1
