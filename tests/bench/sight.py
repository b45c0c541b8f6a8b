"""How many probes a scan takes to be reported in a forged flood."""

import contextlib
import ipaddress
import os
import re
import statistics
import subprocess
import time

from bench.floods import FORGED
from bench.hosts import Unavailable, host_with, packets_received
from bench.table import Row, percentile
from net.network import SCAN_RATE, scan_start

# Half the default, so that one CPU can send 32 times as much and judge it too.
TOTAL_RATE = 2048
SETTINGS = (f"capture.total_rate={TOTAL_RATE}",)
FLOOD_RATES = [factor * TOTAL_RATE for factor in (1, 4, 16, 32)]
SCANNERS, MOST_ROUNDS = 20, 1800
PLAIN = "plain aggregate"


def _make_plain(net, daemon):
    """The same rules without sample and hold: every probe competes for the aggregate."""
    rules = daemon.ruleset(*SETTINGS, "capture.shed=off")
    aggregate = re.search(r"update @total .*\n", rules)[0]
    rules, found = re.subn(r"chain probe \{\n", rf"\g<0>{aggregate}goto send_now\n", rules)
    assert found == 1
    daemon.stop()
    net.host.nft(rules)
    daemon.start(*SETTINGS, "capture.shed=off", "capture.ruleset=external")


def _measure(net, daemon, rate, number):
    """Returns the rate that the flood really had, and each scan's probes.

    The scans are hidden in the flood, which stays on one CPU, since the budgets are for each. How
    far a scan has come is told by the count of packets.
    """
    first = ipaddress.ip_address("198.18.0.1") + 256 * SCANNERS * number
    starts = {str(first + 256 * n): scan_start(n) for n in range(SCANNERS)}
    taken, rounds = {}, 0
    net.outside.pin()
    before, began = packets_received(net), time.monotonic()
    with net.flooding("--source", FORGED, "--rate", rate, "--scans", SCANNERS, "--scanner", first):
        while len(taken) < SCANNERS and rounds < MOST_ROUNDS:
            time.sleep(0.002)
            reported = {event["source"] for event in daemon.events("scan")} & starts.keys()
            rounds = (packets_received(net) - before) / (rate // SCAN_RATE)
            taken = {source: round(rounds - starts[source]) for source in reported} | taken
        real_rate = (packets_received(net) - before) / (time.monotonic() - began)
    return real_rate, [taken.get(source, MOST_ROUNDS - start) for source, start in starts.items()]


def _plot(curves, path):
    script = ["set terminal svg size 640,360 font 'sans,13' background 'white'",
              f"set output '{path}'",
              "set xlabel 'forged packets a second'; set ylabel 'probes until reported (median)'",
              "set logscale y; set yrange [8:2000]; set key top left; set grid",
              "set format x '%.0s%c'",
              "plot " + ", ".join(f"'-' with linespoints lw 2 title '{name}'" for name in curves)]
    for points in curves.values():
        script += [f"{rate} {statistics.median(probes)}" for rate, probes in points] + ["e"]
    subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True)


def sight(_rounds):
    """BENCH_PLOT names a file for a plot over all flood rates."""
    plot = os.environ.get("BENCH_PLOT")
    rates, curves = FLOOD_RATES if plot else FLOOD_RATES[-1:], {}
    for name in "nflog", "xdp", "packet", PLAIN:
        host = host_with("nflog" if name == PLAIN else name, "drop", *SETTINGS)
        with contextlib.suppress(Unavailable), host as (net, daemon):
            if name == PLAIN:
                _make_plain(net, daemon)
            curves[name] = [_measure(net, daemon, rate, n) for n, rate in enumerate(rates)]
    if plot:
        _plot(curves, plot)
    for name, points in curves.items():
        rate, probes = points[-1]
        yield Row("probes until reported, in a forged flood", name, probes, "",
                  most={PLAIN: None, "nflog": 16, "xdp": 16}.get(name, 25),
                  note=f"95th percentile {percentile(probes, 95)}, "
                       f"at {rate / TOTAL_RATE:.0f} x total_rate")
