"""The lists that the relay follows: feeds, and host names in allow."""

import json
import select
import subprocess
from itertools import takewhile

import pytest

from net.marks import heavy, long, once, one_backend
from net.network import GATEWAY, INSIDE, SCANNER, SCANNER6
from net.offers import Kernel, offer_feed
from net.relay import NameServer
from tools.program import PATIENCE_S, installed_paths, wait_for

pytestmark = once

NAME_GAP_S = 10


def start(scanward, relay, source, more=""):
    scanward.configure(f"[feed drop]\nsource = {source}\nrefresh = 1s\n{more}\n")
    scanward.start()
    relay.start()


def fed(daemon):
    """What the kernel has from feeds."""
    return "".join(daemon.net.host.run("nft", "list", "set", "inet", "scanward", name).stdout
                   for name in ("feed4", "feed6"))


def await_fed(daemon, entry):
    wait_for(lambda: entry in fed(daemon), f"{entry} in the kernel")


def test_a_feed_blocks_all_but_friends_and_public_ports(scanward, relay, web, net):
    web.page = ("; Spamhaus DROP List\r\n203.0.113.0/24 ; SBL1\r\n2001:db8:1::/48 ; SBL2\r\n"
                "10.0.0.0/8\r\n192.0.2.0/24\r\n")
    start(scanward, relay, web.url, "[block]\nallow = 203.0.113.7")
    await_fed(scanward, "2001:db8:1::/48")
    private, public = net.host.listen(22), net.host.listen(443)
    for source in SCANNER, SCANNER6:
        assert net.is_shut_out(source, private)
        net.connect(source, public)
    for friend in "203.0.113.7", GATEWAY, INSIDE[0]:
        net.connect(friend, private)
    assert "blocked by the feed drop" in scanward.command("why", SCANNER).stdout
    assert "stays blocked by the feed" in scanward.command("unblock", SCANNER, check=False).stderr
    assert "what the feeds block stays" in scanward.command("unblock", "--all").stdout


@one_backend
def test_a_refresh_sends_only_the_difference(scanward, relay, web, net):
    web.page = "198.18.0.0/24\n198.18.2.0/24\n"
    start(scanward, relay, web.url)
    await_fed(scanward, "198.18.2.0/24")
    with net.host.spawn("stdbuf", "-oL", "nft", "monitor", stdout=subprocess.PIPE) as monitor:
        wait_for(lambda: "scanward" in net.host.nft("add table t; delete table t; list tables")
                 and select.select([monitor.stdout], [], [], 0.1)[0], "the monitor")
        web.page = "198.18.0.0/24\n198.18.4.0/24\n"
        await_fed(scanward, "198.18.4.0/24")
        net.host.nft("add table final")
        changes = [line for line in takewhile(lambda line: "final" not in line, monitor.stdout)
                   if "feed4" in line]
        monitor.terminate()
    assert len(changes) == 2 and not any("198.18.0." in line for line in changes)


@one_backend
@pytest.mark.parametrize("page, words", [
    ("# nothing\n", "it is empty"),
    ("<!DOCTYPE html><p>198.18.9.9", "it is HTML"),
    ("HTTP/1.0 200 OK\r\nContent-Length: 900\r\n\r\n198.18.9.0/2", "the reply is cut off"),
    ("#\n# Entries : 3 subnets\n198.18.9.0/24\n", "it is cut off"),
    ("198.18.9.9\n" * 3200000, "larger than 32 MiB"),
    ("HTTP/1.0 404 Not Found\r\n\r\n198.18.9.9\n", "404"),
], ids=["empty", "html", "short", "fewer", "large", "missing"])
def test_a_bad_reply_keeps_the_old_list_and_shows(scanward, relay, web, page, words):
    web.page = "198.18.0.0/24\n"
    start(scanward, relay, web.url)
    await_fed(scanward, "198.18.0.0/24")
    web.page = page
    assert "feed drop" in relay.expect_trouble(words)
    assert "198.18.0.0/24" in fed(scanward) and "198.18.9" not in fed(scanward)
    web.page = "198.18.2.0/24\n"
    relay.expect_no_trouble()


