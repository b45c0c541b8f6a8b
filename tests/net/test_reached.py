"""What a scanner reached, and what the firewall kept from it."""

import pytest

from net.marks import once
from net.network import BYSTANDER, CLOSED, HOST, INSIDE, SCANNER, SCANNER6
from net.test_shed import PUBLISH
from tools.packets import connects, syns, udp


def reached(daemon, source):
    """Unblocking sums a scan up at once."""
    daemon.command("unblock", source)
    return sorted(daemon.expect("scan_end", source=source)["reached"])


@once
def test_scan_end_lists_the_targets_that_answered(net, scanward):
    net.host.nft(PUBLISH)
    daemon = scanward.start()
    for port in 22, 443, 9000:
        net.host.listen(port)
    net.inside.listen(80)
    net.connect(BYSTANDER, net.host.listen(21))
    net.outside.send(connects(SCANNER, HOST, [22, 9000, 30000])
                     + connects(SCANNER, INSIDE[1], [80]))
    daemon.provoke(SCANNER)
    net.outside.send(syns(SCANNER, HOST, [443, 21]))
    daemon.settle()
    assert reached(daemon, SCANNER) == sorted([f"{HOST}:22/tcp", f"{HOST}:443/tcp",
                                               f"{HOST}:30000/tcp", f"{INSIDE[1]}:80/tcp"])


@once
@pytest.mark.parametrize("source", [SCANNER, SCANNER6])
def test_a_listener_that_the_firewall_drops_is_a_failed_target(net, scanward, source):
    for port in CLOSED[:10]:
        net.host.listen(port)
    daemon = scanward.start("block.cloak=no")
    assert daemon.provoke(source, ports=CLOSED[:10])
    assert reached(daemon, source) == []


@once
@pytest.mark.backends("nflog", "xdp", "nfqueue")
def test_so_is_a_udp_socket(net, daemon):
    for port in CLOSED[:10]:
        net.host.bind_udp(port)
    net.outside.send(udp(SCANNER, HOST, port) for port in CLOSED[:10])
    daemon.expect("block", source=SCANNER)
