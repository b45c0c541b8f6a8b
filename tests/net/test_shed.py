"""In a flood, what is sure to fail is dropped early, and nothing else is."""

import contextlib
import itertools
import re
import select
import socket
import time

import pytest

from net import cloak
from net.flooding import EVERYWHERE, EVERYWHERE6, NARROW, scan_until_reported
from net.marks import heavy, long, once
from net.network import (GATEWAY, HOST, HOST6, INSIDE, INSIDE6, INSIDE_MAC, SCANNER, SCANNER6,
                         WAN_MAC)
from net.test_xdp import attach_empty_xdp, require
from tools.packets import syns, tcp, udp
from tools.program import PATIENCE_S, SLOW, wait_for

pytestmark = pytest.mark.backends("nflog", "xdp", "nfqueue")

# With NARROW, this is twenty times the admission rate.
FLOOD = "--rate", int(20_000 / SLOW)
SETTINGS = (NARROW,) if SLOW == 1 else ("capture.total_rate=8",)
EXTERNAL = "capture.ruleset=external"
RETRANSMISSION_S = 1
NAT = "table {} nat {{ {} chain in {{ type nat hook prerouting priority dstnat; {}; }}; }}"
PUBLISH = NAT.format("inet", "", f"tcp dport 30000 dnat ip to {INSIDE[0]}:80; "
                                 f"tcp dport 30000 dnat ip6 to [{INSIDE6[0]}]:80")


def state(daemon):
    status = daemon.status()
    return status["shedding"], status["shedding_reason"]


def wait_until_shedding(daemon):
    before = daemon.counter("shed")
    wait_for(lambda: daemon.counter("shed") > before + 1000 / SLOW, "packets to be shed")


@contextlib.contextmanager
def shedding(net, daemon, *options, target=HOST):
    net.outside.pin()
    net.outside.prioritise()
    with net.flooding("--source", EVERYWHERE6 if ":" in target else EVERYWHERE, *FLOOD, *options,
                      target=target):
        wait_until_shedding(daemon)
        yield


def strangers(count, target=HOST, first=0):
    for number in range(first, first + count):
        yield (f"2001:db8:{0x100 + number:x}::1" if ":" in target
               else f"100.{80 + number // 250}.0.{1 + number % 250}")


def route_strangers(net):
    net.outside.ip("route add local 100.64.0.0/10 dev lo")


def retransmitted(client):
    """From tcpi_total_retrans."""
    return any(client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)[100:104])


def all_connect_at_once(net, listener, sources, target, port):
    for source in sources:
        session = net.connect(source, listener, target, port)
        assert not retransmitted(session.client), f"{source} had to repeat its SYN to {target}"
        session.close()


def count_refused(net, sources, port):
    """How many of their first SYNs to a closed port are answered."""
    clients = [net.dial(source, HOST, port) for source in sources]
    time.sleep(RETRANSMISSION_S / 4)
    refused = select.select([], clients, [], 0)[1]
    for client in clients:
        client.close()
    return len(refused)


@heavy
@pytest.mark.parametrize("target, inside", [(HOST, INSIDE[0]), (HOST6, INSIDE6[0])])
def test_strangers_connect_on_their_first_syn(net, scanward, target, inside):
    route_strangers(net)
    net.host.nft(PUBLISH)
    daemon = scanward.start(*SETTINGS)
    listener, server = net.host.listen(8000), net.inside.listen(80)
    count = int(1000 / SLOW) if target == HOST else 100
    net.connect(next(strangers(1, target, 5000)), server, inside).close()
    with shedding(net, daemon, "--port", "20000-65535", target=target):
        all_connect_at_once(net, listener, strangers(count, target), target, 8000)
        all_connect_at_once(net, server, strangers(count, target, 1000), target, 30000)
        all_connect_at_once(net, server, strangers(count, target, 2000), inside, 80)
        for port, source in enumerate(strangers(20, target, 3000), 8001):
            all_connect_at_once(net, net.host.listen(port), [source], target, port)
        wait_until_shedding(daemon)
    assert not daemon.events("block")


