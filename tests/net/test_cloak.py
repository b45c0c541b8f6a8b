"""The cloak: scanners find only the public ports, and honest clients wait a second at most."""

import itertools
import json
import re
import shutil
import time

import pytest

from net.cloak import (CHOSEN, PRIVATE, PUBLIC, REPEAT_S, answers, await_cloak, make_suspect,
                       masscan, nmap, serve, syns_needed, windows_like, zmap)
from net.flooding import EVERYWHERE
from net.marks import heavy, long, once, one_backend
from net.network import (BYSTANDER, BYSTANDER6, CLOSED, GATEWAY, HOST, INSIDE, NEIGHBOUR, SCANNER,
                         SCANNER6, host_for)
from tools.packets import MSS_ONLY, connects, syns, tcp
from tools.program import wait_for

YES = "block.cloak=yes"
# For so long a hasty source's repeat does not count.
PUT_OFF_S = 4
UNICORNSCAN = bytes.fromhex("020405b4 01010402 01030300 0101080a 00000001 00000000")
both_modes = pytest.mark.parametrize("mode", ["auto", "yes"])
both_places = pytest.mark.parametrize("where", ["local", "dnat"])
both_families = pytest.mark.parametrize("source", [SCANNER, SCANNER6], ids=["ipv4", "ipv6"])
no_firewall = pytest.mark.firewalls("none")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)),
                              reason=f"it needs {' and '.join(programs)}")


def opened(*ports):
    return {(port, "open") for port in ports}


def cloaked(daemon, source):
    return json.loads(daemon.command("why", "--json", source).stdout)["cloaked"]


# What scanners find

@one_backend
@both_modes
@both_places
@heavy
@long
@needs("zmap")
def test_real_scanners_find_only_the_public_ports(net, scanward, mode, where):
    serve(net, where)
    daemon = scanward.start(f"block.cloak={mode}")
    scans = [nmap(net, SCANNER, "-sS"), nmap(net, "198.51.100.1", "-sS", "-F"),
             nmap(net, SCANNER6, "-sS", "-F")]
    assert masscan(net, "198.51.100.2").found() == {80}
    chosen = [zmap(net, "198.51.100.3", port) for port in CHOSEN.split(",")]
    assert [scan.found() for scan in chosen] == [set()] * len(chosen)
    assert zmap(net, "198.51.100.3", 80).found() == {80}
    assert [scan.found() for scan in scans] == [PUBLIC] * len(scans)
    for source in SCANNER, "198.51.100.1":
        daemon.expect("block", source=source)
    assert not daemon.events("exposed")


@one_backend
@both_places
@long
def test_connect_scan_finds_only_the_public_ports_with_yes(net, scanward, where):
    serve(net, where)
    scanward.start(YES)
    assert nmap(net, SCANNER, "-sT", "-F").found() == PUBLIC


@one_backend
@no_firewall
@both_families
def test_connect_scan_is_cloaked_before_the_daemon_has_named_it(net, daemon, source):
    serve(net, "local")
    host = host_for(source)
    with daemon.frozen():
        began_s = time.monotonic()
        assert answers(net, connects(source, host, [22, *CLOSED[:8], 8000])) - \
            {(port, "closed") for port in CLOSED} == opened(22)
        time.sleep(REPEAT_S)
        repeat = answers(net, connects(source, host, [*CLOSED[8:16], 8000]))
        if time.monotonic() > began_s + PUT_OFF_S:
            pytest.skip("the machine is too busy to send an early repeat")
        assert repeat - {(port, "closed") for port in CLOSED} == set()
    assert syns_needed(net, [source], [8008]) != {1}


@one_backend
@once
def test_hammering_one_closed_port_makes_nobody_wait(net, daemon):
    serve(net, "local")
    assert answers(net, connects(SCANNER, HOST, [CLOSED[0]] * 50 + [22])) == opened(22)


@one_backend
@once
@long
def test_retries_find_nothing_on_a_routed_host_whose_closed_ports_are_silent(net, daemon):
    serve(net, "routed")
    assert nmap(net, SCANNER, "-sS", "-F", target=INSIDE[0]).found() == PUBLIC
    daemon.expect("block", source=SCANNER)


