"""A SYN flood on an open port is reported, and with `protect` it keeps no honest client out."""

import contextlib
import os
import re
import select
import socket
import struct
import threading

import pytest

from net.flooding import EVERYWHERE, EVERYWHERE6
from net.marks import long, once
from net.network import (BYSTANDER, BYSTANDER6, GATEWAY, HOST, HOST6, INSIDE, OUTPUT_FIREWALL,
                         SCANNER, SCANNER6, SILENT, Session, host_for)
from net.test_firewalls import FIREWALLD, Firewalld, Iptables, LegacyIptables, Ufw
from tools.packets import tcp
from tools.program import PATIENCE_S, SLOW, wait_for

# The other back ends answer as nflog does.
pytestmark = [pytest.mark.flood, pytest.mark.backends("nflog", "xdp")]
every_backend = pytest.mark.backends("nflog", "xdp", "packet", "nfqueue")
# Behind the first, synproxy answers early, and behind the second, late.
both_ways = pytest.mark.firewalls("drop", "strict")
own_firewall = pytest.mark.firewalls("none")
both_families = pytest.mark.parametrize("host, client, villain",
                                        [(HOST, BYSTANDER, SCANNER), (HOST6, BYSTANDER6, SCANNER6)],
                                        ids=["ipv4", "ipv6"])

PORT, RATE = 8000, 200
FLOOD_RATE = max(int(10_000 / SLOW ** 2), 3 * RATE)
FORGED = {HOST: EVERYWHERE, HOST6: EVERYWHERE6}
# The cloak would drop the flood, whose SYNs are crafted. test_cloak.py has the two together.
PROTECT = ("[block]\ncloak = no\n"
           f"[synguard]\nmode = protect\nports = {PORT}-{PORT + 1}\nrate = {RATE}\n")
WATCH = PROTECT.replace("protect", "watch")
SYSCTLS = {"ipv4/tcp_syncookies": (0, 1), "ipv4/tcp_timestamps": (1, 2)}


def site(rules, hook="input", priority="filter", policy="drop"):
    return f"""table inet strict {{ chain {hook} {{
        type filter hook {hook} priority {priority}; policy {policy}
        ct state established,related accept
        meta l4proto ipv6-icmp accept
        {rules}
    }}; }}"""


BY_STATE = site(f"""iif lo accept
    ct state invalid drop
    ct state new tcp flags & (syn | ack) != syn drop
    iifname wan tcp dport {PORT} ct state new accept""")


def protect(scanward, settings=PROTECT):
    scanward.net.accept_xdp_frames()
    scanward.configure(settings)
    return scanward.start()


def await_cookies(daemon, late=False):
    """Waits for the cheapest kind that the test's firewall allows, unless `late` ones will do."""
    name = "cookies_sent"
    if not late and daemon.backend == "xdp":
        name = "cookies_from_xdp"
    elif not late and daemon.net.firewall != "strict":
        name = "cookies_early"
    before = daemon.counter(name)
    wait_for(lambda: daemon.counter(name) > before + RATE, name)


def flood(net, host=HOST, port=PORT):
    return net.flooding("--source", FORGED[host], "--port", port, "--rate", FLOOD_RATE,
                        target=host)


@contextlib.contextmanager
def guarded_flood(daemon, host=HOST, late=False):
    with flood(daemon.net, host):
        await_cookies(daemon, late and daemon.backend != "xdp")
        yield


def greet(net, source, listener):
    """Like net.connect(), but the client speaks at once, and so makes up for a lost ACK."""
    client = net.dial(source, host_for(source), PORT)
    client.sendall(b"hello")
    server, peer = listener.accept()
    assert peer[0].endswith(source) and peer[1] == client.getsockname()[1]
    with net.host.adopt(server).makefile("rb") as stream:
        assert stream.read(5) == b"hello"
    session = Session(client, server)
    session.talk()
    return session


def connect_by_cookie(daemon, client, listener):
    before = daemon.counter("cookie_connections")
    session = greet(daemon.net, client, listener)
    assert daemon.counter("cookie_connections") > before
    return session


