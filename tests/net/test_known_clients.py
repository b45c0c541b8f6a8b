"""A blocked source keeps the ports that it has really used, and gains none by scanning."""

import json
import re
import shutil
import socket
import struct
import time
import zlib

import pytest

from net.clock import FalseClock
from net.flooding import EVERYWHERE
from net.marks import heavy, long, once, one_backend
from net.network import (BYSTANDER, HOST, HOST6, INSIDE, INSIDE6, NEIGHBOUR6, PUBLIC_PORTS,
                         SCANNER, host_for)
from tools.packets import connects, tcp, udp
from tools.program import installed_paths, wait_for

ADMIN, ADMIN6 = "203.0.113.9", "2001:db8:9::9"
BOTH_FAMILIES = pytest.mark.parametrize("client", [ADMIN, ADMIN6])
no_firewall = pytest.mark.firewalls("none")
DAY_S, MAX_TCP = 86400, 65536
CLIENTS = installed_paths()["State"] / "clients"


def known_ports(daemon, source):
    return json.loads(daemon.command("why", "--json", source).stdout)["known_ports"]


def frame(daemon, source):
    """Gets it blocked, and returns the ports that it keeps beside the public ones."""
    block = daemon.provoke(source, ports=range(601, 631))
    return [port for port in block["open_ports"] if port not in PUBLIC_PORTS]


def sealed(line):
    return f"{line} {zlib.crc32(line.encode()):08x}\n"


def clients_file(lines):
    return "scanward-clients 1\n" + "".join(map(sealed, [*lines, "end"]))


def udp_is_shut_out(net, source, server):
    """Whether a bystander's datagram, which was sent later, is the first to arrive."""
    port = server.getsockname()[1]
    for sender in source, BYSTANDER:
        net.outside.bind_udp(address=sender).sendto(sender.encode(), (HOST, port))
    return server.recv(64) == BYSTANDER.encode()


# Who becomes known

@pytest.mark.smoke
@BOTH_FAMILIES
def test_administrator_who_logged_in_three_weeks_ago(net, scanward, client):
    ssh, database = net.host.listen(22), net.host.listen(8000)
    clock = FalseClock(net.host)
    daemon = scanward.start(under=clock.command)
    net.connect(client, ssh).close()
    daemon.stop()
    daemon.reboot()
    clock.set(21 * DAY_S)
    daemon.start(under=clock.command)

    assert frame(daemon, client) == known_ports(daemon, client) == [22]
    assert net.is_shut_out(client, database)
    net.connect(client, ssh)
    assert "known client of port 22/tcp: seen on 2 days" in daemon.command("why", client).stdout


@pytest.mark.firewalls("nat")
def test_published_and_routed_ports_count_as_they_were_dialled(net, daemon):
    web, ssh = net.inside.listen(443), net.inside.listen(22)
    net.connect(ADMIN, web, HOST, 8443).close()
    net.connect(ADMIN6, ssh, INSIDE6[0]).close()

    assert (frame(daemon, ADMIN), frame(daemon, ADMIN6)) == ([8443], [22])
    net.connect(ADMIN, web, HOST, 8443)
    net.connect(ADMIN6, ssh, INSIDE6[5])
    assert net.is_shut_out(ADMIN, ssh, INSIDE[0])


@one_backend
@pytest.mark.firewalls("drop", "none")
def test_idle_connections_that_are_older_than_the_daemon_count(net, scanward):
    ssh = net.host.listen(22)
    for client in ADMIN, ADMIN6:
        net.connect(client, ssh)
    net.connect(HOST, net.outside.listen(8000), SCANNER)
    daemon = scanward.start()

    assert frame(daemon, ADMIN) == frame(daemon, ADMIN6) == [22]
    assert known_ports(daemon, "0.0.0.0/0") == [22]


