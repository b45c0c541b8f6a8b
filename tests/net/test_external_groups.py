"""The administrator's rules may share sources among NFLOG groups in another way than the daemon."""

import pytest

from net.daemon import DEFAULT_GROUP
from net.network import INSIDE, INSIDE6, SCANNER
from net.watching import try_start
from tools.packets import tcp

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

# Sources are shared by the last bits of their /24 or /48, and these differ in the last two.
MONITORS = "198.51.100.9", "203.0.113.9", "2001:db8:2::9", "2001:db8:3::9"

OUTAGE = """table inet outage { chain input {
    type filter hook input priority filter; tcp dport 22 drop
}; }"""


@pytest.mark.parametrize("rules, workers", [
    pytest.param(["capture.workers=1"], "auto", id="one group, as installed"),
    pytest.param(["capture.workers=2"], "4", id="two groups for four workers"),
    pytest.param(["capture.workers=1", f"capture.group={DEFAULT_GROUP + 1}"], "2",
                 id="only the second group"),
])
def test_monitor_whose_servers_fail_is_not_blocked(net, scanward, rules, workers):
    settings = "capture.ruleset=external", f"capture.workers={workers}"
    net.host.nft(scanward.ruleset(*rules))
    if complaint := try_start(scanward, *settings):
        assert "workers" in complaint or "group" in complaint
        return
    routes = [(monitor, server) for monitor in MONITORS
              for server in (INSIDE6 if ":" in monitor else INSIDE)[:15]]
    service = net.inside.listen(22)
    for monitor, server in routes:
        net.connect(monitor, service, server)
    daemon = scanward.start(*settings)
    daemon.settle(INSIDE[0])

    net.inside.nft(OUTAGE)
    for monitor, server in routes:
        net.dial(monitor, server, 22)
    # Its probes go unanswered later than theirs, and so are judged after them.
    net.outside.send(tcp(SCANNER, server, 22, syn_options=b"") for server in INSIDE[20:])
    daemon.expect("block", source=SCANNER)
    assert not {source for _, source in daemon.findings(INSIDE[0])} & set(MONITORS)