@both_modes
@both_places
@no_firewall
def test_crafted_syns_get_no_answer_from_open_or_closed_ports(net, scanward, mode, where):
    serve(net, where)
    daemon = scanward.start(f"block.cloak={mode}")
    for source in SCANNER, SCANNER6:
        host = host_for(source)
        probes = [*syns(source, host, [22, 443, CLOSED[0]]), *syns(source, host, [21], sport=20),
                  tcp(source, host, 8000, syn_options=MSS_ONLY, window=1024),
                  tcp(source, host, 8008, syn_options=MSS_ONLY, window=1025)]
        assert answers(net, probes) == opened(443)
    assert answers(net, [tcp("198.51.100.1", HOST, 22, ident=54321),
                         tcp("198.51.100.2", HOST, 22, window=65535),
                         tcp("198.51.100.3", HOST, 22, window=16384,
                             syn_options=UNICORNSCAN)]) == set()
    assert daemon.counter("cloaked") == 13


@one_backend
@no_firewall
@both_families
def test_a_reset_opens_no_way_for_a_crafted_syn(net, daemon, source):
    serve(net, "local")
    host = host_for(source)
    assert answers(net, [tcp(source, host, 22, "R"), *syns(source, host, [22])]) == set()


@one_backend
@no_firewall
@pytest.mark.parametrize("action", ["redirect to ", f"dnat to {INSIDE[0]}"], ids=["local", "dnat"])
def test_a_port_is_public_by_the_number_that_is_dialled(net, scanward, action):
    for node in net.host, net.inside:
        for port in 22, 80, 443:
            node.listen(port)
    net.host.nft(f"""table ip nat {{ chain in {{ type nat hook prerouting priority dstnat
        tcp dport 8443 {action}:443; tcp dport 993 {action}:22; }}; }}""")
    scanward.start()
    assert answers(net, syns(SCANNER, HOST, [8443, 993])) == opened(993)


@one_backend
@no_firewall
def test_a_firewall_still_gets_a_knock_and_its_rejections_are_hidden(net, daemon):
    serve(net, "routed")
    net.host.listen(80)
    net.host.nft("""table inet site {
        set knocked { type ipv4_addr; flags dynamic; }
        chain input { type filter hook input priority 0
            tcp dport 7 add @knocked { ip saddr } reject; }
        chain forward { type filter hook forward priority 0; tcp dport 7 reject; }
    }""")
    for target in HOST, INSIDE[0]:
        assert answers(net, syns(SCANNER, target, [7])) == set()
        assert answers(net, connects(NEIGHBOUR, target, [7])) == {(0, "error")}
    assert SCANNER in net.host.nft("list set inet site knocked")


@one_backend
@both_modes
@both_places
def test_one_windows_like_syn_from_each_address(net, scanward, mode, where):
    serve(net, where)
    daemon = scanward.start(f"block.cloak={mode}")
    net.outside.send(tcp(f"203.0.113.{100 + n // 2}", HOST, 700 + n) for n in range(80))
    await_cloak(daemon, "203.0.113.1")
    assert cloaked(daemon, "203.0.113.1") == {"auto": "network", "yes": "everybody"}[mode]

    assert answers(net, windows_like((f"203.0.113.{n}" for n in range(1, 9)), PRIVATE)) == set()
    unrelated = windows_like((f"198.18.{n}.1" for n in range(9)), PRIVATE)
    assert answers(net, unrelated) == (opened(*PRIVATE) if mode == "auto" else set())
    assert syns_needed(net, ["203.0.113.20"], [22]) == {2}


# Honest clients