@BOTH_FAMILIES
def test_idle_tunnel_that_conntrack_has_forgotten(net, daemon, client):
    tunnel, peer = net.host.bind_udp(5060), net.outside.bind_udp(address=client)
    for _ in range(2):
        net.exchange(peer, tunnel)
    net.host.forget_flows()

    assert frame(daemon, client) == [5060]
    net.exchange(peer, tunnel)
    assert net.is_shut_out(client, net.host.listen(5060))


@once
def test_old_flows_go_on_and_new_ones_need_a_known_port(net, daemon):
    sip, calls = net.host.listen(5060), net.host.bind_udp(5060)
    phone = net.outside.bind_udp(address=SCANNER)
    session = net.connect(SCANNER, sip)
    net.exchange(phone, calls)
    assert frame(daemon, SCANNER) == [5060]

    session.talk()
    net.exchange(phone, calls)
    net.connect(SCANNER, sip)
    net.connect(SCANNER, net.host.listen(443))
    assert net.is_shut_out(SCANNER, net.host.listen(22))
    assert " 5060/udp" not in daemon.command("why", SCANNER).stdout
    assert udp_is_shut_out(net, SCANNER, calls)


@once
@one_backend
def test_ipv6_client_is_its_64_unless_it_is_a_neighbour(net, daemon):
    ssh = net.host.listen(22)
    net.connect("2001:db8:9::1", ssh).close()
    net.connect("2001:db8::53", ssh).close()

    assert (frame(daemon, ADMIN6), frame(daemon, NEIGHBOUR6)) == ([22], [])
    net.connect(ADMIN6, ssh)
    assert net.is_shut_out(NEIGHBOUR6, ssh)


@once
def test_login_with_a_syn_cookie_counts(net, scanward):
    ssh = net.host.listen(22)
    daemon = scanward.start("synguard.mode=protect", "synguard.ports=22", "synguard.rate=20",
                            "block.cloak=no")
    with net.flooding("--source", EVERYWHERE, "--port", 22, "--rate", 3000):
        wait_for(lambda: daemon.counter("cookies_sent"), "cookies")
        net.accept_xdp_frames()
        net.connect(ADMIN, ssh).close()
        assert known_ports(daemon, "0.0.0.0/0") == known_ports(daemon, ADMIN) == [22]
        assert frame(daemon, ADMIN) == [22]
        net.connect(ADMIN, ssh)


@once
@one_backend
@pytest.mark.parametrize("routed", [False, True])
def test_health_check_that_ends_with_a_reset(net, daemon, routed):
    server = (net.inside if routed else net.host).listen(8000)
    with net.dial(ADMIN, INSIDE[0] if routed else HOST, 8000) as check:
        net.host.adopt(server.accept()[0])
        check.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert frame(daemon, ADMIN) == [8000]


@once
@one_backend
@BOTH_FAMILIES
def test_fast_open_that_is_served_before_the_handshake_ends(net, daemon, client):
    """The client's ACK is held back, as by a long way. 0x207 saves it from fetching a cookie."""
    for node in net.host, net.outside:
        node.sysctl({"ipv4/tcp_fastopen": 0x207})
    server = net.host.listen(8000)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_FASTOPEN, 8)
    net.outside.nft("""table inet way { chain out { type filter hook output priority 0
        tcp dport 8000 tcp flags & syn == 0 drop; }; }""")
    asker = net.outside.bind(client)
    asker.sendto(b"?", socket.MSG_FASTOPEN, (host_for(client), 8000))
    with server.accept()[0] as answerer:
        answerer.sendall(answerer.recv(1))
    assert asker.recv(1) == b"?"
    assert frame(daemon, client) == [8000]


@once
@one_backend
@no_firewall
def test_local_client_of_a_port_that_leads_to_the_internet(net, daemon):
    net.host.nft(f"""table ip nat {{ chain prerouting {{ type nat hook prerouting priority dstnat
        tcp dport 2222 dnat to {SCANNER}:22; }}; }}""")
    net.connect(INSIDE[0], net.outside.listen(22), "10.0.0.1", 2222).close()
    assert known_ports(daemon, INSIDE[0]) == [2222]


