"""Anyone can forge a scan from any address. That must cut off nothing that matters."""

import time
from pathlib import Path

import pytest

from net.network import (CLOSED, GATEWAY, GATEWAY6, HOST, HOST6, INSIDE, INSIDE6, PUBLIC_PORTS,
                         RESOLVER, RESOLVER6, SCANNER, host_for)
from tools.packets import syns, tcp

BOTH_FAMILIES = pytest.mark.parametrize("victim", ["198.51.100.9", "2001:db8:9::9"])


@pytest.mark.smoke
def test_what_the_host_depends_on_is_spared(net, scanward):
    # Otherwise the kernel drops IPv4 packets from its own addresses before anyone sees them.
    net.host.sysctl({"ipv4/conf/wan/accept_local": 1})
    daemon = scanward.start("block.allow=198.51.100.0/25, 2001:db8:a::/48")

    for source in (GATEWAY, GATEWAY6, RESOLVER, RESOLVER6, HOST, HOST6, "198.51.100.127",
                   "2001:db8:a:1::1"):
        assert daemon.provoke(source, "spared")["reason"]
    daemon.provoke("198.51.100.128", "block")
    assert daemon.blocks().keys() == {"198.51.100.128"}


def test_host_may_scan_itself(net, daemon):
    for port in CLOSED:
        for address in HOST, HOST6:
            net.dial(address, address, port)
    assert not daemon.findings()


def test_new_gateway_resolver_and_address_are_spared(net, daemon):
    net.outside.ip("address add 192.0.2.2/24 dev eth0")
    net.host.ip("route replace default via 192.0.2.2", "address add 2001:db8::11/64 nodad dev wan")
    net.host.write("/etc/resolv.conf", "nameserver 192.0.2.54\n")

    for source in "192.0.2.2", "192.0.2.54", "2001:db8::11":
        daemon.provoke(source, "spared")
    assert not daemon.blocks()
    daemon.provoke(RESOLVER, "block")


@pytest.mark.firewalls("drop")
@pytest.mark.parametrize("early", [True, False], ids=["before the start", "while running"])
def test_gateways_behind_nexthop_objects_are_spared(net, scanward, early):
    net.host.sysctl({"ipv4/nexthop_compat_mode": 0})
    if not early:
        scanward.start()
    net.host.ip("nexthop add id 1 via 192.0.2.2 dev wan", "nexthop add id 2 via 192.0.2.3 dev wan",
                "nexthop add id 3 group 1/2", "route replace default nhid 3",
                "nexthop add id 6 via 2001:db8::2 dev wan", "route add 2001:db8:77::/48 nhid 6")
    daemon = scanward.start() if early else scanward
    for gateway in "192.0.2.2", "192.0.2.3", "2001:db8::2":
        assert daemon.provoke(gateway, "spared")["reason"] == "gateway"

    net.host.ip("nexthop replace id 2 via 192.0.2.4 dev wan")
    daemon.provoke("192.0.2.4", "spared")
    assert not daemon.blocks()


@pytest.mark.firewalls("drop")
@pytest.mark.backends("nflog")
def test_uplink_behind_a_nexthop_object_is_known(net, scanward):
    net.host.sysctl({"ipv4/nexthop_compat_mode": 0})
    net.host.ip(f"nexthop add id 1 via {GATEWAY} dev wan", "nexthop add id 2 group 1",
                "route replace default nhid 2", "route delete ::/0")
    scanward.start("synguard.mode=protect", "synguard.ports=80")
    assert '"wan"' in net.host.nft("list set inet scanward wide_uplinks")


def test_servers_behind_systemd_resolved_are_spared(net, scanward):
    upstream = Path("/run/systemd/resolve/resolv.conf")
    net.host.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    net.host.write(upstream, "nameserver 198.51.100.53\n")
    daemon = scanward.start()
    daemon.provoke("198.51.100.53", "spared")

    net.host.write(upstream, "nameserver 203.0.113.53\n")
    daemon.provoke("203.0.113.53", "spared")
    assert not daemon.blocks()


def test_allowed_address_inside_a_blocked_64_gets_through(net, scanward):
    service = net.host.listen(22)
    daemon = scanward.start("block.allow=2001:db8:2::53")
    net.outside.send(tcp(f"2001:db8:2::{port}", HOST6, port, syn_options=b"") for port in CLOSED)

    daemon.expect("block", source="2001:db8:2::/64")
    assert net.is_shut_out("2001:db8:2::54", service)
    net.connect("2001:db8:2::53", service)


