"""Ordinary traffic accuses nobody. suspicions() proves it with sentinel scans sent later."""

import random
import socket
import threading

import pytest

from net.network import HOST, HOST6, INSIDE, INSIDE6, host_for
from tools.packets import connects, tcp, udp
from tools.program import wait_for

CLIENT, CLIENT6 = "203.0.113.4", "2001:db8:4::4"
DNS_QUESTION = bytes.fromhex("1234 0100 0001 0000 0000 0000") + b"\7example\3org\0\0\1\0\1"
DNS_ANSWER = bytes.fromhex("1234 8183") + DNS_QUESTION[4:]
STUN_REQUEST = bytes.fromhex("0001 0000 2112a442") + bytes(range(12))

SILENCE = """table inet outage { chain input {
    type filter hook input priority filter; meta l4proto { tcp, udp } drop
}; }"""


# Clients of this host

@pytest.mark.smoke
def test_client_of_thirty_open_ports(net, daemon):
    for port in range(8000, 8030):
        service, datagram_service = net.host.listen(port), net.host.bind_udp(port)
        for client in CLIENT, CLIENT6:
            net.connect(client, service)
            net.exchange(net.outside.bind_udp(address=client), datagram_service)
    assert not daemon.suspicions()


def test_retries_and_a_handful_of_alternative_ports(net, daemon):
    for _ in range(200):
        net.dial("198.51.100.5", HOST, 601).close()
    for port in [587] * 30 + [25, 110, 143, 465, 993, 995] * 3:
        net.dial(CLIENT, HOST, port).close()
    assert not daemon.suspicions()


def test_download_sends_nothing_to_user_space(net, daemon):
    size_bytes, markers = 20 << 20, range(601, 606)
    session = net.connect(CLIENT, net.host.listen(443))
    sender = threading.Thread(target=session.server.sendall, args=[bytes(size_bytes)])
    sender.start()
    while size_bytes:
        size_bytes -= len(session.client.recv(1 << 20))
    sender.join()

    net.outside.send(connects(CLIENT, HOST, markers))
    wait_for(lambda: daemon.counter("probes") >= len(markers), "the markers to be counted")
    assert daemon.counter("probes") == len(markers)
    assert not daemon.findings()


def test_passive_ftp(net, daemon):
    control = net.connect(CLIENT, net.host.listen(21))
    for port in range(50000, 50050):
        with net.host.listen(port) as data:
            net.connect(CLIENT, data).close()
        control.talk()
    assert not daemon.suspicions()


@pytest.mark.heavy
def test_many_short_connections(net, daemon):
    service = net.host.listen(443)
    for _ in range(2000):
        net.connect(CLIENT, service).close()
    assert not daemon.suspicions()


def test_peers_keep_trying_a_port_that_has_closed(net, daemon):
    peers = {f"198.51.100.{n}": net.outside.bind_udp(6881, f"198.51.100.{n}")
             for n in range(1, 201)}
    with net.host.listen(6881) as stream, net.host.bind_udp(6881) as datagrams:
        for address, peer in peers.items():
            net.connect(address, stream).close()
            net.exchange(peer, datagrams)
    net.host.forget_flows()
    for address, peer in list(peers.items()) * 3:
        net.dial(address, HOST, 6881).close()
        peer.sendto(b"d1:ad2:id20:", (HOST, 6881))
    assert not daemon.suspicions()


def test_hole_punching(net, daemon):
    ports = random.Random(1).sample(range(32768, 61000), 16)
    net.outside.send(udp(CLIENT, HOST, port, sport=51820, data=STUN_REQUEST) for port in ports * 3)
    assert not daemon.suspicions()