# Who does not

@once
@one_backend
@no_firewall
def test_only_the_server_proves_a_handshake(net, daemon):
    """Conntrack is told to believe any ACK, as on many Kubernetes nodes."""
    ssh, inside = net.host.listen(22), net.inside.listen(22)
    net.host.sysctl({"netfilter/nf_conntrack_tcp_be_liberal": 1})
    for forged, target in ("240.0.0.9", HOST), ("240.0.0.10", INSIDE[0]):
        net.outside.send([tcp(forged, target, 22),
                          *(tcp(forged, target, 22, flags, seq=1001, ack=12345)
                            for flags in ("A", "PA", "FA")),
                          tcp(target, forged, 40000, "FA", sport=22)])
    net.connect(ADMIN, ssh).close()
    net.connect(ADMIN6, inside, INSIDE6[0]).close()
    daemon.stop()
    net.connect(BYSTANDER, ssh)
    daemon.start().stop()

    assert re.findall(r"(\S+) tcp 22 ", net.host.path(CLIENTS).read_text()) == [
        BYSTANDER, ADMIN, "2001:db8:9::/64"]


@one_backend
@pytest.mark.firewalls("drop", "none")
def test_forged_packets_make_no_known_client(net, daemon):
    net.host.listen(22), net.inside.listen(22), net.host.bind_udp(5060)
    forged = "240.0.0.9"
    for target in HOST, INSIDE[0]:
        net.outside.send([tcp(forged, target, 22),
                          *(tcp(forged, target, 22, flags, seq=1001, ack=12345)
                            for flags in ("A", "PA", "A", "FA")),
                          *[tcp(forged, target, 22, "A", sport=40001, ack=1)] * 3,
                          *[udp(forged, target, 5060, data=b"?")] * 3])
    net.connect(ADMIN, net.host.listen(8000))
    assert known_ports(daemon, "0.0.0.0/0") == [8000]


@once
@one_backend
def test_forged_udp_flows_cannot_crowd_a_login_out(net, daemon):
    server, sources = net.host.bind_udp(5060), [f"240.0.{n >> 8}.{n & 255}" for n in range(2500)]
    for source in sources:
        question = udp(source, HOST, 5060, data=b"?")
        net.outside.send([question])
        server.sendto(*server.recvfrom(16))
        net.outside.send([question])
        server.recv(16)
    net.connect(ADMIN, net.host.listen(22)).close()

    assert known_ports(daemon, ADMIN) == [22]
    assert "/tcp" not in daemon.command("why", EVERYWHERE).stdout
    assert known_ports(daemon, EVERYWHERE) == [5060]


@once
@one_backend
def test_nothing_is_kept_of_public_ports_or_of_what_leaves(net, scanward):
    far = net.outside.listen(22)
    net.connect(INSIDE[1], far, SCANNER)
    daemon = scanward.start()
    net.connect(ADMIN, net.host.listen(443))
    net.connect(INSIDE[0], far, SCANNER)
    net.connect(HOST, far, SCANNER)
    net.connect(HOST, net.host.listen(8000), HOST)
    assert known_ports(daemon, "0.0.0.0/0") == []


@once
def test_port_that_a_slow_scan_has_found_is_not_kept(net, daemon):
    ssh, found = net.host.listen(22), net.host.listen(8000)
    net.connect(SCANNER, ssh).close()
    net.outside.send(connects(SCANNER, HOST, [701, 702]))
    wait_for(lambda: "No evidence" not in daemon.command("why", SCANNER).stdout, "the failure")
    time.sleep(0.05)
    session = net.connect(SCANNER, found)
    wait_for(lambda: "8000" in net.host.nft("list set inet scanward known4"), "the kernel")

    assert frame(daemon, SCANNER) == [22]
    session.talk()
    assert known_ports(daemon, SCANNER) == [22] and net.is_shut_out(SCANNER, found)
    daemon.stop()
    assert known_ports(daemon.start(), SCANNER) == [22]


