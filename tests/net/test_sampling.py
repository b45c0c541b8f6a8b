"""Sample and hold exists in nftables, in BPF and in C. All three meter by the same classes."""

from net.marks import once
from net.network import HOST, HOST6, NEIGHBOUR6
from tools.packets import tcp, udp
from tools.program import wait_for

SOURCE_RATE, PROBES = 200, 180
# The TCP flags of each class in base/sampling.h; None is UDP.
CLASSES = [["S", "SP"], ["A", "FA"], ["F", "SF"], [None, None]]


def send(net, source, kinds):
    """Almost a meter's worth of each kind, each probe to a port of its own."""
    host = HOST6 if ":" in source else HOST
    ports = iter(range(10000, 20000))
    net.outside.send([udp(source, host, next(ports)) if flags is None
                      else tcp(source, host, next(ports), flags, seq=0, syn_options=b"")
                      for flags in kinds for _ in range(PROBES)])


@once
def test_a_source_has_one_meter_for_each_class(net, scanward):
    daemon = scanward.start("block.mode=observe", f"capture.source_rate={SOURCE_RATE}",
                            "capture.total_rate=100000")
    for source in "203.0.113.1", "2001:db8:1::1", NEIGHBOUR6:
        send(net, source, [kinds[1] for kinds in CLASSES])
    wait_for(lambda: daemon.counter("probes") >= 3 * len(CLASSES) * PROBES, "every probe")
    assert daemon.counter("source_rate_limited") == 0

    for number, kinds in enumerate(CLASSES):
        before = daemon.counter("source_rate_limited")
        send(net, f"198.51.100.{number + 1}", kinds)
        wait_for(lambda: daemon.counter("source_rate_limited") > before, f"one meter for {kinds}")
