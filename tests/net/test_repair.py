"""What others do to the table, and a table that the administrator owns."""

import subprocess

import pytest

from net.network import (CLOSED, HOST, HOST6, INSIDE, INSIDE6, NEIGHBOUR6, SCANNER, SCANNER6,
                         host_for)
from tools.packets import ping, syns, tcp, udp
from tools.program import SCANWARD, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

BANNED = "198.51.100.7", "198.51.100.16/28", "2001:db8:2::7", "2001:db8:3::/48"
EXTERNAL = "capture.ruleset=external"

DAMAGES = {
    "flush ruleset": "flush ruleset",
    "delete table": "delete table inet scanward",
    "flush table": "flush table inet scanward",
    "dormant": "add table inet scanward { flags dormant; }",
    "flush set": "flush set inet scanward blocked4",
    "flush prefixes": "flush set inet scanward banned6_nets",
    "delete element": f"delete element inet scanward blocked4 {{ {SCANNER} }}",
    "insert rule": "insert rule inet scanward input accept",
    "saved copy": "flush ruleset\n{saved}",
    "saved copy on top": "{saved}",
}


def rules(net):
    """The table without what traffic changes, in an order that does not depend on its history."""
    listing = net.host.run("nft", "--stateless", "--terse", "list", "table", "inet", "scanward")
    return sorted(listing.stdout.splitlines())


def load_own_rules(net, extra=""):
    """As nftables.service does with a file that includes the installed ruleset."""
    installed = SCANWARD.parent / "nft/scanward.nft"
    net.host.write("/run/nftables.conf", f'flush ruleset\ninclude "{installed}"\n{extra}\n')
    net.host.run("nft", "-f", "/run/nftables.conf")


@pytest.mark.parametrize("damage", DAMAGES)
def test_table_comes_back(net, daemon, damage):
    service, whole, saved = net.host.listen(22), rules(net), net.host.nft("list ruleset")
    daemon.provoke(SCANNER)
    daemon.block(*BANNED)
    before = daemon.enforced()

    net.host.nft(DAMAGES[damage].replace("{saved}", saved))
    daemon.expect_message("repaired", "5 blocks restored")
    after = daemon.enforced()
    assert after.keys() == {SCANNER, *BANNED}
    assert all(before[source] - 60 < after[source] < before[source] + 0.1 for source in after)
    assert net.is_shut_out(SCANNER, service)
    assert damage == "flush ruleset" or rules(net) == whole

    daemon.provoke(SCANNER6)
    assert not daemon.status()["troubles"]
    assert len(daemon.events("repaired", "error", "degraded")) == 1


def test_work_goes_on_between_two_repairs(net, daemon):
    """Repairs keep a distance, in which there is no table."""
    for number, action in enumerate([lambda: daemon.block(BANNED[0]),
                                     lambda: daemon.command("reload"),
                                     lambda: daemon.command("unblock", BANNED[0])] * 2, 1):
        net.host.nft("delete table inet scanward")
        action()
        daemon.expect_message("repaired", "restored", number)
    assert not daemon.events("error")


def test_block_that_ends_while_the_table_is_gone_is_no_error(net, daemon):
    def flush_until_expired():
        net.host.nft("flush ruleset")
        return daemon.events("unblock", source="203.0.113.0/24")

    daemon.block("203.0.113.0/24", time="1")
    wait_for(flush_until_expired, "the block to end")
    daemon.command("reload")
    assert not daemon.events("error")


def test_scan_that_is_judged_after_a_flush_is_blocked(net, daemon):
    for number in range(1, 6):
        scanner = f"203.0.113.{number}"
        with daemon.frozen():
            net.outside.send(syns(scanner, HOST, CLOSED))
            net.host.nft("delete table inet scanward")
        daemon.expect("block", source=scanner)
        daemon.expect_message("repaired", "restored", number)
    assert len(daemon.enforced()) == 5