def assert_connect_scan_keeps_nothing(net, daemon, target):
    """It connects within microseconds of its first failure."""
    found = net.node_of(target).listen(8001)
    net.outside.ip(f"address add {SCANNER}/32 dev eth0",
                   f"route add {target} via {HOST} src {SCANNER}")
    net.outside.run("nmap", "-n", "-Pn", "-sT", "-r", "-p", "8000-8040", "--max-retries=0",
                    "--max-rtt-timeout=100ms", "--min-rate=5000", target)
    net.host.adopt(found.accept()[0])
    assert daemon.expect("block", source=SCANNER)["open_ports"] == PUBLIC_PORTS
    assert net.is_shut_out(SCANNER, found, target)


def test_connect_scan_of_this_host_keeps_nothing(net, daemon):
    assert_connect_scan_keeps_nothing(net, daemon, HOST)


@once
@one_backend
def test_port_that_a_scanner_reaches_while_its_block_is_on_the_way_is_not_kept(net, scanward):
    net.host.prioritise()
    daemon, found = scanward.start("block.cloak=no"), net.host.listen(8001)
    probes = connects(SCANNER, HOST, range(601, 645))
    with daemon.frozen():
        net.outside.send(probes)
        net.connect(SCANNER, found).close()
    daemon.expect("exposed", source=SCANNER)
    assert known_ports(daemon, SCANNER) == [] and net.is_shut_out(SCANNER, found)


@once
def test_connect_scan_of_a_routed_host_keeps_nothing(net, daemon):
    assert_connect_scan_keeps_nothing(net, daemon, INSIDE[0])


@once
@one_backend
def test_session_that_outlasts_a_minute_is_no_part_of_a_scan(net, scanward):
    """Or one forged packet a day would keep an administrator from ever being known."""
    clock = FalseClock(net.host, steady_too=True)
    daemon = scanward.start(under=clock.command)
    net.outside.send(connects(ADMIN, HOST, [701]))
    net.connect(ADMIN, net.host.listen(22))
    assert known_ports(daemon, ADMIN) == [22]
    clock.set(DAY_S)
    wait_for(lambda: "on 2 days" in daemon.command("why", ADMIN).stdout, "the idle session")
    assert frame(daemon, ADMIN) == [22]


@once
@one_backend
def test_block_by_hand_closes_known_ports_and_names_open_sessions(net, scanward):
    ssh = net.host.listen(22)
    daemon = scanward.start("block.allow=203.0.113.1")
    session = net.connect(ADMIN, ssh)
    net.connect("203.0.113.1", ssh)
    net.connect("203.0.113.2", ssh).close()

    for blocked in ADMIN, "203.0.113.0/24":
        said = daemon.block(blocked).stdout
        assert re.findall(r"(\S+) has an open session on port (\d+)", said) == [(ADMIN, "22")]
    assert "session" not in daemon.block("198.51.100.7").stdout
    session.talk()
    assert net.is_shut_out(ADMIN, ssh)


# Friends who fail

@no_firewall
def test_mail_peer_that_has_never_connected(net, daemon):
    frame(daemon, SCANNER)
    net.connect(SCANNER, net.host.listen(25))
    net.connect(SCANNER, net.host.listen(53))
    net.exchange(net.outside.bind_udp(address=SCANNER), net.host.bind_udp(53))


