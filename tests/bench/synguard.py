"""What a SYN flood on an open port costs, with cookies and without the daemon."""

import contextlib
import functools
import re

from bench.floods import FORGED
from bench.hosts import (GLANCES_A_ROUND, NO_DETECTOR, Unavailable, flood_cost_us, host_with,
                         packets_received)
from bench.table import Row, paired, ratios

PORT = 443
# Enough for early cookies to take over, and to fill an unguarded host's conntrack table. The turns
# come so quickly that each guard takes them for one flood.
WARM_UP_GLANCES = 10
SUBJECTS = {NO_DETECTOR: ("no guard", None), "nflog": ("synproxy", 0.8), "xdp": ("XDP", 0.5)}

COUNT_ANSWERS = f"""table netdev answers {{ chain ingress {{
    type filter hook ingress device eth0 priority 0
    tcp sport {PORT} tcp flags == syn | ack counter drop
}}; }}"""


def _answers(net):
    return int(re.search(r"packets (\d+)", net.outside.nft("list ruleset"))[1])


def _measure(net):
    """Microseconds for each SYN, and the share of all the flood's SYNs that were answered."""
    answers, first = _answers(net), packets_received(net)
    cost_us = flood_cost_us(net, "--source", FORGED, "--port", PORT, "--seed", first)
    return cost_us, (_answers(net) - answers) / (packets_received(net) - first)


def synguard(rounds):
    work, measures = "SYN flood on an open port, CPU per SYN", {}
    with contextlib.ExitStack() as stack:
        for detector in SUBJECTS:
            with contextlib.suppress(Unavailable):
                net, _ = stack.enter_context(
                    host_with(detector, "drop", "synguard.mode=protect", f"synguard.ports={PORT}",
                              "block.cloak=no"))
                net.accept_xdp_frames()
                net.outside.nft(COUNT_ANSWERS)
                net.host.listen(PORT)
                measures[detector] = functools.partial(_measure, net)
        paired(measures, WARM_UP_GLANCES)
        results = paired(measures, GLANCES_A_ROUND * rounds)

    baseline = [cost for cost, _ in results[NO_DETECTOR]]
    for detector, (subject, most) in SUBJECTS.items():
        if detector not in results:
            yield Row(work, subject, [], note="does not run on this machine")
            continue
        costs, shares = zip(*results[detector])
        note = f"at least {min(shares):.1%} answered"
        if detector == NO_DETECTOR:
            yield Row(work, subject, costs, "µs", note=note)
        elif min(shares) < 0.99:
            yield Row(work, subject, [], note=f"MISSED: only {min(shares):.1%} answered")
        else:
            yield Row(work, subject, ratios(costs, baseline), most=most, note=note)
