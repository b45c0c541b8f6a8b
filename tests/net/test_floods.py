"""Under a flood the daemon keeps seeing, stays small, and says what it misses."""

import os
import signal
import statistics
import time
from pathlib import Path

import pytest

from net.daemon import ANSWER_WAIT_S, FINDINGS
from net.network import (BYSTANDER, CLOSED, HOST, HOST6, INSIDE, SCAN_RATE, SCANNER, SCANNER6,
                         host_for, scan_start)
from tools.packets import syns, tcp, udp
from tools.program import installed_paths, wait_for

pytestmark = pytest.mark.flood
# Where the site firewall makes no difference, once is enough.
once = pytest.mark.firewalls("drop")
heavy = pytest.mark.heavy

EVERYWHERE, EVERYWHERE6 = "240.0.0.0/5", "2001:db8:8000::/34"
MAX_RESIDENT_KIB = 64 << 10
MAX_BLOCKS = MAX_WAITS = 65536
LOG_BURST, LOG_RATE = 200, 2
# A small budget lets a modest flood exceed it many times over.
SMALL_BUDGET = 256
NARROW, WIDE = f"capture.total_rate={SMALL_BUDGET}", "capture.total_rate=1000000"


def scan_until_reported(net, daemon, source, target, rate):
    """Fails unless 100 probes are enough."""
    for port in range(601, 701):
        net.outside.send([tcp(source, target, port)], rate=rate)
        if daemon.events("scan", source=source):
            break
    return daemon.expect("scan", source=source)


def assert_log_is_capped(daemon, started):
    assert daemon.expect("suppressed")["count"] > 0
    findings, others = len(daemon.events(*FINDINGS)), len(daemon.events("scan_end", "unblock"))
    assert max(findings, others) <= LOG_BURST + LOG_RATE * (time.monotonic() - started + 1)


# Staying sharp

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

    assert [event["event"] for event in daemon.events(source=SCANNER)] == ["scan", "scan_end"]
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
def test_scans_forged_from_100000_addresses_stay_within_the_limits(net, scanward):
    started = time.monotonic()
    service = net.host.listen(22)
    daemon = scanward.start(WIDE)
    # A busy machine loses part of each round.
    for seed in range(1, 21):
        net.flood(20_000 * 13, "--source", EVERYWHERE, "--burst", 13, "--port", "1-1000",
                  "--seed", seed)
        if seed >= 5 and daemon.counter("blocks_refused"):
            break

    assert len(daemon.blocks()) == MAX_BLOCKS
    daemon.expect("degraded", counter="blocks_refused")
    assert daemon.resident_kib() < MAX_RESIDENT_KIB
    assert_log_is_capped(daemon, started)
    net.connect(BYSTANDER, service)


# Saying so

@once
def test_loss_is_reported_once_and_so_is_its_end(net, scanward):
    daemon = scanward.start(NARROW)
    with net.flooding("--source", EVERYWHERE, "--rate", 40 * SMALL_BUDGET):
        loss = daemon.expect("degraded", counter="rate_limited")
    assert loss["count"] > 0 and 0 < loss["lost_percent"] <= 100 and "total_rate" in loss["advice"]
    daemon.expect("recovered", counter="rate_limited")

    daemon.syslog.expect(": degraded counter=rate_limited ")
    counts = [event["count"] for event in daemon.events("degraded", counter="rate_limited")]
    assert all(later >= 10 * earlier for earlier, later in zip(counts, counts[1:]))


@once
def test_source_over_its_own_budget_is_counted_but_not_reported(net, scanward):
    daemon = scanward.start("block.mode=observe")
    net.flood(10_000, "--source", SCANNER)

    wait_for(lambda: daemon.counter("source_rate_limited"), "the source's budget to run out")
    daemon.settle()
    assert not daemon.events("degraded")


@once
@heavy
def test_frozen_daemon_reports_its_loss_and_carries_on(net, scanward):
    daemon = scanward.start(WIDE, "capture.source_rate=1000000", "capture.workers=1")
    with daemon.frozen():
        net.flood(300_000, "--source", "198.18.0.1")

    counter = "ringbuf_full" if daemon.backend == "xdp" else "kernel_dropped"
    assert daemon.expect("degraded", counter=counter)["count"] > 0
    daemon.expect("recovered", counter=counter)
    net.outside.send(syns("203.0.113.51", HOST, CLOSED[:12]))
    daemon.expect("block", source="203.0.113.51")


def start_with_own_rules(net, scanward, edit=str):
    net.host.nft(edit(scanward.ruleset()))
    return scanward.start("capture.ruleset=external")


@once
@pytest.mark.backends("nflog")
def test_full_kernel_set_leaves_the_plain_aggregate_and_is_reported(net, scanward):
    service = net.host.listen(22)
    daemon = start_with_own_rules(net, scanward, lambda text: text.replace("size 262144", "size 8"))
    with net.flooding("--source", EVERYWHERE, "--rate", 1500):
        assert daemon.expect("degraded", counter="set_full")["count"] > 0
        scan_until_reported(net, daemon, SCANNER, HOST, rate=100)
        net.connect(BYSTANDER, service)


