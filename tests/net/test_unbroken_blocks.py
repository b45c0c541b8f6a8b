"""No packet of a blocked client gets through while the daemon repairs, reloads or restarts."""

import itertools
import re

import pytest

from net.marks import heavy, long, once
from net.network import HOST6
from tools.program import SLOW, wait_for

pytestmark = [once, heavy, pytest.mark.flood]

# Each of these holds a scanner, an address that is blocked by hand, and a prefix that is.
CLIENTS, CLIENTS6 = "203.0.113.64/30", "2001:db8:2::4/126"
SCANNERS = "203.0.113.64", "2001:db8:2::4"
BANNED = "203.0.113.65", "203.0.113.66/31", "2001:db8:2::5", "2001:db8:2::6/127"

# Behind the site's firewall. It drops what it counts, so that every packet is a new attempt.
WITNESS = f"""table inet witness {{
    counter passed4 {{}}
    counter passed6 {{}}
    chain input {{
        type filter hook input priority filter + 10
        ip saddr {CLIENTS} counter name passed4 drop
        ip6 saddr {CLIENTS6} counter name passed6 drop
    }}
}}"""

# None of these lifts a client's block by itself.
DAMAGES = (
    "add rule inet scanward input counter",
    "flush chain inet scanward forward",
    "delete element inet scanward banned4 { 198.18.0.1 }",
    "add chain inet scanward stray",
    "flush set inet scanward public_ports",
)


def passed(net):
    """How many IPv4 and IPv6 packets have got through so far.

    nft repeats a listing that the daemon's changes interrupt, but gives up on a reset.
    """
    listing = net.host.run("nft", "list", "counters", "table", "inet", "witness").stdout
    return [int(count) for count in re.findall(r"packets (\d+)", listing)]


def block_clients_among(daemon, count):
    """A fifth of the others are prefixes."""
    for scanner in SCANNERS:
        daemon.provoke(scanner)
    daemon.block(*BANNED, *(f"198.18.{n >> 8}.{n & 255}" for n in range(count * 4 // 5)),
                 *(f"240.{n >> 8}.{n & 255}.0/25" for n in range(count // 5)))


def retrying_by_tcp(net):
    return net.flooding("--source", CLIENTS, "--port", 8000)


def retrying_by_udp(net):
    """Not at full speed as well, which would leave the daemon no processor."""
    return net.flooding("--source", CLIENTS6, "--port", 5060, "--kind", "udp",
                        "--rate", int(20_000 / SLOW), target=HOST6)


def assert_unbroken(net, daemon, rounds, *settings):
    damages, rates = itertools.cycle(DAMAGES), itertools.count(300)

    def repair():
        earlier = len(daemon.events("repaired"))
        net.host.nft(next(damages))
        wait_for(lambda: len(daemon.events("repaired")) > earlier, "the repair")

    def reload():
        daemon.configure(f"[capture]\nsource_rate = {next(rates)}\n")
        daemon.command("reload")

    def restart():
        daemon.kill()
        daemon.start(*settings)

    if "capture.ruleset=external" in settings:
        damages = itertools.repeat(DAMAGES[2])
    blocks = daemon.status()["blocks"]
    net.host.nft(WITNESS)
    for _ in range(rounds):
        leaks = {}
        with retrying_by_udp(net), retrying_by_tcp(net):
            for step in repair, reload, restart:
                step()
                leaks[step.__name__] = sum(passed(net))
        assert leaks == {"repair": 0, "reload": 0, "restart": 0}
    assert daemon.status()["blocks"] == blocks and not any(passed(net))

    daemon.command("unblock", *SCANNERS, *BANNED)
    with retrying_by_udp(net), retrying_by_tcp(net):
        wait_for(lambda: all(passed(net)), "the clients to get through once they are unblocked")


@long
@pytest.mark.backends("nflog")
def test_twenty_times_among_fifty_thousand_blocks(net, daemon):
    block_clients_among(daemon, 50_000)
    assert_unbroken(net, daemon, 20)


@pytest.mark.backends("xdp", "packet", "nfqueue")
def test_on_the_other_back_ends(net, daemon):
    block_clients_among(daemon, 1000)
    assert_unbroken(net, daemon, len(DAMAGES))


@pytest.mark.backends("nflog")
def test_with_the_administrators_rules(net, scanward):
    net.host.nft(scanward.ruleset())
    daemon = scanward.start("capture.ruleset=external")
    block_clients_among(daemon, 1000)
    assert_unbroken(net, daemon, 2, "capture.ruleset=external")