@heavy
@pytest.mark.parametrize("source, target", [(SCANNER, HOST), (SCANNER6, HOST6)])
def test_a_scan_is_blocked_while_shedding(net, scanward, source, target):
    net.host.nft(PUBLISH)
    daemon = scanward.start()
    net.outside.prioritise()
    with net.flooding("--source", EVERYWHERE6 if ":" in target else EVERYWHERE, "--rate", 50_000,
                      target=target):
        if SLOW == 1:
            wait_until_shedding(daemon)
        scan_until_reported(net, daemon, source, target, 100)
        net.outside.send(syns(source, target, range(801, 901)), rate=200)
        daemon.expect("block", source=source)


@heavy
@once
@pytest.mark.parametrize("mode, where", [("auto", "dnat"), ("yes", "local"), ("yes", "dnat")])
def test_the_cloak_holds_while_shedding_and_keeps_nobody_out(net, scanward, mode, where):
    route_strangers(net)
    cloak.serve(net, where)
    net.outside.nft(f"""table ip heard {{ set ports {{ typeof tcp sport; flags dynamic; }}
        chain in {{ type filter hook prerouting priority 0
            ip daddr {SCANNER} add @ports {{ tcp sport }}; }}; }}""")

    def answered():
        return re.findall(r"\d+", net.outside.nft("list set ip heard ports").partition("=")[2])

    daemon = scanward.start(*SETTINGS, f"block.cloak={mode}")
    with shedding(net, daemon):
        assert cloak.syns_needed(net, strangers(100), [22]) == {1 if mode == "auto" else 2}
        net.outside.send(syns(SCANNER, HOST, [*cloak.PRIVATE, 80]))
        wait_for(answered, "the public port to answer")
        assert answered() == ["80"]
        wait_until_shedding(daemon)


@heavy
@pytest.mark.firewalls("none")
def test_shedding_begins_and_ends_with_the_flood(net, scanward):
    route_strangers(net)
    daemon = scanward.start(*SETTINGS, "block.allow=100.81.0.0/16", "detect.ignore_ports=700")
    assert state(daemon) == ("ready", None)
    assert count_refused(net, strangers(50), 601) == 50
    assert not daemon.counter("shed")
    with shedding(net, daemon):
        assert state(daemon) == ("active", None)
        assert "Shedding:     active\n" in daemon.command("status").stdout
        # After a pause in the flood, the budgets have room for a batch.
        firsts = itertools.count(500, 50)
        wait_for(lambda: count_refused(net, strangers(50, first=next(firsts)), 601) < 50,
                 "a stranger to get no answer")
        assert count_refused(net, strangers(50, first=250), 601) == 50, "allowed sources"
        assert count_refused(net, strangers(50, first=100), 700) == 50, "an ignored port"
    wait_for(lambda: state(daemon) == ("ready", None), "shedding to end")
    assert count_refused(net, strangers(50, first=150), 601) == 50


@heavy
@pytest.mark.firewalls("none")
@pytest.mark.parametrize("setting, reason", [("capture.shed=off", "shed is off"),
                                             ("block.mode=observe", "observe")])
def test_nothing_is_shed_when_switched_off(net, scanward, setting, reason):
    route_strangers(net)
    daemon = scanward.start(*SETTINGS, setting)
    with net.flooding("--source", EVERYWHERE, *FLOOD):
        daemon.expect("degraded", counter="rate_limited")
        assert count_refused(net, strangers(50), 601) == 50
        word, why = state(daemon)
    assert word == "off" and reason in why
    assert not daemon.counter("shed")


@heavy
@once
def test_a_reload_switches_it_off_and_on(net, scanward):
    daemon = scanward.start(*SETTINGS)
    with shedding(net, daemon):
        daemon.configure("[capture]\nshed = off\n")
        daemon.command("reload")
        assert state(daemon)[0] == "off"
        shed, limited = daemon.counter("shed"), daemon.counter("rate_limited")
        wait_for(lambda: daemon.counter("rate_limited") > limited + 1000 / SLOW, "more flood")
        assert daemon.counter("shed") == shed
        daemon.configure("")
        daemon.command("reload")
        wait_until_shedding(daemon)
        net.host.nft("delete table inet scanward")
        daemon.expect("repaired")
        wait_until_shedding(daemon)