@one_backend
def test_a_feed_outlives_a_flush_and_a_reboot_and_ends_with_its_setting(scanward, relay, net):
    net.host.write("/run/list", "203.0.113.0/24\n")
    start(scanward, relay, "/run/list")
    await_fed(scanward, "203.0.113.0/24")
    relay.stop()
    net.host.nft("flush set inet scanward feed4")
    await_fed(scanward, "203.0.113.0/24")
    scanward.stop()
    scanward.reboot()
    await_fed(scanward.start(), "203.0.113.0/24")
    scanward.configure("")
    scanward.command("reload")
    net.connect(SCANNER, net.host.listen(22))
    assert not scanward.blocks()


@one_backend
def test_what_a_killed_daemons_feed_has_left_can_be_lifted(scanward, relay, web):
    web.page = "203.0.113.0/24\n2001:db8:1::/48\n"
    start(scanward, relay, web.url)
    await_fed(scanward, "2001:db8:1::/48")
    scanward.kill()
    assert "203.0.113.0/24     blocked by a feed" in scanward.command("list", check=False).stdout
    assert "1 block lifted" in scanward.command("unblock", "203.0.113.0/24").stdout
    assert "1 block lifted" in scanward.command("unblock", "--all").stdout
    assert "elements" not in fed(scanward)


@one_backend
def test_an_allow_feed_lifts_and_prevents_blocks(scanward, relay, web):
    web.page = "198.18.0.1\n"
    start(scanward, relay, web.url, "action = allow")
    scanward.provoke(SCANNER)
    web.page = "203.0.113.0/24\n"
    scanward.expect("unblock", source=SCANNER, reason="allow")
    scanward.provoke("203.0.113.9", "spared")


@one_backend
def test_an_entry_that_is_too_wide_takes_no_other_with_it(scanward, relay, web):
    web.page = "0.0.0.0/0\n203.0.113.0/24\n"
    start(scanward, relay, web.url, "action = allow")
    relay.expect_trouble("1 of its entries are too wide")
    scanward.provoke(SCANNER, "spared")
    scanward.provoke("198.51.100.9")


@one_backend
def test_whom_a_feed_has_allowed_it_does_not_block(scanward, relay, web):
    web.page = "203.0.113.0/24\n"
    start(scanward, relay, web.url, "action = allow")
    scanward.expect_message("notice", "feed drop has changed")
    relay.stop()
    scanward.configure(f"[feed drop]\nsource = {web.url}/other\n")
    scanward.command("reload")
    scanward.expect_message("notice", "from 1 entries to 0")
    scanward.stop()
    assert "feed" not in scanward.start().command("why", SCANNER).stdout


@long
@one_backend
def test_a_list_that_could_not_be_saved_is_saved_later(scanward, relay, web, net):
    web.page = "198.18.0.0/24\n"
    start(scanward, relay, web.url)
    await_fed(scanward, "198.18.0.0/24")
    saved = net.host.path(installed_paths()["State"] / "feed-drop")
    saved.unlink()
    saved.mkdir()
    web.page = "198.18.2.0/24\n"
    relay.expect_trouble("cannot save")
    saved.rmdir()
    relay.expect_no_trouble()
    assert "198.18.2.0/24" in saved.read_text()


@one_backend
def test_in_observe_a_feed_blocks_nobody(scanward, relay, web, net):
    web.page = "203.0.113.0/24\n"
    start(scanward, relay, web.url, "[block]\nmode = observe")
    scanward.expect_message("notice", "feed drop has changed")
    net.connect(SCANNER, net.host.listen(22))


@one_backend
def test_saved_lists_go_with_their_settings(scanward, net):
    def saved():
        return {path.name for path in folder.glob("feed-*")}

    feeds = [f"[feed {name}]\nsource = /run/list\n" for name in "abc"]
    scanward.configure("".join(feeds))
    scanward.start()
    folder = net.host.path(installed_paths()["State"])
    (folder / "feed-mine.txt").write_text("198.18.0.1\n")
    for name in "abc":
        offer_feed(scanward, name, ["203.0.113.0/24"])
    wait_for(lambda: saved() == {"feed-a", "feed-b", "feed-c", "feed-mine.txt"}, "the lists")
    scanward.configure("".join(feeds[1:]))
    scanward.command("reload")
    assert saved() == {"feed-b", "feed-c", "feed-mine.txt"}
    scanward.stop()
    scanward.configure(feeds[2])
    assert "203.0.113.0/24" in scanward.start().blocks()
    assert saved() == {"feed-c", "feed-mine.txt"}