def assert_stays_out(net, villain, client, listener):
    """An early cookie may make connect() succeed, so look at what the server gets."""
    with net.dial(villain, host_for(villain), PORT) as refused:
        if select.select([], [refused], [], 0.2)[1]:
            refused.send(b"?")
        greet(net, client, listener)
        # Long enough for the refused client to try again.
        assert not select.select([listener], [], [], 1.5)[0]


def options_of(sock):
    """From struct tcp_info: the TCPI_OPT_ bits, the window shifts, the MSS and retransmissions."""
    return struct.unpack("5xBB9xI80xI", sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104))


def assert_carries_bulk(session):
    data = os.urandom(1 << 20)
    for sender, receiver in (session.client, session.server), (session.server, session.client):
        thread = threading.Thread(target=sender.sendall, args=(data,))
        thread.start()
        with receiver.makefile("rb") as stream:
            assert stream.read(len(data)) == data
        thread.join()


def await_fallback(daemon, reason):
    daemon.syslog.expect(reason)
    status = daemon.status()
    assert status["synguard"] == "watch" and reason in status["troubles"][0]


# Watching

@once
@every_backend
@both_families
@long
def test_watch_reports_a_flood_and_changes_nothing(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    scanward.configure(WATCH)
    daemon = scanward.start()
    with flood(net, host):
        assert daemon.expect("synflood", port=PORT)["rate"] > RATE
        net.connect(client, listener)

    assert daemon.status()["synguard"] == "watch"
    assert daemon.counter("cookies_sent") == 0 and net.host.read_sysctl("ipv4/tcp_timestamps") == 1
    assert "synproxy" not in net.host.nft("list ruleset")
    daemon.expect("synflood_end", port=PORT)


@once
def test_a_syn_to_a_routed_host_counts_once(net, scanward):
    scanward.start("synguard.rate=4")
    net.add_silent_host()
    net.outside.send([tcp(BYSTANDER, SILENT, PORT, sport=sport) for sport in range(2000, 2200)])
    listing = net.host.nft("list set inet scanward syns")
    assert 150 < int(re.search(rf"{PORT} counter packets (\d+)", listing)[1]) <= 200


# Protecting

@every_backend
@pytest.mark.firewalls("drop", "strict", "none")
@both_families
@long
def test_honest_clients_get_through_a_flood(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        for _ in range(500):
            greet(net, client, listener).close()
        # Ten times the flood that the table may hold, and longer than the rules keep at it alone.
        for seconds in range(1, 8):
            wait_for(lambda: daemon.counter("cookies_sent") > seconds * FLOOD_RATE,
                     f"{seconds} seconds' worth of flood")
        entries = net.host.read_sysctl("netfilter/nf_conntrack_count")
        assert daemon.expect("synflood", port=PORT)["rate"] > RATE
        status = daemon.status()

    assert entries < 500 + 3 * RATE
    assert status["counters"]["cookie_connections"] >= 500
    assert (status["synguard"], status["synfloods"]) == ("protect", 1)
    assert not daemon.findings()


@once
@both_families
@long
def test_syns_below_the_rate_take_their_normal_path(net, scanward, host, client, villain):
    listener, other = net.host.listen(PORT), net.host.listen(PORT + 1)
    daemon = protect(scanward)
    for _ in range(RATE // 2):
        net.connect(client, listener).close()
    assert daemon.counter("cookies_sent") == 0

    with guarded_flood(daemon, host):
        net.connect(client, other)
    daemon.expect("synflood_end", port=PORT)
    wait_for(lambda: "elements" not in net.host.nft("list set inet scanward flooded"), "calm")
    net.connect(client, listener)
    assert daemon.counter("cookie_connections") == 0


@both_ways
@both_families
@pytest.mark.parametrize("mtu, settings", [
    (1500, {}), (1340, {"ipv4/tcp_rmem": "4096 131072 134217728", "ipv4/tcp_sack": 0})])
@pytest.mark.parametrize("backlog", [8, 4096], ids=["full", "roomy"])
def test_tcp_options_survive(net, scanward, host, client, villain, mtu, settings, backlog):
    net.host.ip(f"link set wan mtu {mtu}")
    net.host.sysctl(settings)
    net.outside.sysctl({"ipv4/tcp_rmem": "4096 131072 500000000"})
    listener = net.host.listen(PORT)
    listener.listen(backlog)
    daemon = protect(scanward)
    usual = net.connect(client, listener)
    with guarded_flood(daemon, host):
        session = connect_by_cookie(daemon, client, listener)

        assert options_of(usual.client)[0] & 7 == (5 if settings else 7)
        assert options_of(session.client)[:3] == options_of(usual.client)[:3]
        assert options_of(session.server)[:3] == options_of(usual.server)[:3]
        assert_carries_bulk(session)


@once
@pytest.mark.backends("nflog")
@pytest.mark.parametrize("change", [
    "link set wan mtu 1340", f"route change default via {GATEWAY} mtu 1340",
    f"route add {BYSTANDER} via {GATEWAY} mtu 1340"], ids=["link", "default route", "own route"])
def test_segments_follow_an_mtu_that_shrinks(net, scanward, change):
    def is_wide():
        return '"wan"' in net.host.nft("list set inet scanward wide_uplinks")

    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    assert is_wide()
    net.host.ip(change)
    wait_for(lambda: not is_wide(), "the change to be noticed")
    with guarded_flood(daemon):
        session = connect_by_cookie(daemon, BYSTANDER, listener)
    headers_bytes = 20 + 20 + 12
    assert options_of(session.client)[2] == 1340 - headers_bytes


@both_ways
@both_families
def test_port_without_a_listener_is_never_answered_for(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        listener.close()
        with pytest.raises(ConnectionRefusedError):
            net.outside.bind(client).connect((host, PORT))


@both_ways
@both_families
@pytest.mark.parametrize("bound", [True, False], ids=["one address", "all addresses"])
def test_client_may_use_its_port_again(net, scanward, host, client, villain, bound):
    net.outside.sysctl({"ipv4/tcp_max_tw_buckets": 0})
    listener = net.host.listen(PORT, host if bound else "::")
    daemon = protect(scanward)
    with guarded_flood(daemon, host, late=bound):
        for _ in range(10):
            with net.outside.bind(client, 40000) as sock:
                sock.connect((host, PORT))
                sock.sendall(b"?")
                server, _ = listener.accept()
                assert net.host.adopt(server).recv(1) == b"?"
                Session(sock, server).talk()
                sock.shutdown(socket.SHUT_WR)
                assert server.recv(1) == b""
                server.close()
                assert sock.recv(1) == b""


@both_ways
@both_families
def test_client_whose_ack_is_lost_gets_through(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    net.outside.nft(f"""table inet lossy {{ chain output {{
        type filter hook output priority filter
        tcp dport {PORT} tcp flags == ack limit rate 1/hour burst 1 packets counter drop
    }}; }}""")
    with guarded_flood(daemon, host):
        assert_carries_bulk(connect_by_cookie(daemon, client, listener))
    assert "counter packets 1 " in net.outside.nft("list ruleset")


@both_ways
@both_families
def test_client_gets_through_once_a_busy_listener_has_room(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        listener.listen(0)
        net.dial(villain, host, PORT).sendall(b"first")
        assert select.select([listener], [], [], PATIENCE_S)[0]
        net.dial(client, host, PORT).sendall(b"?")
        wait_for(lambda: daemon.counter("cookies_valid") > 1, "the second client's cookie")
        listener.accept()[0].close()
        assert net.host.adopt(listener.accept()[0]).recv(1) == b"?"


@both_ways
@both_families
def test_checksums_hold_where_no_hardware_vouches_for_them(net, scanward, host, client, villain):
    net.outside.run("ethtool", "--features", "eth0", "tx", "off")
    net.host.run("ethtool", "--features", "wan", "rx", "off")
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        # A wrong checksum costs every connection a retransmission, and a busy machine only some.
        assert any(options_of(connect_by_cookie(daemon, client, listener).client)[3] == 0
                   for _ in range(5))


@once
def test_saved_ruleset_loads_again(net, scanward):
    protect(scanward)
    saved = net.host.nft("list ruleset")
    net.inside.nft(saved)
    assert "@th,104,8 set 0x2" in net.inside.nft("list ruleset")


@both_ways
def test_only_this_host_is_answered_for(net, scanward):
    net.host.listen(PORT)
    inside = net.inside.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon):
        net.connect(BYSTANDER, inside, INSIDE[0])
    assert daemon.counter("cookie_connections") == 0


@once
def test_port_that_is_published_for_one_client_stays_so(net, scanward):
    local, inside = net.host.listen(PORT), net.inside.listen(PORT)
    net.host.nft(f"""table ip published {{ chain prerouting {{
        type nat hook prerouting priority dstnat
        ip saddr {SCANNER} tcp dport {PORT} dnat to {INSIDE[0]}
    }}; }}""")
    daemon = protect(scanward)
    with flood(net):
        daemon.expect("synflood", port=PORT)
        net.connect(SCANNER, inside)
        connect_by_cookie(daemon, BYSTANDER, local)


@both_ways
@both_families
def test_blocks_hold_on_a_guarded_port(net, scanward, host, client, villain):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        connect_by_cookie(daemon, villain, listener)
        daemon.command("block", villain)
        assert net.is_shut_out(villain, listener)


@once
@pytest.mark.backends("nflog")
def test_source_that_a_feed_blocks_gets_no_early_cookie(net, scanward, relay):
    listener = net.host.listen(PORT)
    net.host.write("/run/listed", SCANNER + "\n")
    daemon = protect(scanward, PROTECT + "[feed listed]\nsource = /run/listed\n")
    relay.start()
    wait_for(lambda: SCANNER in net.host.nft("list set inet scanward feed4"), "the feed")
    with guarded_flood(daemon):
        for source_port in 20, 40000:
            client = net.outside.bind(SCANNER, source_port)
            client.setblocking(False)
            client.connect_ex((HOST, PORT))
            connect_by_cookie(daemon, BYSTANDER, listener)
            assert not select.select([], [client], [], 0)[1]


@own_firewall
@pytest.mark.parametrize("address", ["::", HOST])
def test_connection_that_conntrack_does_not_know_goes_on(net, scanward, address):
    listener = net.host.listen(PORT, address)
    older = net.connect(BYSTANDER, listener)
    daemon = protect(scanward)
    with guarded_flood(daemon, late=address == HOST):
        older.talk()
        connect_by_cookie(daemon, BYSTANDER, listener)
    assert daemon.status()["synguard"] == "protect"


# Beside the site's firewall

@every_backend
@own_firewall
@both_families
@pytest.mark.parametrize("refusal", ["drop", "tcp flags & (syn | ack) == syn drop"])
@pytest.mark.parametrize("late", [False, True], ids=["early", "late"])
def test_refused_client_stays_out(net, scanward, host, client, villain, refusal, late):
    listener = net.host.listen(PORT, host if late else "::")
    net.host.nft(site(f"iif lo accept; ip{'6' * (':' in host)} saddr {villain} {refusal}",
                      policy="accept"))
    daemon = protect(scanward)
    with guarded_flood(daemon, host, late):
        assert_stays_out(net, villain, client, listener)
    assert daemon.status()["synguard"] == "protect"


@own_firewall
@pytest.mark.parametrize("flags", ["0x30", "0x11"], ids=["urg", "fin"])
def test_refused_client_stays_out_whatever_flags_return_its_cookie(net, scanward, flags):
    listener = net.host.listen(PORT)
    net.host.nft(site(f"ip saddr {SCANNER} tcp flags & (syn | ack) == syn drop", policy="accept"))
    net.outside.nft(f"""table ip odd {{ chain output {{
        type filter hook output priority filter
        ip saddr {SCANNER} tcp flags & (syn | ack) == ack @th,104,8 set {flags}
    }}; }}""")
    with guarded_flood(protect(scanward)):
        assert_stays_out(net, SCANNER, BYSTANDER, listener)


@once
@pytest.mark.backends("nflog")
@pytest.mark.parametrize("rules", [
    OUTPUT_FIREWALL, site("ct state new accept; iif lo accept", priority=-20),
    site("ct state new accept; iif lo accept", "prerouting", "mangle")],
    ids=["output", "input", "prerouting"])
def test_rule_that_would_refuse_an_untracked_syn_ends_early_cookies(net, scanward, rules):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon):
        net.host.nft(rules)
        connect_by_cookie(daemon, BYSTANDER, listener)
        early = daemon.counter("cookies_early")
        await_cookies(daemon, late=True)
        assert daemon.counter("cookies_early") == early


class NftablesByState:
    def __init__(self, host):
        self.start = lambda: host.nft(BY_STATE)


IPTABLES_BY_STATE = f"""*filter
:INPUT DROP
-A INPUT -i lo -j ACCEPT
-A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
-A INPUT -p tcp --syn --dport {PORT} -m conntrack --ctstate NEW -j ACCEPT
COMMIT
"""


class IptablesByState(Iptables):
    rules = IPTABLES_BY_STATE


class LegacyIptablesByState(LegacyIptables):
    rules = IPTABLES_BY_STATE


@own_firewall
@pytest.mark.parametrize("first", ["firewall", "daemon"])
@pytest.mark.parametrize("kind", [NftablesByState, IptablesByState, LegacyIptablesByState, Ufw,
                                  FIREWALLD])
def test_cookies_pass_a_firewall_that_accepts_by_state(net, scanward, kind, first):
    strict, listener = kind(net.host), net.host.listen(PORT)
    if first == "firewall":
        strict.start()
    daemon = protect(scanward)
    if first == "daemon":
        strict.start()

    for host, client in (HOST, BYSTANDER), (HOST6, BYSTANDER6):
        with flood(net, host):
            await_cookies(daemon, late=kind is LegacyIptablesByState or (
                kind in (Ufw, Firewalld) and daemon.backend != "xdp"))
            connect_by_cookie(daemon, client, listener)
    assert daemon.status()["synguard"] == "protect"


@own_firewall
@pytest.mark.parametrize("rules, reason", [
    (site("ct state new tcp option maxseg missing drop", "prerouting", "mangle", "accept"),
     "drops the ACKs"),
    (site(f"iifname wan tcp dport {PORT} accept"), "on loopback")], ids=["ack", "loopback"])
def test_falls_back_where_the_firewall_breaks_cookies(net, scanward, rules, reason):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon):
        connect_by_cookie(daemon, BYSTANDER, listener)
        daemon.expect("synflood", port=PORT)
        net.host.nft(rules)
        wait_for(lambda: net.dial(BYSTANDER, HOST, PORT) and daemon.status()["troubles"],
                 "the guard to give up")
        await_fallback(daemon, reason)
        net.connect(SCANNER, listener)

        net.host.nft("delete table inet strict")
        daemon.command("reload")
        await_cookies(daemon, late=True)
        connect_by_cookie(daemon, SCANNER, listener)
    daemon.syslog.expect("protects again")


@once
def test_falls_back_while_conntrack_picks_nothing_up(net, scanward):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    net.host.sysctl({"netfilter/nf_conntrack_tcp_loose": 0})
    await_fallback(daemon, "nf_conntrack_tcp_loose is 0")
    with flood(net):
        daemon.expect("synflood", port=PORT)
        net.connect(BYSTANDER, listener)
        assert daemon.counter("cookies_sent") == 0

        net.host.sysctl({"netfilter/nf_conntrack_tcp_loose": 1})
        await_cookies(daemon)
        connect_by_cookie(daemon, BYSTANDER, listener)


@both_ways
def test_forged_acks_neither_connect_nor_end_the_guard(net, scanward):
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon):
        net.outside.send((tcp("198.18.0.1", HOST, PORT, "A", sport=2000 + n, ack=n)
                          for n in range(300)), rate=100)
        assert not select.select([listener], [], [], 0)[0]
        assert daemon.status()["synguard"] == "protect"
        connect_by_cookie(daemon, BYSTANDER, listener)


@once
@pytest.mark.backends("xdp")
def test_synproxy_takes_over_where_xdp_cannot_send(net, scanward):
    listener = net.host.listen(PORT)
    scanward.configure(PROTECT)
    daemon = scanward.start()
    with flood(net):
        daemon.syslog.expect("drops what XDP sends")
        connect_by_cookie(daemon, BYSTANDER, listener)
    assert daemon.status()["synguard"] == "protect"


@once
@both_families
@pytest.mark.parametrize("setting", ["timestamps", "sack", "window_scaling"])
def test_client_without_an_option_gets_through(net, scanward, host, client, villain, setting):
    net.outside.sysctl({f"ipv4/tcp_{setting}": 0})
    listener = net.host.listen(PORT)
    daemon = protect(scanward)
    with guarded_flood(daemon, host):
        session = connect_by_cookie(daemon, client, listener)
        bits = {"timestamps": 0, "sack": 5, "window_scaling": 3}[setting]
        assert options_of(session.client)[0] & 7 == options_of(session.server)[0] & 7 == bits
        assert_carries_bulk(session)


# Its life

@once
@pytest.mark.parametrize("ending", ["stop", "reload", "kill and watch", "kill and stop"])
def test_sysctls_are_set_logged_and_put_back(net, scanward, ending):
    net.host.sysctl({key: old for key, (old, _) in SYSCTLS.items()})
    daemon = protect(scanward)
    for key, (old, new) in SYSCTLS.items():
        assert net.host.read_sysctl(key) == new
        daemon.syslog.expect(f"{key.replace('/', '.')} set from {old} to {new}, so that")

    if ending in ("reload", "kill and watch"):
        daemon.configure(WATCH)
    if "kill" in ending:
        daemon.kill()
        daemon.start()
    if "stop" in ending:
        daemon.stop()
    if ending == "reload":
        daemon.command("reload")
    for key, (old, _) in SYSCTLS.items():
        daemon.syslog.expect(f"{key.replace('/', '.')} put back to {old}")
        assert net.host.read_sysctl(key) == old


@once
def test_reload_and_repair_keep_the_guard_and_its_connections(net, scanward):
    listener = net.host.listen(PORT)
    daemon = protect(scanward, WATCH)
    daemon.configure(PROTECT)
    daemon.command("reload")
    with guarded_flood(daemon):
        sessions = [connect_by_cookie(daemon, BYSTANDER, listener) for _ in range(10)]
        daemon.command("reload")
        await_cookies(daemon)
        connect_by_cookie(daemon, BYSTANDER, listener)

        net.host.nft("flush ruleset\n" + BY_STATE)
        daemon.expect("repaired")
        await_cookies(daemon)
        connect_by_cookie(daemon, BYSTANDER, listener)
        for session in sessions:
            session.talk()

    daemon.stop()
    for session in sessions:
        session.talk()


@once
def test_rules_that_the_administrator_loads_protect_too(net, scanward):
    listener = net.host.listen(PORT)
    daemon = protect(scanward, PROTECT + "[capture]\nruleset = external\n")
    assert daemon.status()["synguard"] == "watch"

    net.host.nft(daemon.ruleset())
    wait_for(lambda: daemon.status()["synguard"] == "protect", "the guard")
    with guarded_flood(daemon):
        connect_by_cookie(daemon, BYSTANDER, listener)


@once
@pytest.mark.parametrize("ending", ["stop", "reload"])
def test_rules_that_the_administrator_loads_are_switched_off(net, scanward, ending):
    def is_armed():
        return "elements" in net.host.nft("list set inet scanward guarded")

    external = "[capture]\nruleset = external\n"
    scanward.configure(PROTECT + external)
    net.host.nft(scanward.ruleset())
    daemon = scanward.start()
    assert is_armed()

    daemon.configure(WATCH + external)
    if ending == "stop":
        daemon.stop()
    else:
        daemon.command("reload")
    assert not is_armed() and net.host.read_sysctl("ipv4/tcp_timestamps") == 1
