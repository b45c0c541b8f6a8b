"""What each packet of a flood costs a host with a detector, against the same host without one."""

import functools

from bench.hosts import (BACKENDS, FLOOR, GLANCES_A_ROUND, XDP_FLOOR, busy_seconds, chosen, compare,
                         flood_cost_us)
from bench.peers import PEERS, Psad
from net.network import SCANNER

FORGED = "240.0.0.0/4"
# Long enough for set elements to expire, so that their collection is paid for, and the last
# detector's is over.
WARM_UP_S, MEASURE_S = 2.5, 1.5
PSAD_PACKETS = 5000


def _backlog_cost_us(net, psad):
    """psad works off its log in rounds, long after the packets, and could not keep up with more."""
    busy = busy_seconds()
    net.flood(PSAD_PACKETS, "--source", FORGED)
    psad.settle()
    return 1e6 * (busy_seconds() - busy) / PSAD_PACKETS


def _forged_cost_us(net, detector, kind="syn"):
    if isinstance(detector, Psad):
        return _backlog_cost_us(net, detector)
    return flood_cost_us(net, "--source", FORGED, "--kind", kind, warm_up_s=WARM_UP_S,
                         seconds=MEASURE_S)


def _single_cost_us(net, _detector):
    return flood_cost_us(net, "--source", SCANNER)


def forged(rounds):
    return compare("forged SYN flood, CPU per packet",
                   chosen(*BACKENDS, *PEERS, FLOOR, XDP_FLOOR),
                   _forged_cost_us, "µs", rounds,
                   most={"nflog": 0.85, "xdp": 0.65})


def bare(rounds):
    return compare("the same with no firewall", chosen(*BACKENDS[:3], *PEERS),
                   _forged_cost_us, "µs", rounds, "none", most={"nflog": 0.7, "xdp": 0.55})


def nat(rounds):
    return compare("the same with a firewall and DNAT ports", chosen("nflog", "xdp", PEERS[0]),
                   _forged_cost_us, "µs", rounds, "nat", most={"nflog": 1, "xdp": 0.8})


def kinds(rounds):
    for kind in "udp", "ack", "rst":
        yield from compare(f"forged {kind.upper()} flood, CPU per packet", chosen("nflog", "xdp"),
                           functools.partial(_forged_cost_us, kind=kind), "µs", rounds,
                           most={"nflog": 1.1, "xdp": 1.1})


def single(rounds):
    return compare("flood from one source, which is blocked",
                   chosen(*BACKENDS[:3], *PEERS[:2]),
                   _single_cost_us, "µs", GLANCES_A_ROUND * rounds,
                   most={"nflog": 0.8, "xdp": 0.6})