@one_backend
def test_a_label_names_a_source_and_changes_nothing_else(scanward, relay, web, net):
    web.page = "203.0.113.0/24\n"
    start(scanward, relay, web.url, "action = label")
    scanward.expect_message("notice", "feed drop has changed")
    net.connect("203.0.113.9", net.host.listen(22))
    assert not scanward.blocks()
    relay.stop()
    scanward.stop()
    scanward.start()
    assert scanward.provoke(SCANNER)["label"] == scanward.expect("scan")["label"] == "drop"
    assert "label" not in scanward.provoke("198.51.100.9")
    assert "labelled by the feed drop" in scanward.command("why", "203.0.113.9").stdout
    assert json.loads(scanward.command("why", "--json", SCANNER).stdout)["label"] == "drop"

    scanward.configure(f"[feed drop]\nsource = {web.url}\naction = block\n")
    scanward.command("reload")
    assert scanward.blocks().keys() == {SCANNER, "198.51.100.9"}


@heavy
@one_backend
def test_a_large_feed_takes_few_transactions_and_nothing_untrue_is_said(scanward, net):
    """Some kernels rebuild a set of ranges at each transaction."""
    entries = [f"2001:db8:{0x100 + (n >> 12):x}:{n % 4096 * 2:x}::/64" for n in range(60000)]
    last = entries[-1].replace("/64", "1")
    kernel = Kernel(net.host)

    def claims():
        """What why and status say, if they agree that all is done."""
        why = json.loads(scanward.command("why", "--json", last).stdout)
        blocked = why["blocked"] and not why.get("repairing")
        assert not blocked or kernel.holds("feed6", last)
        status = scanward.status()
        busy = [trouble for trouble in status["troubles"] if "relay" not in trouble]
        assert busy or status["blocks"] in (0, 1) or kernel.holds("feed6", last)
        return blocked and not busy

    scanward.configure("[feed drop]\nsource = /run/list\n")
    scanward.start()
    before = kernel.transactions()
    offer_feed(scanward, "drop", entries)
    scanward.provoke(SCANNER)
    wait_for(claims, "the feed to be in force", 4 * PATIENCE_S)
    listener = net.host.listen(22)
    assert net.is_shut_out(last, listener)
    net.connect(last.replace(":14be:", ":14bd:"), listener)

    net.host.nft("flush ruleset")
    wait_for(claims, "the feed to be restored", 4 * PATIENCE_S)
    scanward.configure("")
    scanward.command("reload")
    wait_for(lambda: scanward.status()["blocks"] == 1, "the feed to go", 4 * PATIENCE_S)
    net.connect(last, listener)
    assert kernel.transactions() - before < 3 * 50


@long
@one_backend
def test_a_name_in_allow_is_followed_and_kept(scanward, relay, net):
    def is_spared(source):
        return "is spared" in scanward.command("why", source).stdout

    names = NameServer(net.outside, "198.51.100.9")
    scanward.configure("[block]\nallow = Home.Example.org\n")
    scanward.start()
    relay.start()
    wait_for(lambda: is_spared("198.51.100.9"), "the first address")
    scanward.provoke(SCANNER)
    names.address = SCANNER
    wait_for(lambda: is_spared(SCANNER), "the new address", NAME_GAP_S + PATIENCE_S)
    scanward.expect("unblock", source=SCANNER, reason="allow")
    assert not is_spared("198.51.100.9")

    names.address = None
    net.host.write("/etc/resolv.conf", "nameserver 192.0.2.53\n")
    relay.stop()
    scanward.stop()
    scanward.reboot()
    scanward.start().provoke(SCANNER, "spared")
    relay.start().expect_trouble("host home.example.org")
    assert is_spared(SCANNER)
