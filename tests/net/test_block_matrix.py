"""Every origin of a block, on every path that a packet can take, is held to one table.

One daemon holds the blocks of all origins at once, each on a source of its own.
"""

import contextlib
import re
import select
import socket

import pytest

from net.flooding import EVERYWHERE, EVERYWHERE6
from net.network import HOST, HOST6
from net.offers import offer_feed, offer_quorum
from tools.packets import tcp
from tools.program import SLOW, wait_for

# Every source has used KNOWN, over TCP, before its block.
PUBLIC, KNOWN, PRIVATE = PORTS = 8000, 8001, 8002
TRAP, COOKIE_RATE = 23, 100

# The ports that each kind of source reaches.
REACHES = {
    "scan": {PUBLIC, KNOWN},
    "suspect": {PUBLIC, KNOWN},
    "fleet": {PUBLIC, KNOWN},
    "fleet's /64": {PUBLIC, KNOWN},
    "feed": {PUBLIC},
    "feed's prefix": {PUBLIC},
    "manual": set(),
    "manual prefix": set(),
    "scan and feed": {PUBLIC},
    "manual and feed": set(),
    "spared in a feed's prefix": set(PORTS),
    "spared in a manual prefix": set(PORTS),
    "labelled": set(PORTS),
    "nobody's": set(PORTS),
}


class Sources:
    """Each kind has a /28 or a /64 of its own, but the spared lie within another's."""

    def __init__(self, host):
        self.host = host

    def prefix(self, kind):
        number = 1 + list(REACHES).index(kind)
        return f"203.0.113.{16 * number}/28" if self.host == HOST else f"2001:db8:a:{number}::/64"

    def __getitem__(self, kind):
        around = kind.removeprefix("spared in a ")
        return re.sub(r"(\d*)/\d+", lambda match: str(int(match[1] or 0) + 1 + (around != kind)),
                      self.prefix(around))


def settings(sources, cookies, suspects):
    spared = ", ".join(sources[kind] for kind in REACHES if kind.startswith("spared"))
    return (f"[block]\npublic_ports = {PUBLIC}\nsuspects = {suspects}\nallow = {spared}\n"
            "cloak = no\n[fleet]\ncredentials = /run/member\n"
            "[feed drop]\nsource = /run/drop\n[feed names]\nsource = /run/names\naction = label\n"
            f"[synguard]\nmode = {'protect' if cookies else 'watch'}\nrate = {COOKIE_RATE}\n"
            f"ports = {PORTS[0]}-{PORTS[-1]}\n")


def start_and_block(daemon, sources, listeners, cookies):
    # A scanner that is blocked as a suspect would never get to be named a scanner.
    daemon.configure(settings(sources, cookies, suspects="no"))
    daemon.start()
    for kind in REACHES:
        daemon.net.connect(sources[kind], listeners[KNOWN]).close()
    for kind in "scan", "scan and feed":
        daemon.provoke(sources[kind])
    daemon.configure(settings(sources, cookies, suspects="yes"))
    daemon.command("reload")
    daemon.net.outside.send([tcp(sources["suspect"], sources.host, TRAP)])
    daemon.expect("block", source=sources["suspect"], reason="suspect")
    wide = sources["fleet's /64"] if sources.host == HOST else sources.prefix("fleet's /64")
    offer_quorum(daemon, [sources["fleet"], wide])
    daemon.block(sources["manual"], sources["manual and feed"], sources.prefix("manual prefix"))
    offer_feed(daemon, "names", [sources["labelled"]])
    offer_feed(daemon, "drop", [sources["feed"], sources.prefix("feed's prefix"),
                                sources["scan and feed"], sources["manual and feed"]])
    wait_for(lambda: sources["feed"] in daemon.blocks(), "the feed")


def wanted():
    return {(kind, port) for kind, ports in REACHES.items() for port in ports}


def wanted_over_udp():
    return {(kind, port) for kind, port in wanted() if port != KNOWN or PRIVATE in REACHES[kind]}


def tcp_reach(net, sources):
    """Whose SYNs are answered. Those that should be are sent last, and are waited for."""
    pairs = sorted(((kind, port) for kind in REACHES for port in PORTS), key=wanted().__contains__)
    clients = {net.dial(sources[kind], sources.host, port): (kind, port) for kind, port in pairs}

    def answered():
        return {clients[client] for client in select.select([], clients, [], 0)[1]}

    with contextlib.suppress(AssertionError):
        wait_for(lambda: answered() >= wanted(), "the answers")
    result = answered()
    for client in clients:
        client.close()
    return result


def udp_reach(net, sources, servers):
    kinds = {sources[kind]: kind for kind in REACHES}
    arrived = set()

    def collect():
        while ready := select.select(servers, [], [], 0)[0]:
            arrived.add((kinds[ready[0].recv(64).decode()], ready[0].getsockname()[1]))
        return arrived >= wanted_over_udp()

    for source in kinds:
        with net.outside.bind_udp(0, source) as client:
            for port in PORTS:
                client.sendto(source.encode(), (sources.host, port))
    with contextlib.suppress(AssertionError):
        wait_for(collect, "the datagrams")
    return arrived


def dropped_by_nftables(net):
    listing = net.host.nft("list counter inet scanward blocked_packets")
    return int(re.search(r"packets (\d+)", listing)[1])


@contextlib.contextmanager
def sending_cookies(daemon, host):
    """Of the earliest kind that the back end and the site's firewall allow."""
    name = ("cookies_from_xdp" if daemon.backend == "xdp" else
            "cookies_sent" if daemon.net.firewall == "strict" else "cookies_early")
    with daemon.net.flooding("--source", EVERYWHERE if host == HOST else EVERYWHERE6,
                             "--port", f"{PORTS[0]}-{PORTS[-1]}",
                             "--rate", max(int(3000 / SLOW), 12 * COOKIE_RATE), target=host):
        wait_for(lambda: daemon.counter(name) > 5 * COOKIE_RATE, name)
        yield


@pytest.mark.parametrize("host", [HOST, HOST6], ids=["ipv4", "ipv6"])
class TestWhatGetsThrough:
    @pytest.fixture
    def sources(self, host):
        return Sources(host)

    @pytest.fixture
    def listeners(self, net):
        return {port: net.host.listen(port) for port in PORTS}

    @pytest.mark.firewalls("drop")
    def test_as_made_and_as_restored(self, net, scanward, sources, listeners):
        servers = [net.host.bind("::", port, socket.SOCK_DGRAM) for port in PORTS]
        start_and_block(scanward, sources, listeners, cookies=False)
        for restarted in False, True:
            if restarted:
                scanward.stop()
                scanward.start()
            before = dropped_by_nftables(net)
            assert tcp_reach(net, sources) == wanted()
            # XDP has a copy of every block, and leaves no SYN to nftables.
            assert (dropped_by_nftables(net) == before) == (scanward.backend == "xdp")
            assert udp_reach(net, sources, servers) == wanted_over_udp()

    @pytest.mark.flood
    @pytest.mark.firewalls("drop", "strict")
    def test_with_cookies(self, net, scanward, sources, listeners):
        net.accept_xdp_frames()
        start_and_block(scanward, sources, listeners, cookies=True)
        with sending_cookies(scanward, sources.host):
            assert tcp_reach(net, sources) == wanted()