@heavy
@pytest.mark.firewalls("none")
def test_a_port_is_ignored_from_the_reload_on(net, scanward):
    route_strangers(net)
    net.host.nft(scanward.ruleset(*SETTINGS))
    daemon = scanward.start(*SETTINGS, EXTERNAL)
    with shedding(net, daemon):
        for port in 700, 701:
            daemon.configure(f"[detect]\nignore_ports = {port}\n")
            daemon.command("reload")
            daemon.status()
            assert count_refused(net, strangers(50, first=port % 10 * 50), port) == 50


@heavy
@once
@pytest.mark.parametrize("kind", ["udp", "ack", "rst"])
def test_other_floods_are_shed_and_spare_all_sessions(net, scanward, kind):
    route_strangers(net)
    daemon = scanward.start(*SETTINGS)
    listener, udp_server = net.host.listen(8000), net.host.bind_udp(5060)
    old = net.connect(SCANNER, listener)
    with shedding(net, daemon, "--kind", kind, "--port", "20000-65535"):
        all_connect_at_once(net, listener, strangers(30), HOST, 8000)
        for source in strangers(30, first=30):
            net.exchange(net.outside.bind_udp(0, source), udp_server)
            net.exchange(net.host.bind_udp(0, HOST), net.outside.bind_udp(53, source), source)
        all_connect_at_once(net, net.outside.listen(80), [HOST] * 30, "100.99.0.1", 80)
        old.talk()
    assert not daemon.counter("malformed")


@heavy
@once
def test_replies_to_a_masqueraded_client_are_not_shed(net, scanward):
    route_strangers(net)
    net.host.nft("table ip nat { chain out { type nat hook postrouting priority srcnat; "
                 "oifname wan masquerade; }; }")
    daemon = scanward.start(*SETTINGS)
    server = net.outside.listen(80)
    with shedding(net, daemon):
        for target in strangers(30):
            with net.dial(INSIDE[0], target, 80) as client:
                assert select.select([], [client], [], PATIENCE_S)[1] and not retransmitted(client)
            server.accept()[0].close()
            net.exchange(net.inside.bind_udp(0, INSIDE[0]), net.outside.bind_udp(53, target),
                         target)


@heavy
@once
def test_a_port_published_in_mid_flood_works(net, scanward):
    route_strangers(net)
    net.host.nft(NAT.format("ip", "map ports { type inet_service : ipv4_addr; };",
                            "dnat to tcp dport map @ports"))
    daemon = scanward.start(*SETTINGS)
    changes = {
        9001: lambda: net.host.nft(f"add element ip nat ports {{ 9001 : {INSIDE[0]} }}"),
        9002: lambda: net.host.nft(f"add rule ip nat in tcp dport 9002 dnat to {INSIDE[0]}"),
        9003: lambda: net.host.run(*"iptables-nft -t nat -A PREROUTING -p tcp --dport 9003 -j DNAT"
                                    " --to".split(), INSIDE[0]),
    }
    with shedding(net, daemon, "--port", "20000-65535"):
        for port, change in changes.items():
            server = net.inside.listen(port)
            change()
            # Its answer shows that the daemon has had a turn.
            daemon.status()
            all_connect_at_once(net, server, strangers(30, first=port % 10 * 30), HOST, port)
            wait_until_shedding(daemon)
            all_connect_at_once(net, server, strangers(30, first=port % 10 * 300), HOST, port)


@heavy
@long
@once
def test_shedding_ends_after_the_daemon_is_killed(net, scanward):
    route_strangers(net)
    daemon = scanward.start(*SETTINGS)
    server = net.inside.listen(80)
    with shedding(net, daemon):
        daemon.kill()
        net.host.nft(PUBLISH)
        time.sleep(9)
        all_connect_at_once(net, server, strangers(50), HOST, 30000)


@heavy
@pytest.mark.firewalls("none")
def test_the_next_daemon_withdraws_a_killed_ones_order(net, scanward):
    net.host.nft(scanward.ruleset(*SETTINGS))
    daemon = scanward.start(*SETTINGS, EXTERNAL)
    with shedding(net, daemon):
        daemon.kill()
        assert state(scanward.start(*SETTINGS, EXTERNAL, "capture.shed=off"))[0] == "off"
        assert "elements" not in net.host.nft("list set inet scanward shed_ports")


