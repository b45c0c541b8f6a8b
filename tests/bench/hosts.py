"""Identical test networks side by side, each with another detector, and what they cost."""

import contextlib
import functools
import os
import time
from pathlib import Path

from bench import peers
from bench.table import Row, paired, ratios
from net.daemon import Daemon
from net.network import Network
from net.test_xdp import attach_empty_xdp

NO_DETECTOR = "no detector"
BACKENDS = "nflog", "xdp", "packet", "nfqueue"


# Where no work is put off, many short runs in turn cancel a machine's moods better than a few long.
GLANCE_S, GLANCES_A_ROUND = 0.3, 8

# The least that watching every port can take: is it open, is its source known, is there budget?
# It notes nobody, blocks nobody and tells no daemon.
FLOOR, XDP_FLOOR = "floor: two rules", "floor: an empty XDP program"
FLOOR_RULES = """table inet floor {
    set seen { type ipv4_addr; flags dynamic, timeout; }
    chain input {
        type filter hook input priority filter - 10
        ct state new socket wildcard <= 1 accept
        ct state new ip saddr != @seen limit rate over 4096/second accept
    }
}"""


class Unavailable(Exception):
    pass


@contextlib.contextmanager
def host_with(detector, firewall="drop", *settings):
    """Gives the network, and the daemon or peer in it. Raises Unavailable."""
    with contextlib.ExitStack() as stack:
        net = stack.enter_context(contextlib.closing(Network(firewall)))
        running = None
        try:
            if detector in BACKENDS:
                running = Daemon(net, detector)
                stack.callback(running.syslog.close)
                running.start(*settings)
                stack.callback(lambda: running.process and running.stop())
            elif detector == FLOOR:
                net.host.nft(FLOOR_RULES)
            elif detector == XDP_FLOOR:
                attach_empty_xdp(net)
            elif detector != NO_DETECTOR:
                running = stack.enter_context(peers.start(detector, net))
        except (AssertionError, peers.Unavailable) as error:
            raise Unavailable(f"does not run here: {error}"[:60]) from error
        yield net, running


@contextlib.contextmanager
def hosts_with(detectors, firewall="drop"):
    """Gives (network, daemon or peer) by detector, and for those that do not run here, why."""
    with contextlib.ExitStack() as stack:
        hosts, absent = {}, {}
        for detector in NO_DETECTOR, *detectors:
            try:
                hosts[detector] = stack.enter_context(host_with(detector, firewall))
            except Unavailable:
                absent[detector] = "does not run on this machine"
        yield hosts, absent


def compare(work, detectors, measure, unit, rounds, firewall="drop", **targets):
    """`targets` maps "most" or "least" to {detector: bound}."""
    with hosts_with(detectors, firewall) as (hosts, absent):
        values = paired({name: functools.partial(measure, *host) for name, host in hosts.items()},
                        rounds)
    yield Row(work, NO_DETECTOR, values[NO_DETECTOR], unit)
    for name in detectors:
        if name in absent:
            yield Row(work, name, [], note=absent[name])
        else:
            yield Row(work, name, ratios(values[name], values[NO_DETECTOR]),
                      **{kind: bounds.get(name) for kind, bounds in targets.items()})


def chosen(*detectors):
    """BENCH_ONLY, with commas, narrows the detectors."""
    only = os.environ.get("BENCH_ONLY")
    return [name for name in detectors if not only or name in only.split(",")]


def busy_seconds():
    """A clock of all CPUs' work. Idle time is measured exactly; the other fields are sampled."""
    fields = Path("/proc/stat").read_text().split(None, 9)
    idle, waiting, stolen = int(fields[4]), int(fields[5]), int(fields[8])
    return time.monotonic() * os.cpu_count() - (idle + waiting + stolen) / os.sysconf("SC_CLK_TCK")


def packets_received(net):
    return int(net.host.path("/sys/class/net/wan/statistics/rx_packets").read_text())


def flood_cost_us(net, *options, warm_up_s=0, seconds=GLANCE_S):
    """The work of all CPUs for each packet of a flood at full speed."""
    with net.flooding(*options):
        time.sleep(warm_up_s)
        packets, busy = packets_received(net), busy_seconds()
        time.sleep(seconds)
        return 1e6 * (busy_seconds() - busy) / (packets_received(net) - packets)
