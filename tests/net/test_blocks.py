"""What a block stops, what it lets through, and when it ends."""

import select
import time

import pytest

from net.network import (BYSTANDER, CLOSED, HOST, NEIGHBOUR, NEIGHBOUR6, PUBLIC_PORTS, SCANNER,
                         SCANNER6, host_for)
from tools.packets import syns
from tools.program import SLOW, wait_for

SHORT_BLOCK_S = int(3 * SLOW)


@pytest.mark.parametrize("scanner", [pytest.param(SCANNER, marks=pytest.mark.smoke), SCANNER6,
                                     NEIGHBOUR, NEIGHBOUR6])
def test_block_stops_only_what_is_new(net, daemon, scanner):
    ssh, private, web = net.host.listen(22), net.host.listen(8000), net.host.listen(443)
    sip = net.host.bind_udp(5060)
    session, phone = net.connect(scanner, ssh), net.outside.bind_udp(address=scanner)
    net.exchange(phone, sip)

    block = daemon.provoke(scanner)
    assert (block["seconds"], sorted(block["open_ports"])) == (600, [22, *PUBLIC_PORTS])
    assert daemon.blocks()[scanner]["expires"]

    # The neighbours must find each other again, as they do every half minute.
    net.host.ip("neighbour flush all")
    net.outside.ip("neighbour flush all")
    session.talk()
    net.exchange(phone, sip)
    net.connect(scanner, ssh)
    net.connect(scanner, web)

    net.outside.bind_udp(address=scanner).sendto(b"new flow", (host_for(scanner), 5060))
    assert net.is_shut_out(scanner, private)
    assert not select.select([sip], [], [], 0)[0]


def test_public_ports_may_be_empty(net, scanward):
    web = net.host.listen(443)
    scanward.start("block.public_ports=").provoke(SCANNER)
    assert net.is_shut_out(SCANNER, web)


@pytest.mark.firewalls("drop")
def test_nothing_opens_what_the_site_firewall_closes(net, scanward):
    hidden, ssh = net.host.listen(9000), net.host.listen(22)
    daemon = scanward.start("block.public_ports=9000", "block.allow=198.51.100.1")
    daemon.provoke(SCANNER)

    for source in SCANNER, "198.51.100.1", "198.51.100.2":
        net.dial(source, HOST, 9000)
    net.connect(BYSTANDER, ssh)
    assert not select.select([hidden], [], [], 0)[0]


@pytest.mark.parametrize("scanner", [pytest.param(SCANNER, marks=pytest.mark.smoke), SCANNER6])
def test_block_ends_on_time_though_the_daemon_is_killed(net, scanward, scanner):
    service = net.host.listen(22)
    daemon = scanward.start(f"block.time={SHORT_BLOCK_S}")
    before = time.monotonic()
    daemon.provoke(scanner)
    daemon.kill()

    # On a busy machine it may have ended by now. The last line shows that it did not end early.
    assert daemon.enforced(["blocked4", "blocked6"]).get(scanner, 0) <= SHORT_BLOCK_S
    wait_for(lambda: not net.is_shut_out(scanner, service), "the block to end")
    assert time.monotonic() - before > SHORT_BLOCK_S - 0.1


def test_block_ends_and_a_repeat_offender_gets_a_longer_one(net, scanward):
    service = net.host.listen(22)
    daemon = scanward.start(f"block.time={SHORT_BLOCK_S}")
    assert daemon.provoke(SCANNER)["seconds"] == SHORT_BLOCK_S

    daemon.expect("unblock", source=SCANNER)
    assert not daemon.blocks()
    net.connect(SCANNER, service).close()

    net.outside.send(syns(SCANNER, HOST, range(701, 721)))
    _, second = wait_for(lambda: len(blocks := daemon.events("block")) > 1 and blocks,
                         "a second block")
    assert second["seconds"] > SHORT_BLOCK_S


def test_observe_mode_blocks_nothing(net, scanward):
    service = net.host.listen(22)
    daemon = scanward.start("block.mode=observe")
    net.outside.send(syns(SCANNER, HOST, CLOSED))

    assert daemon.findings() == {("scan", SCANNER)}
    assert not daemon.blocks()
    net.connect(SCANNER, service)