def bridge_the_uplink(net):
    """With the inside as a guest, and with br_netfilter."""
    require(net.host, f"link add name br0 index 105 address {WAN_MAC} type bridge")
    net.host.ip("address flush dev wan", "address flush dev lan", "link set wan master br0",
                "link set lan master br0", "link set br0 up", f"address add {HOST}/24 dev br0",
                f"route add default via {GATEWAY}")
    net.host.run("modprobe", "br_netfilter", check=False)
    if not net.host.path("/sys/class/net/br0/bridge/nf_call_iptables").exists():
        pytest.skip("this kernel has no br_netfilter")
    net.host.ip("link set br0 type bridge nf_call_iptables 1")
    wait_for(lambda: "LOWER_UP" in net.host.ip("link show br0"), "the carrier")


@heavy
@pytest.mark.firewalls("none")
def test_what_a_bridge_passes_on_is_not_shed(net, scanward):
    guest, virtual, virtual_mac = "192.0.2.20", "192.0.2.21", "02:00:00:00:00:21"
    route_strangers(net)
    bridge_the_uplink(net)
    require(net.host, f"link add link br0 name mv0 address {virtual_mac} up type macvlan")
    net.host.ip(f"address add {guest}/32 dev lo", f"address add {virtual}/32 dev mv0",
                f"route add default via {GATEWAY} dev mv0 onlink metric 9")
    net.inside.ip(f"address add {guest}/24 dev eth0", f"route replace default via {GATEWAY}")
    net.outside.ip(f"neighbour add {guest} lladdr {INSIDE_MAC} dev eth0",
                   f"neighbour add {virtual} lladdr {virtual_mac} dev eth0")
    server, bound = net.inside.listen(80), net.host.listen(443)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"mv0")
    daemon = scanward.start(*SETTINGS)
    net.connect(next(strangers(1, first=5000)), server, guest).close()
    with shedding(net, daemon, "--port", "20000-65535"):
        all_connect_at_once(net, server, strangers(100), guest, 80)
        all_connect_at_once(net, bound, strangers(100, first=100), virtual, 443)
        wait_until_shedding(daemon)


@heavy
@once
@pytest.mark.parametrize("protocol, knock", [("tcp", tcp), ("udp", udp)])
def test_knocks_are_not_shed(net, scanward, protocol, knock):
    net.host.nft("add set inet site knocked { type ipv4_addr; flags dynamic; }\n"
                 f"insert rule inet site input {protocol} dport 7000 add @knocked {{ ip saddr }}")
    daemon = scanward.start(*SETTINGS, "block.cloak=no")
    with shedding(net, daemon, "--port", "20000-65535"):
        net.outside.send((knock(source, HOST, 7000) for source in strangers(100)), rate=1000)
        wait_for(lambda: net.host.nft("list set inet site knocked").count("100.80.") == 100,
                 "every knock")


@heavy
@pytest.mark.firewalls("none")
def test_a_raw_socket_for_udp_gets_every_datagram(net, scanward):
    reader = net.host.open_socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    daemon = scanward.start(*SETTINGS)
    with shedding(net, daemon):
        for source in strangers(200):
            net.outside.send([udp(source, HOST, 7000)])
            assert reader.recvfrom(1)[1][0] == source


@heavy
@pytest.mark.firewalls("none")
@pytest.mark.backends("nflog", "xdp", "packet")
@pytest.mark.parametrize("shed", ["auto", "off"])
def test_first_nat_rule_holds_at_once_in_a_flood_that_is_left_untracked(net, scanward, shed):
    """It does not wait for new rules, which are loaded only when all of the site's are read."""
    route_strangers(net)
    daemon = scanward.start(*SETTINGS, f"capture.shed={shed}")
    server = net.inside.listen(80)
    net.connect(next(strangers(1, first=5000)), server, INSIDE[0]).close()
    net.outside.pin()
    net.outside.prioritise()
    # These are to leave from the flood's CPU, whose budget is spent.
    clients = [net.outside.bind(source) for source in strangers(60)]
    net.flood(10_000, "--source", EVERYWHERE)
    with net.flooding("--source", EVERYWHERE, *FLOOD), daemon.unable_to_load():
        net.host.nft(PUBLISH)
        wait_for(lambda: "ipv4" in net.host.nft("list set inet scanward always_tracked"),
                 "tracking")
        net.outside.call(lambda: [client.connect((HOST, 30000)) for client in clients])