@once
@long
@pytest.mark.skipif(not shutil.which("vsftpd"), reason="vsftpd is not installed")
def test_passive_ftp_behind_a_firewall_that_drops_it(net, daemon):
    net.host.write("/run/ftp/file", "text\n")
    net.host.write("/run/vsftpd.conf", "\n".join([
        "listen=YES", "anonymous_enable=YES", "no_anon_password=YES", "anon_root=/run/ftp",
        "run_as_launching_user=YES", "isolate=NO", "isolate_network=NO", "seccomp_sandbox=NO",
        "max_per_ip=0", "pasv_min_port=30000", "pasv_max_port=35000", ""]))
    net.host.spawn("vsftpd", "/run/vsftpd.conf")
    wait_for(lambda: ":21 " in net.host.run("ss", "-Hltn").stdout, "vsftpd")

    for times in 12, 60:
        log = net.outside.run(
            "curl", "--verbose", "--silent", "--interface", ADMIN, "--connect-timeout", 2,
            "--max-time", 2, "--parallel", *[f"ftp://{HOST}/file"] * times, check=False).stderr
        assert "Entering Extended Passive Mode" in log
        daemon.settle()
        with net.dial(ADMIN, HOST, 21) as control:
            assert control.recv(3) == b"220"
    assert frame(daemon, ADMIN) == [21]


@no_firewall
def test_cluster_member_keeps_its_port_on_every_host(net, daemon):
    cluster = net.inside.listen(5701)
    for host in INSIDE[:9]:
        net.connect(ADMIN, cluster, host).close()
        for port in 5702, 5703:
            net.dial(ADMIN, host, port)
    assert frame(daemon, ADMIN) == [5701]
    for host in INSIDE[:10]:
        net.connect(ADMIN, cluster, host)


@pytest.mark.firewalls("nat")
def test_peer_that_redials_stale_nat_ports(net, daemon):
    def dial_out():
        client = net.dial(INSIDE[0], ADMIN, 6881)
        net.outside.adopt(peer.accept()[0]).sendall(b"?")
        assert client.recv(1) == b"?"

    peer = net.outside.listen(6881)
    dial_out()
    for port in range(32768, 61000, 700):
        net.dial(ADMIN, HOST, port)
    daemon.expect("block", source=ADMIN)
    dial_out()


@once
def test_administrator_who_knocks(net, scanward):
    ssh = net.host.listen(22)
    daemon = scanward.start("block.suspects=yes")
    net.connect(ADMIN, ssh).close()
    for port in 100, 200, 300, 400:
        net.dial(ADMIN, HOST, port)

    assert 22 in daemon.expect("block", source=ADMIN, reason="suspect")["open_ports"]
    net.connect(ADMIN, ssh)


@no_firewall
@pytest.mark.parametrize("guest, neighbour, router, far", [
    (INSIDE[0], INSIDE[1], "10.0.0.1", SCANNER), (INSIDE6[0], INSIDE6[1], HOST6, ADMIN6)],
    ids=["IPv4", "IPv6"])
def test_guest_who_scans_the_router_keeps_the_internet(net, daemon, guest, neighbour, router, far):
    net.inside.run("nmap", "-n", "-Pn", "-sT", "-F", "-e", "eth0", "-S", guest, "--max-retries=0",
                   "--max-rtt-timeout=100ms", "--min-rate=500", *["-6"] * (":" in guest), router)
    daemon.expect("block", source=guest)

    panel = net.host.listen(8000)
    with net.dial(guest, router, 8000) as refused:
        net.connect(neighbour, panel, router)
        with pytest.raises(OSError, match="not connected"):
            refused.getpeername()
    net.connect(guest, net.outside.listen(22), far)
    net.exchange(net.inside.bind_udp(address=guest), net.outside.bind_udp(3478, far), far)
    net.exchange(net.inside.bind_udp(address=guest), net.host.bind_udp(53, router), router)
    client_port, server_port = (546, 547) if ":" in guest else (68, 67)
    net.exchange(net.inside.bind_udp(client_port, guest), net.host.bind_udp(server_port, router),
                 router)


# For how long

@once
@one_backend
def test_client_is_forgotten_but_not_by_a_wrong_date(net, scanward):
    ssh, clock = net.host.listen(22), FalseClock(net.host)
    daemon = scanward.start(under=clock.command)
    net.connect(ADMIN, ssh).close()
    daemon.stop()

    clock.set(31 * DAY_S)
    assert frame(daemon.start(under=clock.command), ADMIN) == []
    assert net.is_shut_out(ADMIN, ssh)
    daemon.stop()
    daemon.start(under=clock.command)
    clock.set(0)
    assert known_ports(daemon, ADMIN) == [22]
    net.connect(ADMIN, ssh)