@both_places
@once
def test_only_a_doubtful_client_waits_and_only_once(net, scanward, where):
    serve(net, where)
    daemon = scanward.start()
    assert syns_needed(net, [BYSTANDER, BYSTANDER6], PRIVATE) == {1}
    assert cloaked(daemon, BYSTANDER) is None
    for source in SCANNER, SCANNER6:
        make_suspect(daemon, source)
    assert f"for the suspect {SCANNER}" in daemon.command("why", SCANNER).stdout

    assert syns_needed(net, [SCANNER, SCANNER6], PUBLIC) == {1}
    assert syns_needed(net, [SCANNER, SCANNER6], [22]) == {2}
    daemon.command("reload")
    assert syns_needed(net, [SCANNER, SCANNER6], PRIVATE) == {1}
    status = daemon.status()
    assert status["cloak"] == "auto"
    assert (status["counters"]["cloak_passed"], status["counters"]["cloak_full"]) == (2, 0)
    assert not daemon.findings()


@one_backend
@both_places
@once
def test_client_without_tcp_options_is_answered_on_its_second_syn(net, daemon, where):
    serve(net, where)
    first = syns(SCANNER, HOST, [22])
    assert answers(net, first) == set()
    time.sleep(REPEAT_S)
    assert answers(net, first) == opened(22)


@one_backend
@no_firewall
def test_repeat_passes_to_a_routed_host_though_it_is_not_tracked(net, scanward):
    serve(net, "routed")
    scanward.start(YES)
    syn = connects(SCANNER, INSIDE[0], [22])
    assert answers(net, syn) == set()
    net.host.nft("""table inet site { chain raw { type filter hook prerouting priority raw
        iifname wan tcp dport 22 notrack; }; }""")
    time.sleep(REPEAT_S)
    wait_for(lambda: answers(net, syn) == opened(22), "the answer")


@both_places
@once
def test_half_open_monitor_is_answered_from_its_second_check(net, daemon, where):
    serve(net, where)
    ports = [*PRIVATE, 8099]
    assert answers(net, syns(SCANNER, HOST, ports, sport=1001)) == set()
    time.sleep(REPEAT_S)
    for sport in 1002, 1003:
        assert answers(net, syns(SCANNER, HOST, ports, sport=sport)) == \
            opened(*PRIVATE) | {(8099, "closed")}
    assert not daemon.findings()


@one_backend
@once
def test_half_open_monitor_of_many_routed_hosts_is_no_scanner(net, daemon):
    serve(net, "routed")

    def check():
        return answers(net, [probe for target in INSIDE for probe in syns(SCANNER, target, [22])])
    assert check() == set()
    wait_for(lambda: check() == opened(22), "an answer")
    assert not daemon.findings()


@one_backend
@no_firewall
@pytest.mark.parametrize("closed", [2, 3])
def test_a_forwarded_port_that_refuses_is_one_failure_however_often(net, daemon, closed):
    listeners = serve(net, "dnat", [80, 22, *CLOSED])
    for port in CLOSED:
        listeners[port].close()
    check = syns(SCANNER, HOST, [22, *CLOSED[:closed]])
    answers(net, check + check)
    time.sleep(REPEAT_S)
    assert ((22, "open") in answers(net, check)) == (closed < 3)


@one_backend
@no_firewall
@both_modes
@long
def test_forged_haste_puts_a_client_off_but_does_not_keep_it_out(net, scanward, mode):
    """The daemon is frozen, so that no block ends the matter."""
    serve(net, "local")
    closed = itertools.count(30000)

    def is_answered(port):
        return (port, "open") in answers(
            net, connects(SCANNER, HOST, [*itertools.islice(closed, 6), port]))
    with scanward.start(f"block.cloak={mode}").frozen():
        assert is_answered(443) and not is_answered(22)
        wait_for(lambda: is_answered(22), "the client's repeat to pass")


@one_backend
@no_firewall
@both_families
def test_crafted_repeat_counts_neither_early_nor_after_three_failures(net, daemon, source):
    serve(net, "local")
    host = host_for(source)
    assert answers(net, syns(source, host, [22, 22, *CLOSED[:3]])) == set()
    time.sleep(REPEAT_S)
    assert answers(net, syns(source, host, [22])) == set()