def test_traceroute(net, daemon):
    net.outside.send(udp("203.0.113.8", HOST, 33434 + n, ttl=1 + n // 3) for n in range(30))
    for source, target in ("198.51.100.8", HOST), (CLIENT6, HOST6), ("2001:db8:8::8", INSIDE6[0]):
        net.outside.run("traceroute", "-n", "-s", source, "-m", 10, "-N", 30, "-w", 0.1, target)
    assert not daemon.suspicions(INSIDE[0])


def test_broadcast_and_multicast(net, daemon):
    everyone = "ff:ff:ff:ff:ff:ff"
    net.outside.send([udp("0.0.0.0", "255.255.255.255", 67, sport=68)] * 20, to=everyone)
    for source, target, mac in (("192.0.2.30", "192.0.2.255", everyone),
                                ("192.0.2.30", "255.255.255.255", everyone),
                                ("192.0.2.30", "224.0.0.251", "01:00:5e:00:00:fb"),
                                ("192.0.2.30", "224.0.0.1", "01:00:5e:00:00:01"),
                                ("fe80::30", "ff02::1", "33:33:00:00:00:01")):
        net.outside.send((udp(source, target, port) for port in range(130, 145)), to=mac)
    assert not daemon.suspicions()


# Answers to this host, or to somebody who forged its address

@pytest.mark.parametrize("forgotten", [False, True], ids=["remembered", "forgotten"])
def test_late_dns_answers(net, daemon, forgotten):
    answers = []
    for server in "198.51.100.53", "2001:db8:53::53":
        listener = net.outside.bind_udp(53, server)
        for _ in range(30):
            with net.host.bind_udp(address=host_for(server)) as client:
                client.sendto(DNS_QUESTION, (server, 53))
                answers.append((listener, listener.recvfrom(512)[1]))
    if forgotten:
        net.host.forget_flows()
    for listener, client in answers:
        listener.sendto(DNS_ANSWER, client)
    assert not daemon.suspicions()


def test_late_segments_of_forgotten_connections(net, daemon):
    late = []
    service = net.outside.listen(443)
    for server, flags, data in (("198.51.100.20", "R", b""), ("198.51.100.21", "RA", b""),
                                ("198.51.100.22", "FA", b""), ("198.51.100.23", "A", b""),
                                ("198.51.100.24", "PA", b"more"), ("2001:db8:20::1", "FA", b"")):
        for _ in range(30):
            session = net.connect(host_for(server), service, server)
            host, port = session.client.getsockname()[:2]
            late.append(tcp(server, host, port, flags, sport=443, data=data))
            # The server closes first, so that the host keeps no socket in TIME-WAIT.
            session.server.shutdown(socket.SHUT_WR)
            assert session.client.recv(1) == b""
            session.close()
    net.host.forget_flows()
    net.outside.send(late)
    assert not daemon.suspicions()


def test_backscatter(net, daemon):
    draw = random.Random(1)
    for victim, flags in ("198.51.100.80", "SA"), ("203.0.113.80", "RA"):
        net.outside.send(tcp(victim, target, draw.randrange(1, 65536), flags, sport=80)
                         for target in [HOST] * 120 + INSIDE * 3)
    assert not daemon.suspicions(INSIDE[0])


# On a router

def test_ports_published_by_dnat(net, daemon):
    ports, blocked = range(901, 913), "203.0.113.35"
    net.host.nft(f"""table ip nat {{ chain prerouting {{
        type nat hook prerouting priority dstnat
        ip daddr {HOST} tcp dport {ports[0]}-{ports[-1]} dnat to {INSIDE[0]}
    }}; }}""")
    # The daemon attends to changes of the rules before it answers.
    daemon.status()
    services = [net.inside.listen(port) for port in ports]
    for service in services:
        net.connect("198.51.100.35", service)
    assert not daemon.suspicions(INSIDE[0])

    daemon.provoke(blocked)
    assert net.is_shut_out(blocked, services[0])


@pytest.mark.firewalls("none")
@pytest.mark.parametrize("untracked", ["meta l4proto tcp", "iifname wan"])
def test_client_of_routed_hosts_that_the_site_leaves_untracked(net, daemon, untracked):
    net.host.nft(f"""table inet fast {{ chain prerouting {{
        type filter hook prerouting priority raw; {untracked} notrack
    }}; }}""")
    service = net.inside.listen(22)
    for target in INSIDE[:20]:
        net.connect(CLIENT, service, target).close()
    assert not daemon.suspicions(INSIDE[0])


@pytest.mark.long
def test_monitor_of_forty_hosts_and_their_outage(net, daemon):
    def poll():
        return [net.dial(monitor, target, 22) for monitor, targets in
                ((CLIENT, INSIDE), (CLIENT6, INSIDE6)) for target in targets]

    service = net.inside.listen(22)
    for _ in poll():
        service.accept()[0].close()
    assert not daemon.suspicions(INSIDE[0])

    net.inside.nft(SILENCE)
    poll()
    assert not daemon.suspicions(INSIDE[0])


@pytest.mark.parametrize("site", ["routed", "published", "on-an-uplink", "servers-speak-first"])
@pytest.mark.long
def test_outage_of_hosts_whose_monitor_connected_before_the_start(net, scanward, site):
    targets = INSIDE
    if site == "published":
        targets = [f"192.0.2.{n}" for n in range(100, 140)]
        net.publish(dict(zip(targets, INSIDE)))
    elif site == "on-an-uplink":
        net.host.ip("route add default via 10.0.0.254 metric 2000")
    routes = [(CLIENT, target) for target in targets] + [(CLIENT6, target) for target in INSIDE6]
    service = net.inside.listen(22)
    sessions = [net.connect(monitor, service, target) for monitor, target in routes]
    daemon = scanward.start()
    for session in sessions:
        session.talk(server_first=site == "servers-speak-first")
    assert not daemon.suspicions(INSIDE[0])

    net.inside.nft(SILENCE)
    for monitor, target in routes:
        net.dial(monitor, target, 22)
    assert not daemon.suspicions(INSIDE[0])


@pytest.mark.long
def test_clients_browse_and_then_the_uplink_fails(net, daemon):
    web, local_service = net.outside.listen(443), net.host.listen(22)
    for n in range(1, 41):
        net.connect(INSIDE[0], web, f"198.51.100.{n}").close()
        net.connect(INSIDE6[0], web, f"2001:db8:80::{n}").close()
    assert not daemon.suspicions(INSIDE[1])

    net.outside.nft(SILENCE)
    for n in range(1, 81):
        net.dial(INSIDE[0], f"198.51.100.{n}", 443)
        net.dial(INSIDE6[0], f"2001:db8:80::{n}", 443)
    daemon.settle(INSIDE[1])
    assert not daemon.events("block")
    net.connect(INSIDE[0], local_service)


def test_peer_to_peer_client_with_dead_peers_everywhere(net, daemon):
    draw = random.Random(1)
    for n in range(200):
        peer, port = f"198.18.{n}.{draw.randrange(1, 255)}", draw.randrange(1024, 65536)
        net.inside.send([tcp(INSIDE[0], peer, port), udp(INSIDE[0], peer, port, data=b"d1:ad2")])
    assert not daemon.suspicions(INSIDE[1])
