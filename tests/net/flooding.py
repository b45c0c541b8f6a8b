"""What the tests under a flood share."""

from tools.packets import tcp

EVERYWHERE, EVERYWHERE6 = "240.0.0.0/5", "2001:db8:8000::/34"
MAX_WAITS = 65536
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