@one_backend
@once
def test_with_yes_only_a_stack_that_repeats_from_the_same_port_passes(net, scanward):
    serve(net, "local")
    daemon = scanward.start(YES)
    crafted = syns("198.51.100.1", HOST, [22])
    assert answers(net, crafted + connects(SCANNER, HOST, [22], sport=1001)) == set()
    time.sleep(REPEAT_S)
    assert answers(net, crafted + connects(SCANNER, HOST, [22], sport=1002)) == set()
    assert answers(net, connects(SCANNER, HOST, [22], sport=1001)) == opened(22)

    serve(net, "local", range(8010, 8030))
    daemon.provoke("198.51.100.2", ports=range(8010, 8030))


@both_places
@once
@long
def test_with_yes_many_ports_at_once_and_a_slow_stack_are_no_scan(net, scanward, where):
    ports = range(8010, 8040)
    serve(net, where, [80, *ports])
    daemon = scanward.start(YES)
    slow = connects(SCANNER, HOST, ports)
    assert answers(net, slow) == set()
    repeat_s = time.monotonic() + 3
    # What is dialled after the first repeat has passed needs only one.
    assert max(syns_needed(net, [BYSTANDER, BYSTANDER6], ports)) == 2
    time.sleep(max(0, repeat_s - time.monotonic()))
    assert answers(net, slow) == opened(*ports)
    assert not daemon.suspicions()


def repeated_syns(net, *command):
    """Runs a client outside, and returns how many SYNs it had to repeat."""
    def repeats():
        names, values = net.outside.run("grep", "^TcpExt", "/proc/net/netstat").stdout.splitlines()
        return int(dict(zip(names.split(), values.split()))["TCPSynRetrans"])
    before = repeats()
    net.outside.run(*command)
    return repeats() - before


def await_listener(net, port):
    wait_for(lambda: f":{port} " in net.host.run("ss", "-Hltn").stdout, f"a listener on {port}")


@one_backend
@once
@long
@needs("sshd", "ssh", "curl")
def test_with_yes_ssh_and_curl_wait_once_even_over_a_restart(net, scanward):
    net.host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/run/key")
    net.outside.write("/run/key", net.host.path("/run/key").read_text())
    net.outside.run("chmod", "600", "/run/key")
    net.host.make_private("/run/sshd")
    net.host.write("/etc/resolv.conf", "")
    # Where sshd is only unpacked, it has no user.
    net.host.write("/etc/passwd",
                   "root:x:0:0::/run:/bin/sh\nsshd:x:978:978::/run/sshd:/bin/false\n")
    net.host.spawn(shutil.which("sshd"), "-D", "-f", "/dev/null", "-h", "/run/key", "-o",
                   "AuthorizedKeysFile=/run/key.pub", "-o", "StrictModes=no")
    net.host.spawn("python3", "-m", "http.server", "--directory", "/run/sshd", 8080)
    clients = [("ssh", "-F", "/dev/null", "-b", SCANNER, "-i", "/run/key", "-o", "BatchMode=yes",
                "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
                HOST, "true"),
               ("curl", "--fail", "--noproxy", "*", "--interface", BYSTANDER, f"{HOST}:8080")]
    for port in 22, 8080:
        await_listener(net, port)
    daemon = scanward.start(YES)
    assert [repeated_syns(net, *client) for client in clients * 2] == [1, 1, 0, 0]
    daemon.stop()
    daemon.start(YES)
    assert [repeated_syns(net, *client) for client in clients] == [0, 0]


@one_backend
@once
@needs("vsftpd")
def test_with_yes_passive_ftp_waits_once_for_fifty_files(net, scanward):
    net.host.write("/run/ftp/file", "text\n")
    net.host.write("/run/vsftpd.conf", "\n".join([
        "listen=YES", "anonymous_enable=YES", "no_anon_password=YES", "anon_root=/run/ftp",
        "run_as_launching_user=YES", "isolate=NO", "isolate_network=NO", "seccomp_sandbox=NO",
        "pasv_min_port=50000", "pasv_max_port=50049", ""]))
    net.host.write("/etc/resolv.conf", "")
    net.host.spawn("vsftpd", "/run/vsftpd.conf")
    await_listener(net, 21)
    daemon = scanward.start(YES)
    client = (f"import ftplib; ftp = ftplib.FTP('{HOST}', source_address=('{SCANNER}', 0))\n"
              "ftp.login()\nfor _ in range(50): ftp.retrlines('RETR file')")
    assert repeated_syns(net, "python3", "-c", client) == 1
    assert not daemon.suspicions()