@once
@pytest.mark.backends("packet")
@heavy
def test_sources_that_find_no_meter_are_reported(net, scanward):
    daemon = scanward.start(NARROW)
    with net.flooding("--source", EVERYWHERE, "--burst", 2, "--rate", 40_000):
        assert daemon.expect("degraded", counter="overflow_limited")["count"] > 0


@once
@pytest.mark.backends("nflog")
def test_counters_that_cannot_be_read_are_reported(net, scanward):
    daemon = start_with_own_rules(net, scanward)
    net.host.nft("delete table inet scanward")
    daemon.expect("degraded", counter="read_failures")


@once
@pytest.mark.backends("nflog")
@heavy
def test_verdicts_that_a_stuck_blocker_cannot_take_are_reported(net, scanward):
    """A reload holds the blocker up for as long as its file takes to read."""
    daemon = scanward.start(WIDE, "detect.threshold=3")
    config = net.host.path(installed_paths()["Configuration"])
    config.unlink()
    os.mkfifo(config)
    daemon.process.send_signal(signal.SIGHUP)
    with config.open("w"):
        net.flood(30_000 * 4, "--source", EVERYWHERE, "--burst", 4, "--rate", 20_000)

    assert daemon.expect("degraded", counter="queue_dropped")["count"] > 0
    wait_for(lambda: daemon.status()["blocks"] >= 4096, "what was queued to be blocked")


def tracked(net):
    return int(net.host.call(Path("/proc/sys/net/netfilter/nf_conntrack_count").read_text))


def fill_conntrack(net):
    size = int(Path("/proc/sys/net/netfilter/nf_conntrack_max").read_text())
    if size > 1 << 18:
        pytest.skip(f"a table of {size} connections takes too long to fill")
    net.host.sysctl({"netfilter/nf_conntrack_udp_timeout": 3600})
    service = net.host.bind_udp(5060)
    net.flood(size * 85 // 100, "--source", EVERYWHERE, "--kind", "udp", "--port", 5060)
    service.close()


@once
@heavy
def test_nearly_full_connection_table_is_reported(net, daemon):
    fill_conntrack(net)
    daemon.expect("degraded", counter="conntrack_full")
    daemon.status()
    assert "notrack" not in net.host.nft("list ruleset")


@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog")
@pytest.mark.parametrize("options, target", [("--port 443", HOST), ("--kind udp", HOST),
                                             ("--kind syn", "10.0.0.200")])
def test_host_that_tracked_nothing_keeps_little_of_a_flood(net, daemon, options, target):
    daemon.expect_message("notice", "conntrack was off")
    net.host.listen(443)
    net.host.ip("neighbour add 10.0.0.200 lladdr 02:00:00:00:00:99 dev lan")
    net.outside.pin()
    began = time.monotonic()
    net.flood(20_000, "--source", EVERYWHERE, *options.split(), target=target)
    assert tracked(net) < 4200 + 500 * (time.monotonic() - began)


@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog")
@heavy
def test_host_that_tracked_nothing_makes_room_in_a_full_table(net, daemon):
    daemon.block(SCANNER)
    fill_conntrack(net)
    daemon.expect_message("notice", "only TCP is tracked")
    before, service = tracked(net), net.host.bind_udp(5060)

    net.outside.bind_udp(address=SCANNER).sendto(b"?", (HOST, 5060))
    for _ in range(50):
        net.exchange(net.outside.bind_udp(address=BYSTANDER), service)
    net.flood(5000, "--source", EVERYWHERE, "--kind", "udp", target=INSIDE[0])
    assert tracked(net) <= before and daemon.counter("blocked_packets") == 1

    for client in net.host.bind_udp(address=HOST), net.inside.bind_udp(address=INSIDE[0]):
        net.exchange(client, net.outside.bind_udp(address=SCANNER), SCANNER)
    net.outside.send(udp("198.51.100.9", HOST, port) for port in CLOSED)
    daemon.expect("block", source="198.51.100.9")

    net.host.run("conntrack", "--flush")
    seconds = daemon.counter("conntrack_full")
    wait_for(lambda: daemon.counter("conntrack_full") > seconds + 1, "it to stay degraded")


def test_syn_flood_is_reported_and_nobody_is_blocked(net, daemon):
    web = net.host.listen(443)
    with net.flooding("--source", EVERYWHERE, "--port", 443, "--rate", 10_000):
        assert daemon.expect("synflood", port=443)["rate"] >= 1000
        net.connect(BYSTANDER, web)

    daemon.expect("synflood_end", port=443)
    assert not daemon.findings()


@once
def test_syn_flood_on_a_published_port_is_reported(net, daemon):
    net.publish({"192.0.2.100": INSIDE[0]})
    net.inside.listen(443)
    with net.flooding("--source", EVERYWHERE, "--port", 443, "--rate", 5000, target="192.0.2.100"):
        daemon.expect("synflood", port=443)