def _attach_filter(net):
    net.host.run("tc", "qdisc", "add", "dev", "lan", "clsact")
    net.host.run(*"tc filter add dev lan ingress bpf bytecode".split(), "1,6 0 0 0")


OBSTACLES = {
    "legacy iptables": lambda net: net.host.run("iptables-legacy", "-A", "INPUT", "-j", "ACCEPT"),
    "lo has another BPF program": lambda net: attach_empty_xdp(net, index=1),
    "tc filter": _attach_filter,
    "raw socket": lambda net: net.host.open_socket(socket.AF_INET6, socket.SOCK_RAW,
                                                   socket.IPPROTO_TCP),
    "any port": lambda net: net.publish({"192.0.2.11": INSIDE[0]}),
    "helper": lambda net: net.host.nft(
        PUBLISH + '\nadd ct helper inet nat ftp { type "ftp" protocol tcp; }'),
    "routing rule": lambda net: net.host.ip("rule add pref 9 lookup local", "rule del pref 0",
                                            "rule add pref 5 fwmark 1 lookup 7"),
    "before the local table": lambda net: net.host.ip(
        "rule add pref 9 lookup local", "rule add pref 1 iif lo lookup local", "rule del pref 0",
        "rule add pref 5 ipproto tcp dport 81 lookup 7"),
}


@heavy
@once
@pytest.mark.parametrize("reason", OBSTACLES)
def test_nothing_is_shed_in_doubt(net, scanward, reason):
    daemon = scanward.start(*SETTINGS)
    with shedding(net, daemon):
        OBSTACLES[reason](net)
        wait_for(lambda: state(daemon)[0] == "impossible", "shedding to stop")
        assert reason in state(daemon)[1]
        shed, limited = daemon.counter("shed"), daemon.counter("rate_limited")
        wait_for(lambda: daemon.counter("rate_limited") > limited + 2000 / SLOW, "more flood")
        assert daemon.counter("shed") == shed


def pretend_module(net, name, taint):
    folder = net.host.path(f"/sys/module/nf_defrag_ipv4/holders/{name}")
    folder.mkdir(parents=True)
    (folder / "taint").write_text(taint + "\n")


def lists_hooks(net):
    return not net.host.run("nft", "list", "hooks", check=False).stderr and \
        net.host.path("/sys/module/nfnetlink_hook").exists()


@once
@pytest.mark.backends("nflog", "xdp")
def test_a_modules_own_hook_stops_shedding(net, scanward):
    """Where the kernel cannot list its hooks, it takes a module that looks as Jool does."""
    net.host.nft(PUBLISH)
    listed = lists_hooks(net)
    if not listed:
        net.host.run("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/sys/module")
        pretend_module(net, "nf_conntrack", "")
    daemon = scanward.start()
    assert state(daemon) == ("ready", None)
    if listed:
        net.host.run("modprobe", "ila", check=False)
        require(net.host, "ila add loc_match 1:0:0:0 loc 2:0:0:0")
    else:
        pretend_module(net, "jool", "OE")
    wait_for(lambda: state(daemon)[0] == "impossible", "shedding to stop")
    assert ("of ila" if listed else "module jool") in state(daemon)[1]


@once
@pytest.mark.backends("nflog")
def test_ipvs_is_read_from_the_kernel(net, scanward):
    def obstacle():
        reason = state(scanward.start())[1]
        scanward.stop()
        return reason

    if net.host.run("modprobe", "-a", "ip_vs_rr", "ip_vs_ftp", check=False).returncode:
        pytest.skip("this kernel has no IPVS")
    net.host.run("ipvsadm", "-A", "-t", f"{HOST}:80", "-s", "rr")
    assert not obstacle()
    net.host.run("ipvsadm", "-A", "-f", 1, "-s", "rr")
    assert obstacle()
    net.host.run("ipvsadm", "-C")
    net.host.run("ipvsadm", "-A", "-t", f"{HOST}:21", "-s", "rr")
    assert "helper" in obstacle()


@once
@pytest.mark.backends("packet")
def test_the_packet_back_end_says_that_it_cannot(daemon):
    assert state(daemon) == ("impossible", "this back end has no pre-filter")