# Floods

@pytest.mark.backends("nflog", "xdp")
@pytest.mark.parametrize("mode, guard", [("auto", "protect"), ("yes", "watch")])
@once
@heavy
@long
@pytest.mark.flood
def test_flood_keeps_no_client_out_and_lifts_nothing(net, scanward, mode, guard):
    listeners = serve(net, "local")
    listeners[22].listen(2000)
    net.accept_xdp_frames()
    net.outside.ip("route add local 100.64.0.0/10 dev lo")
    daemon = scanward.start(f"block.cloak={mode}", f"synguard.mode={guard}", "synguard.ports=22")
    with net.flooding("--source", EVERYWHERE, "--port", "21-23", "--rate", 20_000):
        wait_for(lambda: daemon.counter("cloaked") > 30_000, "the cloak's sets to be full")
        sources = [f"100.80.{n // 250}.{1 + n % 250}" for n in range(1000)]
        needed = syns_needed(net, sources, [22])
        # A veth with XDP has a ring, in which the flood may push a SYN out.
        lossy = int(net.outside.path("/sys/class/net/eth0/statistics/tx_dropped").read_text())
        assert (min if lossy else max)(needed) <= {"auto": 1, "yes": 2}[mode]
        # On the flooded link, masscan might lose its SYNs.
        assert masscan(net, "10.0.0.99").found() == {80}
    assert mode == "yes" or daemon.counter("cloak_full") > 1000


@one_backend
@once
@heavy
def test_flood_that_looks_like_stacks_lets_clients_pass_and_no_crafted_syn(net, scanward):
    serve(net, "local")
    rules = scanward.ruleset().replace("size 65536", "size 64")
    net.host.nft(rules)
    daemon = scanward.start(YES, "capture.ruleset=external")
    net.outside.send(tcp(f"240.0.{n}.1", HOST, 22) for n in range(200))
    assert daemon.counter("cloak_full") >= 100
    assert syns_needed(net, [SCANNER], [8000]) == {1}
    assert answers(net, syns("198.51.100.1", HOST, [8000])) == set()


@pytest.mark.backends("nflog", "xdp")
@once
@heavy
@pytest.mark.flood
def test_early_cookies_are_for_those_who_pass(net, scanward):
    serve(net, "local")
    net.accept_xdp_frames()
    daemon = scanward.start("synguard.mode=protect", "synguard.ports=22", "synguard.rate=20")

    def flood_until_early():
        net.outside.send(tcp(f"240.0.{n}.1", HOST, 22, sport=time.monotonic_ns() % 9999 + 1)
                         for n in range(60))
        syns_needed(net, [BYSTANDER], [22])
        return daemon.counter("cookies_early")
    wait_for(flood_until_early, "early cookies")
    make_suspect(daemon, SCANNER)
    flood_until_early()
    assert answers(net, syns("198.51.100.1", HOST, [22])) == set()
    assert syns_needed(net, [SCANNER], [22]) == {2}


# Who is exempt

ZONES = """
[block]
mode = {}
[zone first]
networks = 198.51.100.0/28, 198.51.100.0/29, 2001:db8:1::/48
mode = {}
[zone second]
interfaces = w?n
mode = {}
"""


@one_backend
@no_firewall
@pytest.mark.parametrize("default, first, second", [("enforce", "observe", "enforce"),
                                                    ("observe", "enforce", "ignore"),
                                                    ("observe", "observe", "enforce")])
def test_the_first_zone_that_matches_decides(net, scanward, default, first, second):
    serve(net, "local")
    scanward.configure(ZONES.format(default, first, second))
    scanward.start()
    for source, mode in ("198.51.100.1", first), (SCANNER6, first), (SCANNER, second):
        assert answers(net, syns(source, host_for(source), [22])) == \
            (set() if mode == "enforce" else opened(22)), source