@BOTH_FAMILIES
def test_host_still_reaches_a_blocked_server(net, daemon, victim):
    web, dns = net.outside.listen(8443), net.outside.bind_udp(53, victim)
    earlier = net.connect(host_for(victim), web, victim)
    daemon.provoke(victim)

    earlier.talk()
    net.connect(host_for(victim), web, victim)
    net.exchange(net.host.bind_udp(address=host_for(victim)), dns, victim)


@BOTH_FAMILIES
def test_administrator_who_is_logged_in_can_log_in_again(net, daemon, victim):
    ssh, other = net.host.listen(22), net.host.listen(8000)
    session = net.connect(victim, ssh)

    assert 22 in daemon.provoke(victim)["open_ports"]
    session.talk()
    net.connect(victim, ssh)
    assert net.is_shut_out(victim, other)


@pytest.mark.firewalls("drop")
def test_login_just_before_the_forgery_counts(net, daemon):
    """Within a millisecond of it, for some of these."""
    ssh, victims = net.host.listen(22), [f"198.51.100.{n}" for n in range(1, 41)]
    for victim in victims:
        forgery = list(syns(victim, HOST, CLOSED))
        net.dial(victim, HOST, 22)
        net.host.adopt(ssh.accept()[0])
        net.outside.send(forgery[:5])
        time.sleep(0.0005)
        net.outside.send(forgery[5:])

    assert all(22 in daemon.expect("block", source=victim)["open_ports"] for victim in victims)


@pytest.mark.firewalls("none")
def test_forwarded_login_in_a_flowtable_counts(net, daemon):
    if net.host.run("nft", "-f", "-", check=False, input="""table inet fast {
        flowtable ft { hook ingress priority 0; devices = { wan, lan }; }
        chain forward { type filter hook forward priority filter; flow add @ft; }
    }\n""").returncode:
        pytest.skip("this kernel has no flowtables")
    net.connect(SCANNER, net.inside.listen(22), INSIDE[0]).talk()
    assert "OFFLOAD" in net.host.run("conntrack", "--dump").stdout

    assert 22 in daemon.provoke(SCANNER)["open_ports"]


def test_forged_syn_is_not_a_login(net, daemon):
    ssh = net.host.listen(22)
    net.outside.send(syns(SCANNER, HOST, [22]))

    assert 22 not in daemon.provoke(SCANNER)["open_ports"]
    assert net.is_shut_out(SCANNER, ssh)


@BOTH_FAMILIES
def test_customer_keeps_the_public_ports(net, daemon, victim):
    http, https, quic = net.host.listen(80), net.host.listen(443), net.host.bind_udp(443)

    assert daemon.provoke(victim)["open_ports"] == PUBLIC_PORTS
    net.connect(victim, http)
    net.connect(victim, https)
    net.exchange(net.outside.bind_udp(address=victim), quic)


@pytest.mark.parametrize("client", [INSIDE[0], INSIDE6[0]])
def test_outsider_cannot_get_a_client_inside_blocked(net, daemon, client):
    daemon.provoke(client, "scan")
    assert daemon.findings() == {("scan", client)}

    net.inside.send(syns(client, host_for(client), CLOSED))
    daemon.expect("block", source=client)


@pytest.mark.firewalls("drop")
@pytest.mark.parametrize("protocol", ["bgp", "bird"])
def test_next_hop_of_a_bgp_route_is_spared(net, scanward, protocol):
    net.host.ip(f"route add 198.18.0.0/24 via 192.0.2.71 proto {protocol}")
    daemon = scanward.start()
    net.host.ip(f"route add 198.18.1.0/24 via 192.0.2.72 proto {protocol}")
    for peer in "192.0.2.71", "192.0.2.72":
        assert daemon.provoke(peer, "spared")["reason"] == "gateway"


@BOTH_FAMILIES
def test_flow_that_is_never_answered_outlasts_the_block(net, daemon, victim):
    """As those of syslog, VRRP and many tunnels are."""
    collector, sender = net.host.bind_udp(5060), net.outside.bind_udp(address=victim)
    sender.sendto(b"before", (host_for(victim), 5060))
    assert collector.recv(16) == b"before"
    daemon.provoke(victim)

    net.outside.bind_udp(address=victim).sendto(b"new", (host_for(victim), 5060))
    sender.sendto(b"after", (host_for(victim), 5060))
    assert collector.recv(16) == b"after"


@pytest.mark.firewalls("drop")
def test_clients_behind_nat64_are_told_apart(net, daemon):
    for n in range(1, 16):
        net.outside.send([tcp(f"64:ff9b::c633:64{n:02x}", HOST6, 600 + n)])
    daemon.provoke("64:ff9b::cb00:7142")
    assert daemon.blocks().keys() == {"64:ff9b::cb00:7142"}
