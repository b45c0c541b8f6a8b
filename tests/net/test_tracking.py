"""A flood that fills conntrack is reported, and relieved where only scanward needs conntrack."""

import time
from pathlib import Path

import pytest

from net.clock import FalseClock
from net.flooding import EVERYWHERE
from net.marks import heavy, once
from net.network import BYSTANDER, CLOSED, HOST, INSIDE, SCANNER, SILENT
from net.offers import offer_feed
from tools.packets import udp
from tools.program import wait_for

pytestmark = pytest.mark.flood


def tracked(net):
    return net.host.read_sysctl("netfilter/nf_conntrack_count")


def fill_conntrack(net):
    size = int(Path("/proc/sys/net/netfilter/nf_conntrack_max").read_text())
    if size > 1 << 18:
        pytest.skip(f"a table of {size} connections takes too long to fill")
    net.host.sysctl({"netfilter/nf_conntrack_udp_timeout": 3600})
    service = net.host.bind_udp(5060)
    net.flood(size * 85 // 100, "--source", EVERYWHERE, "--kind", "udp", "--port", 5060)
    service.close()


def assert_degraded_after_a_flush(net, daemon):
    """On return, the daemon has seen the room in the table."""
    net.host.run("conntrack", "--flush")
    seconds = daemon.counter("conntrack_full")
    wait_for(lambda: daemon.counter("conntrack_full") > seconds + 1, "it to stay degraded")


@once
@heavy
def test_nearly_full_connection_table_is_reported(net, daemon):
    fill_conntrack(net)
    daemon.expect("degraded", counter="conntrack_full")
    daemon.status()
    assert "notrack" not in net.host.nft("list ruleset")


@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog")
@pytest.mark.parametrize("options, target", [("--port 443", HOST), ("--kind udp", HOST),
                                             ("--kind syn", SILENT)])
def test_host_that_tracked_nothing_keeps_little_of_a_flood(net, daemon, options, target):
    daemon.expect_message("notice", "conntrack was off")
    net.host.listen(443)
    net.add_silent_host()
    net.outside.pin()
    began = time.monotonic()
    net.flood(20_000, "--source", EVERYWHERE, *options.split(), target=target)
    assert tracked(net) < 4200 + 500 * (time.monotonic() - began)


@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog")
@heavy
def test_host_that_tracked_nothing_makes_room_in_a_full_table(net, scanward):
    blocked = banned, scanner, listed = "198.51.100.7", SCANNER, "198.51.100.8"
    scanward.configure("[feed drop]\nsource = /run/drop\n")
    daemon = scanward.start()
    daemon.block(banned)
    daemon.provoke(scanner)
    offer_feed(daemon, "drop", [listed])
    fill_conntrack(net)
    daemon.expect_message("notice", "only TCP is tracked")
    before, dropped = tracked(net), daemon.counter("blocked_packets")
    service, public = net.host.bind_udp(5060), net.host.bind_udp(53)

    for source in blocked:
        net.outside.bind_udp(address=source).sendto(b"?", (HOST, 5060))
    for _ in range(50):
        net.exchange(net.outside.bind_udp(address=BYSTANDER), service)
        for source in scanner, listed:
            net.exchange(net.outside.bind_udp(address=source), public)
    net.flood(5000, "--source", EVERYWHERE, "--kind", "udp", target=INSIDE[0])
    assert tracked(net) <= before and daemon.counter("blocked_packets") == dropped + len(blocked)

    for client in net.host.bind_udp(address=HOST), net.inside.bind_udp(address=INSIDE[0]):
        for server in blocked:
            net.exchange(client, net.outside.bind_udp(address=server), server)
    net.outside.send(udp("198.51.100.9", HOST, port) for port in CLOSED)
    daemon.expect("block", source="198.51.100.9")

    assert_degraded_after_a_flush(net, daemon)


@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog")
@heavy
def test_all_is_tracked_again_ten_minutes_after_the_table_was_full(net, scanward):
    clock = FalseClock(net.host, steady_too=True)
    daemon = scanward.start(under=clock.command)
    fill_conntrack(net)
    daemon.expect_message("notice", "only TCP is tracked")
    assert_degraded_after_a_flush(net, daemon)

    clock.set(600)
    daemon.expect_message("notice", "all protocols are tracked again")
    net.exchange(net.outside.bind_udp(address=BYSTANDER), net.host.bind_udp(5060))
    assert "dport=5060" in net.host.run("conntrack", "--dump", "--proto", "udp").stdout
    daemon.expect("recovered", counter="conntrack_full")