@one_backend
@no_firewall
@pytest.mark.parametrize("setting", ["block.mode=observe", "block.cloak=no",
                                     "capture.interfaces=lan", "block.public_ports=22,80",
                                     f"block.allow={SCANNER}"])
def test_settings_that_exempt(net, scanward, setting):
    serve(net, "local")
    daemon = scanward.start(setting)
    assert answers(net, syns(SCANNER, HOST, [22])) == opened(22)
    assert daemon.counter("cloaked") == 0


@one_backend
@once
def test_the_gateway_loopback_and_what_leaves_the_site_are_exempt(net, scanward):
    serve(net, "local")
    net.outside.listen(22)
    daemon = scanward.start(YES)
    assert syns_needed(net, [GATEWAY, HOST], [22]) == {1}
    assert syns_needed(net, [INSIDE[0]], [22], target="198.51.100.1") == {1}
    assert cloaked(daemon, GATEWAY) is None


# The daemon's part

@one_backend
@once
def test_doubts_outlast_a_repair_and_end_with_unblock(net, daemon):
    serve(net, "local")
    make_suspect(daemon, SCANNER)
    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")
    wait_for(lambda: SCANNER in net.host.nft("list set inet scanward cloak_doubted4"), "the doubt")
    assert answers(net, connects(SCANNER, HOST, [22])) == set()

    daemon.command("unblock", SCANNER)
    assert cloaked(daemon, SCANNER) is None
    assert answers(net, connects(SCANNER, HOST, [8000])) == opened(8000)


@one_backend
@once
def test_nothing_stays_cloaked_without_the_daemon(net, scanward):
    serve(net, "local")
    net.host.nft(scanward.ruleset())
    assert answers(net, syns("198.51.100.1", HOST, [22])) == opened(22)
    daemon = scanward.start("capture.ruleset=external")
    make_suspect(daemon, SCANNER)
    assert answers(net, syns("198.51.100.2", HOST, [22])) == set()

    daemon.kill()
    for name, limit in ("cloak_on", "10m"), ("cloak_doubted4", "1d"):
        listing = net.host.nft(f"list set inet scanward {name}")
        assert re.findall(r"timeout (\w+) expires", listing) == [limit]
    daemon.start("capture.ruleset=external").stop()
    assert answers(net, syns("198.51.100.3", HOST, [22])) == opened(22)


@one_backend
@no_firewall
def test_rules_that_were_saved_as_json_let_a_repeat_pass(net, scanward):
    serve(net, "local")
    net.host.nft(scanward.ruleset())
    saved = net.host.run("nft", "--json", "list", "ruleset").stdout
    net.host.nft("flush ruleset")
    net.host.run("nft", "--json", "--file", "-", input=saved)
    scanward.start(YES, "capture.ruleset=external")
    assert syns_needed(net, [SCANNER], [22]) <= {2, 3}


@one_backend
@once
def test_rules_that_were_printed_for_other_zones_cloak_nobody(net, scanward):
    serve(net, "local")
    net.host.nft(scanward.ruleset())
    scanward.configure(ZONES.format("enforce", "observe", "enforce"))
    daemon = scanward.start("capture.ruleset=external")
    daemon.expect_message("error", "print the rules again")
    assert daemon.status()["cloak"] == "no"
    assert answers(net, syns("198.51.100.1", HOST, [22])) == opened(22)


@one_backend
@once
def test_the_history_and_the_metrics_count_what_was_hidden_and_who_passed(net, scanward):
    serve(net, "local")
    daemon = scanward.start(YES)
    answers(net, syns(SCANNER, HOST, [21, 22]))
    syns_needed(net, [BYSTANDER], [22])
    metrics = daemon.command("status", "--prometheus").stdout
    assert "scanward_cloaked_total 3\n" in metrics and "scanward_cloak_passed_total 1\n" in metrics
    daemon.stop()
    events = map(json.loads, daemon.command("history", "--json").stdout.splitlines())
    assert [(event["count"], event["passed"]) for event in events
            if event["event"] == "cloaked"] == [(3, 1)]
    assert re.search(r"cloak hid .* 3 .* let 1 ", " ".join(daemon.command("report").stdout.split()))