@once
@one_backend
@pytest.mark.parametrize("at_start", [False, True])
@pytest.mark.parametrize("days, kept", [(2, [22]), (8, [])])
def test_date_that_has_jumped_deletes_only_when_it_has_stood(net, scanward, at_start, days, kept):
    net.host.write(CLIENTS, clients_file([f"{ADMIN} tcp 22 1 {int(time.time())}"]))
    clock = FalseClock(net.host)
    clock.set(31 * DAY_S if at_start else 0)
    daemon = scanward.start(under=clock.command)
    for elapsed_s in 0, days * DAY_S:
        clock.set(31 * DAY_S + elapsed_s, elapsed_s)
        assert known_ports(daemon, ADMIN) == []
    daemon.stop()
    assert known_ports(daemon.start(), ADMIN) == kept


@once
@one_backend
def test_session_from_before_the_date_was_set(net, scanward):
    clock = FalseClock(net.host)
    clock.set(-3650 * DAY_S)
    net.connect(ADMIN, net.host.listen(22))
    daemon = scanward.start(under=clock.command)
    clock.set(0)
    wait_for(lambda: known_ports(daemon, ADMIN) == [22], "the session to be dated anew")


@once
@one_backend
def test_forgotten_client_leaves_the_disk_and_the_kernel(net, scanward):
    def traces():
        saved = net.host.path(CLIENTS)
        return (saved.exists() and ADMIN in saved.read_text(),
                ADMIN in net.host.nft("list set inet scanward known4"))

    scanward.start("block.remember=4s")
    net.connect(ADMIN, net.host.listen(22)).close()
    wait_for(lambda: any(traces()), "the client to be known")
    wait_for(lambda: not any(traces()), "the client to be forgotten", 30)


@once
@one_backend
def test_remember_0_turns_them_off(net, daemon):
    ssh = net.host.listen(22)
    net.connect(ADMIN, ssh)
    wait_for(net.host.path(CLIENTS).exists, "the file")
    daemon.configure("[block]\nremember = 0\n")
    daemon.command("reload")
    net.connect(ADMIN, ssh)

    assert frame(daemon, ADMIN) == []
    assert net.is_shut_out(ADMIN, ssh)
    wait_for(lambda: net.host.path(CLIENTS).read_text() == clients_file([]), "an empty file")


@once
def test_they_outlast_a_reload_a_flush_and_a_crash(net, daemon):
    ssh = net.host.listen(22)
    net.connect(ADMIN, ssh).close()
    daemon.command("reload")
    assert frame(daemon, ADMIN) == [22]
    net.host.nft("flush ruleset")
    daemon.expect("repaired")
    net.connect(ADMIN, ssh).close()

    net.connect(ADMIN6, ssh).close()
    wait_for(lambda: net.host.path(CLIENTS).exists()
             and "2001:db8:9::/64" in net.host.path(CLIENTS).read_text(), "the file")
    daemon.kill()
    daemon.reboot()
    assert known_ports(daemon.start(), ADMIN) == frame(daemon, ADMIN6) == [22]


@once
@one_backend
def test_a_repair_takes_no_client_away_even_for_a_moment(net, scanward):
    net.host.write(CLIENTS, clients_file(
        f"{source} tcp 22 1 {int(time.time())}" for source in (ADMIN, "2001:db8:9::/64")))
    daemon = scanward.start()
    monitor = net.host.spawn("sh", "-c", "exec stdbuf -oL nft monitor elements >/run/changes")

    def changes():
        return net.host.path("/run/changes").read_text()

    def is_heard():
        net.host.nft("add table inet other; add set inet other s { type mark; }\n"
                     "add element inet other s { 1 }; flush set inet other s")
        return net.host.path("/run/changes").exists() and "other" in changes()

    wait_for(is_heard, "nft to listen")
    net.host.nft(f"add element inet scanward known4 {{ {SCANNER} . tcp . 22 }}\n"
                 "add element inet scanward known6 { 2001:db8:8:: . tcp . 22 }\n"
                 "flush chain inet scanward forward")
    daemon.expect("repaired")
    wait_for(lambda: "delete element inet scanward known6" in changes(), "the strangers to go")
    monitor.terminate()
    assert re.findall(r"delete element inet scanward known. { (\S+)", changes()) == [
        SCANNER, "2001:db8:8::"]