@pytest.mark.heavy
def test_busy_neighbour_causes_no_repair(net, daemon):
    """Another program changes its own table all the time, also while the daemon loads."""
    net.host.nft("table inet other { set s { type ipv4_addr; }; chain c {}; }")
    neighbour = net.host.spawn("timeout", "60", "sh", "-c",
                               "while nft 'flush chain inet other c; add rule inet other c accept';"
                               " do :; done", stderr=subprocess.DEVNULL)
    for _ in range(5):
        daemon.command("reload")
    neighbour.terminate()
    with daemon.frozen():
        net.host.nft("add element inet other s { %s }" % ",".join(
            f"198.18.{n >> 8}.{n & 255}" for n in range(50_000)))

    daemon.provoke(SCANNER)
    assert daemon.counter("repairs") == 0


@pytest.mark.firewalls("drop", "none")
@pytest.mark.backends("nflog", "xdp", "packet", "nfqueue")
def test_ruleset_saved_under_load_loads_again(net, scanward):
    daemon = scanward.start("capture.interfaces=wan", "detect.ignore_ports=1,5-7",
                            "block.allow=198.51.100.200/29", "synguard.mode=protect",
                            "synguard.ports=8000")
    ssh = net.host.listen(22)
    for scanner in SCANNER, SCANNER6, NEIGHBOUR6:
        net.connect(scanner, ssh)
        daemon.provoke(scanner)
    net.outside.send(tcp(f"2001:db8:4::{port}", HOST6, port, syn_options=b"") for port in CLOSED)
    daemon.expect("block", source="2001:db8:4::/64")
    daemon.block(*BANNED, "240.0.0.0/4", "ff00::/8", "198.18.0.0/15")
    daemon.block("198.18.1.0/24", time="365d")
    blocks = daemon.enforced().keys()

    packets = [packet for source, targets in [("198.51.100.201", (HOST, INSIDE[0])),
                                              ("2001:db8:5::1", (HOST6, INSIDE6[0]))]
               for target in targets for packet in [
                   ping(source, target), udp(source, target, 700),
                   *(tcp(source, target, 700, flags) for flags in ("S", "", "FPU", "A", "SF"))]]
    with net.flooding("--source", "100.64.0.0/10", "--rate", 2000):
        net.outside.send(packets * 2)
        saved = net.host.run("nft", "list", "ruleset").stdout
    assert daemon.backend == "packet" or "expires" in saved.split("set seen4")[1].split("}")[0]
    daemon.stop()

    net.host.nft("flush ruleset\n" + saved)
    assert daemon.enforced().keys() >= blocks


@pytest.mark.parametrize("umask", ["022", "077"])
@pytest.mark.parametrize("crashed", [False, True])
def test_clean_stop_leaves_nothing(net, scanward, crashed, umask):
    def traces():
        sysctls = net.host.run("grep", "-r", "--exclude=*_count", "", "/proc/sys/net/netfilter",
                               "/proc/sys/net/ipv4/tcp_timestamps")
        return net.host.nft("list ruleset"), sysctls.stdout

    before, under = traces(), ("sh", "-c", f'umask {umask} && exec "$@"', "sh")
    scanward.configure("[synguard]\nmode = protect\nports = 80\n")
    if crashed:
        scanward.start(under=under).kill()
    scanward.start(under=under).provoke(SCANNER)
    assert traces()[1] != before[1]
    scanward.stop()

    assert traces() == before
    assert not list(net.host.path(installed_paths()["Control"]).iterdir())


def test_external_rules_are_used_and_left_alone(net, scanward):
    service, web = net.host.listen(22), net.host.listen(443)
    load_own_rules(net, "add rule inet scanward input counter comment mine")
    theirs = rules(net)
    daemon = scanward.start(EXTERNAL)

    for scanner in SCANNER, SCANNER6, "198.51.100.1", "198.18.1.1":
        daemon.provoke(scanner)
    daemon.command("reload")
    assert net.is_shut_out(SCANNER, service)
    net.connect(SCANNER, web)
    assert daemon.counter("blocked_packets") and not daemon.events("error", "repaired")
    daemon.stop()

    assert rules(net) == theirs and not daemon.enforced()


def start_with_small_sets(net, scanward):
    text = scanward.ruleset(EXTERNAL)
    for name in "blocked4", "banned4":
        text = text.replace(f"set {name} {{", f"set {name} {{ size 4;")
    net.host.nft(text)
    return scanward.start(EXTERNAL)


