"""What each packet of a flood costs a host with a detector, against the same host without one."""

import functools
import time

from bench.hosts import NO_DETECTOR, busy_seconds, chosen, hosts_with, packets_received
from bench.peers import PEERS, Psad
from bench.table import Row, paired, ratios
from net.network import SCANNER
from tools.program import wait_for

FORGED = "240.0.0.0/4"
ONSET_S, LASTING_S = 1.5, 0.7
ONSET_TARGET = 0.9
PSAD_PACKETS = 5000

DEFAULT = "nflog"
PAIR = DEFAULT, "scanlogd"

# The site's firewall, the flood's source and kind, the detectors, and the default's target.
FLOODS = {
    "forged SYNs, behind a firewall": ("drop", FORGED, "syn", (DEFAULT, "xdp", "packet", *PEERS),
                                       0.65),
    "forged SYNs, no firewall": ("none", FORGED, "syn", (*PAIR, "xdp"), 0.52),
    "forged SYNs, firewall and DNAT ports": ("nat", FORGED, "syn", PAIR, 0.7),
    "forged UDP, behind a firewall": ("drop", FORGED, "udp", PAIR, 0.75),
    "forged ACKs, behind a firewall": ("drop", FORGED, "ack", PAIR, 0.75),
    "forged RSTs, behind a firewall": ("drop", FORGED, "rst", PAIR, 0.75),
    "SYNs from one source, blocked": ("drop", SCANNER, "syn", PAIR, 0.6),
}


def _cost_us(net, work):
    packets, busy = packets_received(net), busy_seconds()
    work()
    return 1e6 * (busy_seconds() - busy) / (packets_received(net) - packets)


def _costs_us(net, detector, *options):
    """At the onset, and from then on."""
    # psad works off its log in rounds, long after the packets, and could not keep up with more.
    if isinstance(detector, Psad):
        return 2 * [_cost_us(net, lambda: (net.flood(PSAD_PACKETS, *options), detector.settle()))]
    if hasattr(detector, "status"):
        wait_for(lambda: detector.status()["shedding"] != "active", "the last flood to be over")
    with net.flooding(*options):
        return [_cost_us(net, functools.partial(time.sleep, seconds))
                for seconds in (ONSET_S, LASTING_S)]


def _rows(work, values, target):
    yield Row(work, NO_DETECTOR, values[NO_DETECTOR], "µs")
    for name in list(values)[1:]:
        yield Row(work, name, ratios(values[name], values[NO_DETECTOR]),
                  most=target if name == DEFAULT else None)


def floods(rounds):
    for work, (firewall, source, kind, detectors, target) in FLOODS.items():
        options = "--source", source, "--kind", kind
        with hosts_with(chosen(*detectors), firewall) as (hosts, absent):
            costs = paired({name: functools.partial(_costs_us, *host, *options)
                            for name, host in hosts.items()}, rounds)
        yield from _rows(f"{work}: CPU per packet",
                         {name: [lasting for _, lasting in each] for name, each in costs.items()},
                         target)
        yield from (Row(f"{work}: CPU per packet", name, [], note=absent[name]) for name in absent)
        if source == FORGED and DEFAULT in costs:
            yield from _rows(f"the same in its first {ONSET_S} s",
                             {name: [onset for onset, _ in costs[name]]
                              for name in (NO_DETECTOR, DEFAULT)}, ONSET_TARGET)