@once
@one_backend
@pytest.mark.parametrize("old, new, complaint, ports", [
    (" 21 ", " 23 ", "line 2 is damaged", [22]), (" 1\n", " 2\n", "version 2 is unknown", [])])
def test_damaged_file_is_set_aside(net, scanward, old, new, complaint, ports):
    text = clients_file(f"{ADMIN} tcp {port} 1 {int(time.time())}" for port in (21, 22))
    net.host.write(CLIENTS, text.replace(old, new))
    scanward.start().expect_message("error", complaint)
    assert known_ports(scanward, ADMIN) == ports
    scanward.stop()

    assert net.host.path(f"{CLIENTS}.damaged").read_text() == text.replace(old, new)
    assert known_ports(scanward.start(), ADMIN) == ports and not scanward.events("error")


@once
@one_backend
def test_file_that_turns_up_later_is_merged(net, daemon):
    net.host.write(CLIENTS, clients_file([f"{ADMIN} tcp 21 1 {int(time.time())}"]))
    net.connect(ADMIN, net.host.listen(22)).close()
    wait_for(lambda: known_ports(daemon, ADMIN) == [21, 22], "both")
    daemon.stop()
    assert known_ports(daemon.start(), ADMIN) == [21, 22]


@once
@one_backend
def test_they_outlast_a_restart_while_the_disk_is_full(net, scanward):
    net.host.make_private(CLIENTS.parent)
    net.host.run("mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", CLIENTS.parent)
    net.host.run("dd", "if=/dev/zero", f"of={CLIENTS.parent}/filler", "bs=4k", check=False)
    daemon = scanward.start()
    net.connect(ADMIN, net.host.listen(22)).close()

    assert "No space left" in daemon.expect_message("error", str(CLIENTS))
    assert str(CLIENTS) in daemon.command("status", check=False).stdout
    daemon.stop()
    assert known_ports(daemon.start(), ADMIN) == [22]


@once
@heavy
@one_backend
def test_regular_client_outlasts_a_flood_and_a_crowd(net, scanward, pytestconfig):
    """All but the last of the crowd are in the file already, to save time."""
    ssh, shop, clock = net.host.listen(22), net.host.listen(8001), FalseClock(net.host)
    last_s = int(time.time()) + 3 * DAY_S
    net.host.write(CLIENTS, clients_file(
        f"198.18.{n >> 8}.{n & 255} tcp 8001 1 {last_s}" for n in range(MAX_TCP - 1)))
    daemon = scanward.start(under=clock.command)
    for day in range(3):
        clock.set(day * DAY_S)
        net.connect(ADMIN, ssh).close()
        wait_for(lambda: f"on {day + 1} day" in daemon.command("why", ADMIN).stdout, "the login")
    clock.set(4 * DAY_S)

    net.flood(pytestconfig.getoption("flood_packets"), "--source", EVERYWHERE, "--port", 22)
    for n in range(256):
        net.connect(f"2001:db8:8000:{n:x}::1", shop).close()
    assert known_ports(daemon, "2001:db8:8000:ff::1") == [8001]
    wait_for(lambda: daemon.counter("clients_evicted") == 256, "the count")
    assert known_ports(daemon, "198.18.0.0") == known_ports(daemon, EVERYWHERE) == []
    assert frame(daemon, ADMIN) == [22]
    net.connect(ADMIN, ssh)