def test_element_that_the_kernel_refuses_loses_no_other_of_its_batch(net, scanward):
    daemon = start_with_small_sets(net, scanward)
    sources = [f"198.18.{n}.1" for n in range(12)]
    sources6 = {f"2001:db8:{n}::1" for n in range(10, 22)}
    with daemon.frozen():
        net.outside.send(probe for pair in zip(sources, sources6) for source in pair
                         for probe in syns(source, host_for(source), CLOSED))
    wait_for(lambda: len(daemon.events("scan")) >= 24, "the verdicts")

    enforced = daemon.enforced().keys()
    assert enforced > sources6 and enforced == daemon.blocks().keys()
    assert daemon.counter("blocks_refused") >= 24 - len(enforced) >= 8


def test_order_that_the_kernel_refuses_changes_nothing(net, scanward):
    daemon = start_with_small_sets(net, scanward)
    ssh = net.host.listen(22)
    net.connect(SCANNER, ssh)
    daemon.provoke(SCANNER)
    daemon.block(BANNED[0], time="10m")
    refused = daemon.block(SCANNER, *BANNED, *(f"198.18.0.{n}" for n in range(1, 9)), check=False)

    assert refused.returncode == 1 and "nothing was blocked" in refused.stderr
    assert daemon.enforced().keys() == daemon.blocks().keys() == {SCANNER, BANNED[0]}
    assert max(daemon.enforced().values()) <= 600 and len(daemon.events("block")) == 2
    net.connect(SCANNER, ssh)


def test_external_rules_may_come_later_and_be_reloaded(net, scanward):
    daemon = scanward.start(EXTERNAL)
    daemon.expect_message("error", "missing from table inet scanward")
    assert "DEGRADED" in daemon.command("status").stdout
    assert "scanward" not in net.host.nft("list tables")

    load_own_rules(net)
    daemon.expect_message("repaired", "0 blocks restored")
    daemon.provoke(SCANNER)
    load_own_rules(net)
    daemon.expect_message("repaired", "1 blocks restored")
    assert daemon.enforced().keys() == {SCANNER} and not daemon.status()["troubles"]


@pytest.mark.parametrize("damage, complaint", [
    ("flush chain inet scanward blocks6; delete set inet scanward banned6", "set banned6"),
    ("delete chain inet scanward forward", "chain forward"),
    ("flush table inet scanward", "the rules of chain blocks"),
    ("flush chain inet scanward send_now", "chain send_now"),
    (DAMAGES["dormant"], "dormant"),
])
def test_what_external_rules_lack_is_named(net, scanward, damage, complaint):
    load_own_rules(net)
    daemon = scanward.start(EXTERNAL)
    net.host.nft(damage)
    theirs = rules(net)

    daemon.expect_message("error", complaint)
    assert complaint in daemon.status()["troubles"][0]
    daemon.block(SCANNER)
    assert SCANNER in daemon.enforced(["banned4"])
    assert rules(net) == theirs and not daemon.events("repaired")

    load_own_rules(net)
    wait_for(lambda: not daemon.status()["troubles"], "the trouble to end")


@pytest.mark.parametrize("setting", ["capture.workers=4", "capture.group=100"])
def test_external_rules_that_feed_a_group_nobody_reads_are_named(net, scanward, setting):
    net.host.nft(scanward.ruleset(setting))
    daemon = scanward.start(EXTERNAL)
    daemon.expect_message("error", "which no worker reads")
    assert daemon.status()["troubles"]


def test_foreign_chain_in_the_table_is_removed_and_the_blocks_stay(net, daemon):
    def handle():
        return net.host.run("nft", "--handle", "list", "set", "inet", "scanward", "blocked4").stdout

    before = handle()
    net.host.nft("""table inet scanward {
        chain Mine { type filter hook input priority 0; policy drop; }
        set Mine-too { type mark; }
        map Mine_map { type mark : verdict; }
        quota ration { 1 mbytes }
    }""")
    daemon.expect("repaired")
    assert "Mine" not in net.host.nft("list table inet scanward") and handle() == before
