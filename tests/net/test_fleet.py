"""Members share what they see, through a real nats-server."""

import contextlib
import json
import re
import shlex
import shutil

import pytest

from net.fleet import FOLDER, PORT, Fleet, has_fleet, server_version, sighting
from net.marks import heavy, long, one_backend
from net.network import CLOSED, HOST, INSIDE, PUBLIC_PORTS, SCANNER, SCANNER6
from tools.packets import syns, tcp
from tools.program import PATIENCE_S, SOURCE_DIR, installed_paths, wait_for

pytestmark = [one_backend, pytest.mark.skipif(not has_fleet(), reason="needs libnats and a server")]

OTHER, QUOTA, HOUR_MS = "198.51.100.9", 20000, 3600_000
NO_STREAM_PATIENCE_S = 20


@pytest.fixture
def fleet(backend):
    with contextlib.closing(Fleet(backend)) as fleet:
        fleet.start_server()
        yield fleet


@pytest.fixture
def peers(fleet):
    """Two more members, which say what a test wants."""
    return [fleet.client(name).await_accepted() for name in ("p", "q")]


def name_it(peers, source, **fields):
    for peer in peers:
        assert "seq" in peer.report(source, **fields)


def settle(member, peers, sentinel="198.18.255.1"):
    """Returns the fleet's blocks, once the member has acted on all that was said so far."""
    name_it(peers, sentinel)
    member.expect("block", source=sentinel)
    return {source for source, row in member.blocks().items()
            if row["origin"] == "fleet" and not source.startswith("198.18.255.")}


@pytest.mark.backends("nflog", "xdp")
def test_a_scanner_that_two_have_seen_is_blocked_on_the_third(fleet):
    a, b, c = map(fleet.member, "abc")
    for source in SCANNER, SCANNER6, OTHER:
        a.provoke(source)
    c.await_scans(a=3)
    for source in SCANNER, SCANNER6:
        b.provoke(source)
        block = c.expect("block", source=source, reason="fleet")
        assert block["members"] == ["b", "a"] and 86000 < block["seconds"] <= 86400
    assert {source: row["origin"] for source, row in c.blocks().items()} == {
        SCANNER: "fleet", SCANNER6: "fleet"}
    assert c.witnesses(OTHER) == {"a"} and not c.events("scan")
    assert c.net.is_shut_out(SCANNER, c.net.host.listen(22))
    a.expect("block", source=SCANNER, reason="fleet")
    assert a.blocks()[SCANNER]["seconds"] > 86000

    why = c.command("why", SCANNER).stdout
    assert f"{block['time'][:11]}" in why and "a saw a scan" in why and "b saw a scan" in why
    assert c.await_scans(b=2) == {"a": 3, "b": 2, "c": 0}
    wait_for(lambda: c.status()["fleet"] == {"connected": True, "members": 3}, "the fleet's line")
    assert "Fleet:        connected" in c.command("status").stdout
    assert "\nscanward_fleet_connected 1\n" in c.command("status", "--prometheus").stdout
    assert "c is connected" in c.command("fleet", "status").stdout
    report = json.loads(c.command("report", "--fleet", "--json").stdout)
    assert (report["totals"]["scans"], report["totals"]["sources"]) == (5, 3)
    assert report["sources"][-1]["source"] == OTHER
    assert report["services"][0]["service"] in {f"{port}/tcp" for port in CLOSED}
    assert OTHER in c.command("report", "--fleet", "--html").stdout


def test_a_forged_scan_cuts_nobody_off_public_ports_or_sessions(fleet, peers):
    member = fleet.member("c")
    net, ssh = member.net, member.net.host.listen(22)
    session = net.connect(SCANNER, ssh)
    name_it(peers, SCANNER)
    assert member.expect("block", source=SCANNER)["open_ports"] == [22, *PUBLIC_PORTS]
    session.talk()
    net.connect(SCANNER, net.host.listen(443))
    assert net.is_shut_out(SCANNER, net.host.listen(8000))


def test_local_rules_win(fleet, peers):
    member = fleet.member("c", f"[block]\nallow = {SCANNER}\nmax_time = 1h\n"
                               "[zone partners]\nnetworks = 198.18.7.0/24\nmode = observe")
    for source in (SCANNER, "192.0.2.1", "10.0.0.10", "fe80::1", "198.18.0.0/16", "198.18.7.7",
                   OTHER):
        name_it(peers, source)
    name_it(peers, "198.18.2.2", age_ms=2 * HOUR_MS)
    name_it(peers, "198.18.3.3", kind="suspect")
    assert settle(member, peers) == {OTHER}
    assert member.blocks()[OTHER]["seconds"] <= 3600
    member.expect("would_block", source="198.18.7.7", reason="fleet")


def test_suspects_count_where_they_are_blocked(fleet, peers):
    watcher = fleet.member("a")
    strict = fleet.member("b", "[block]\nsuspects = yes")
    watcher.net.outside.send([tcp(SCANNER, HOST, 23)])
    peers[0].report(SCANNER, kind="suspect")
    strict.expect("block", source=SCANNER, reason="fleet")
    assert not settle(watcher, peers)


def test_friends_and_private_sources_are_not_shared(fleet):
    member = fleet.member("a", f"[block]\nallow = {OTHER}")
    member.provoke(OTHER, "spared")
    member.net.inside.send(syns(INSIDE[0], "10.0.0.1", CLOSED))
    member.expect("block", source=INSIDE[0])
    member.provoke(SCANNER)
    member.await_witnesses(SCANNER, "a")
    member.await_scans(a=1)
    status = member.fleet_status()
    assert (status["members"][0]["scans"], status["unreadable"]) == (1, 0)


def test_an_unblock_holds_until_a_new_quorum(fleet, peers):
    member = fleet.member("c")
    name_it(peers, SCANNER)
    member.expect("block", source=SCANNER)
    member.command("unblock", SCANNER)
    assert not settle(member, peers)
    member.relay.stop()
    member.stop()
    member.start().relay.start()
    member.await_connected()
    peers[0].report(SCANNER)
    assert not settle(member, peers, "198.18.255.2")
    peers[1].report(SCANNER)
    member.expect("block", source=SCANNER)


def test_the_fleets_block_prolongs_a_local_one_and_ends_with_the_setting(fleet, peers):
    member = fleet.member("a")
    member.provoke(SCANNER)
    member.await_scans(a=1)
    for peer in peers[:2]:
        peer.report(OTHER)
    member.expect("block", source=OTHER, reason="fleet")
    peers[0].report(SCANNER)
    assert member.expect("block", source=SCANNER, reason="fleet")["members"] == ["p", "a"]
    member.relay.stop()
    # It answers only once the blocks are saved.
    member.command("reload")
    member.kill()
    assert member.start().blocks()[SCANNER]["origin"] == "fleet"
    member.configure("")
    member.command("reload")
    member.expect("unblock", source=OTHER, reason="fleet")
    assert member.blocks()[SCANNER]["origin"] == "scan"


def test_an_unblock_withdraws_the_sighting_everywhere(fleet, peers):
    mistaken, other = fleet.member("a"), fleet.member("b")
    for source in SCANNER, OTHER:
        mistaken.provoke(source)
        peers[0].report(source)
        other.expect("block", source=source, reason="fleet")
    mistaken.command("unblock", SCANNER)
    other.expect("unblock", source=SCANNER, reason="fleet")
    for member in mistaken, other, fleet.member("late"):
        member.await_witnesses(SCANNER, "p")
        assert member.witnesses(OTHER) == {"a", "p"} and SCANNER not in member.blocks()
        assert not member.fleet_status()["unreadable"]


def test_an_unblock_withdraws_a_suspect_that_is_not_blocked_here(fleet):
    a, b = map(fleet.member, "ab")
    a.net.outside.send([tcp(SCANNER, HOST, 23)])
    b.await_witnesses(SCANNER, "a")
    a.command("unblock", SCANNER)
    b.await_witnesses(SCANNER)


def test_a_withdrawal_keeps_its_place_while_the_server_is_away(fleet):
    a, b = map(fleet.member, "ab")
    fleet.kill_server()
    for source in SCANNER, OTHER:
        a.provoke(source)
        a.command("unblock", source)
    a.net.outside.send(syns(OTHER, HOST, range(700, 740)))
    wait_for(lambda: len(a.events("block", source=OTHER)) == 2, "the second scan")
    fleet.start_server()
    wait_for(lambda: a.fleet_status()["unsent"] == 0, "all to be sent", 3 * PATIENCE_S)
    a.provoke("198.18.0.1")
    b.await_witnesses("198.18.0.1", "a")
    assert (b.witnesses(SCANNER), b.witnesses(OTHER)) == (set(), {"a"})


def test_a_folder_and_messages_of_the_first_release_are_read_whole(backend):
    released = SOURCE_DIR / "tests/net/released"
    with contextlib.closing(Fleet(backend, copy_of=released / "0.1.0-fleet")) as fleet:
        assert fleet.admin("list").stdout == "web1\nweb2\n"
        fleet.start_server()
        member = fleet.member("web2")
        senders = {name: fleet.client(name).await_accepted() for name in ("web1", "admin.d")}
        for line in (released / "0.1.0-fleet-messages").read_text().splitlines():
            subject, body = line.split()
            assert "seq" in senders["web1" if "web1" in subject else "admin.d"].ask(subject, body)
        member.provoke(SCANNER)
        member.await_witnesses(SCANNER, "web1", "web2")
        member.command("unblock", SCANNER)
        member.await_witnesses(SCANNER, "web1")

        for each in member, fleet.member("new"):
            status = each.fleet_status()
            assert not status["unreadable"] and each.witnesses(SCANNER6) == {"web1"}
            assert [(row["scans"], row["suspects"]) for row in status["members"]
                    if row["name"] in ("web1", "gone")] == [(2, 3)]
        fleet.admin("remove", "web1")
        member.await_witnesses(SCANNER)


def test_a_removed_members_word_no_longer_counts(fleet, peers):
    present, absent = fleet.member("a"), fleet.member("b")
    name_it(peers, SCANNER)
    for member in present, absent:
        member.expect("block", source=SCANNER)
    absent.relay.stop()
    fleet.admin("remove", "p")
    absent.relay.start()
    for member in present, absent:
        member.expect("unblock", source=SCANNER, reason="fleet")
        assert member.witnesses(SCANNER) == {"q"}
    wait_for(lambda: not peers[0].connect(), "the server to refuse it")

    again = fleet.client("p").await_accepted()
    assert not peers[0].connect()
    assert not settle(present, [again, peers[1].await_accepted()])


def test_a_block_lasts_no_longer_than_what_is_left_of_its_quorum(fleet, peers):
    fleet.client("old").await_accepted().report(SCANNER, age_ms=23 * HOUR_MS)
    name_it(peers, SCANNER)
    member = fleet.member("c")
    assert member.expect("block", source=SCANNER)["seconds"] > 86000
    fleet.admin("remove", "p")
    wait_for(lambda: 3000 < member.blocks()[SCANNER]["seconds"] <= 3600, "a shorter block")
    assert not member.events("unblock")
    assert member.net.is_shut_out(SCANNER, member.net.host.listen(22))


def test_a_removal_without_a_server_says_what_is_left(fleet):
    fleet.admin("add", "p")
    fleet.kill_server()
    assert "until you repeat this" in fleet.admin("remove", "p", check=False).stderr
    assert "p is shut out, but" in fleet.admin("list").stderr
    fleet.start_server()
    fleet.admin("remove", "p")
    assert "is no member" in fleet.admin("remove", "p").stdout


def test_a_hijacked_member_can_only_speak_for_itself(fleet, peers):
    member = fleet.member("c")
    rogue, honest = peers
    honest.report(OTHER)
    for _ in range(3):
        rogue.report(SCANNER)
    theirs = f"fleet.scan.{honest.id}"
    for subject in (theirs, f"fleet.scan.x.{rogue.id[2:]}", f"live.scan.{honest.id}",
                    f"fleet.removed.{honest.id}", f"fleet.removed.{rogue.id}"):
        rogue.send(subject, sighting(SCANNER))
    for api in "$JS.API", "scanward.api":
        for request in ("STREAM.PURGE", "STREAM.DELETE", "STREAM.UPDATE", "STREAM.MSG.DELETE",
                        "CONSUMER.CREATE"):
            answer = rogue.ask(f"{api}.{request}.scanward", {"seq": 2})
            assert not answer or "error" in answer
        for reply in theirs, "$JS.API.STREAM.PURGE.scanward":
            rogue.send(f"{api}.STREAM.INFO.scanward", "", reply)
    assert "error" in rogue.ask("scanward.api.STREAM.CREATE.scanward",
                                {"name": "scanward", "subjects": ["fleet.>"]})
    for header in (f"Nats-Subject: {theirs}", "Nats-Sequence: 999999", "Nats-Rollup: all",
                   'Nats-Request-Info: {"acc":"FLEET"}', "no colon"):
        rogue.ask(f"fleet.scan.{rogue.id}", sighting(SCANNER, member="q"), header + "\r\n")

    for each in member, fleet.member("late"):
        assert not settle(each, peers)
        assert (each.witnesses(SCANNER), each.witnesses(OTHER)) == ({"p"}, {"q"})
        assert not each.fleet_status()["unreadable"]


def test_a_restart_reads_only_what_is_new(fleet, peers):
    for n in range(600):
        peers[0].send(f"fleet.scan.{peers[0].id}", sighting(f"198.18.{n >> 8}.{n & 255}"))
    peers[0].report(SCANNER, age_ms=23 * HOUR_MS)
    peers[1].report(OTHER)
    member = fleet.member("c")
    snapshot = member.net.host.path(f"{installed_paths()['State']}-relay/fleet")
    wait_for(snapshot.exists, "the snapshot")
    member.relay.stop()

    # What the server no longer has can only come from the snapshot.
    admin = fleet.client("admin.d").await_accepted()
    assert admin.ask("$JS.API.STREAM.PURGE.scanward", {"seq": 501})["purged"] == 500
    peers[1].report(SCANNER)
    peers[1].ask(f"fleet.hello.{peers[1].id}", {"version": 1, "withdraws": OTHER})
    member.relay.start()
    assert 3500 < member.expect("block", source=SCANNER)["seconds"] <= 3600
    assert member.await_scans(p=601) == {"p": 601, "q": 1, "c": 0}

    member.relay.stop()
    snapshot.write_bytes(snapshot.read_bytes()[:-1])
    member.relay.start()
    member.await_connected()
    member.await_scans(p=101, q=1)


@heavy
def test_a_member_cannot_crowd_out_the_others(fleet, peers):
    member = fleet.member("c")
    rogue, honest = peers
    honest.report(SCANNER)
    for n in range(QUOTA + 500):
        rogue.send(f"fleet.scan.{rogue.id}", sighting(f"198.18.{n >> 8}.{n & 255}"))
    assert "error" in rogue.report(OTHER)
    member.provoke(SCANNER)
    late = fleet.member("late")
    late.expect("block", source=SCANNER)
    member.await_witnesses(SCANNER, "c", "q")
    for each in member, late:
        assert each.await_scans(c=1, late=0) == {"p": QUOTA, "q": 1, "c": 1, "late": 0}


@heavy
def test_a_member_over_its_quota_says_so(fleet):
    member = fleet.member("c")
    twin = fleet.client("c").await_accepted()
    for _ in range(QUOTA):
        twin.send(f"fleet.scan.{twin.id}", sighting(OTHER))
    assert "error" in twin.report(OTHER)
    member.provoke(SCANNER)
    member.relay.expect_trouble("the fleet refuses scans")


@long
def test_a_server_that_answers_but_stores_nothing_shows(backend):
    """As a newer one does when its disk is full."""
    with contextlib.closing(Fleet(backend)) as fleet:
        fleet.admin("add", "c")
        accounts = fleet.node.path(f"{FOLDER}/accounts.conf")
        whole = accounts.read_text()
        accounts.write_text(re.sub(r".*fleet\.scan\..*", "", whole))
        fleet.start_server()
        member = fleet.member("c")
        member.provoke(SCANNER)
        wait_for(lambda: member.relay.troubles("the fleet refuses scans"), "the trouble",
                 NO_STREAM_PATIENCE_S + PATIENCE_S)

        fleet.kill_server()
        accounts.write_text(whole)
        fleet.start_server()
        member.await_scans(c=1)
        member.relay.expect_no_trouble()


@long
def test_a_server_that_drops_requests_is_asked_for_less_at_once(backend):
    if server_version() < (2, 12):
        pytest.skip("needs nats-server 2.12")
    with contextlib.closing(Fleet(backend)) as fleet:
        settings = fleet.node.path(f"{FOLDER}/nats-server.conf")
        settings.write_text(settings.read_text().replace("jetstream {",
                                                         "jetstream { request_queue_limit: 40"))
        fleet.start_server()
        member = fleet.member("c")
        member.relay.stop()
        peer = fleet.client("p").await_accepted()
        for n in range(600):
            assert "seq" in peer.report(f"198.18.{n >> 8}.{n & 255}")
        member.relay.start()
        member.await_connected()
        member.await_scans(p=600)


STREAM = {"name": "scanward", "subjects": ["fleet.*.*.*"], "max_age": 24 * HOUR_MS * 10 ** 6,
          "republish": {"src": "fleet.>", "dest": "live.>"}, "max_msg_size": 512,
          "max_msgs_per_subject": QUOTA, "discard": "new", "discard_new_per_subject": True}


@pytest.mark.parametrize("change", [
    {}, {"allow_rollup_hdrs": True}, {"max_msgs_per_subject": 10 ** 9}, {"max_msg_size": 1},
    {"storage": "memory"}, {"deny_delete": True},
    {"republish": {"src": "fleet.hello.>", "dest": "live.>"}},
    {"subject_transform": {"src": "fleet.*.*.*", "dest": "fleet.scan.$1.$3"}}], ids=str)
def test_a_stream_that_a_first_member_made_unsafe_is_refused(backend, change):
    if "subject_transform" in change and server_version() < (2, 10):
        pytest.skip("needs nats-server 2.10")
    with contextlib.closing(Fleet(backend)) as fleet:
        rogue = fleet.client("p")
        fleet.admin("add", "c")
        fleet.start_server()
        assert "error" not in rogue.await_accepted().ask("scanward.api.STREAM.CREATE.scanward",
                                                         STREAM | change)
        member = fleet.member("c", wait=not change)
        if change:
            member.relay.expect_trouble("unsafe settings")


def test_the_server_runs_beside_a_packages_own(backend):
    with contextlib.closing(Fleet(backend)) as fleet:
        fleet.node.spawn("nats-server", "--addr", "127.0.0.1")
        wait_for(lambda: ":4222 " in fleet.node.run("ss", "-ltn").stdout, "the package's server")
        unit = fleet.node.path(f"{FOLDER}/nats-server.service").read_text()
        fleet.node.spawn(*shlex.split(re.search("ExecStart=(.*)", unit)[1]))
        wait_for(lambda: f":{PORT} " in fleet.node.run("ss", "-ltn").stdout, "the fleet's server")
        fleet.member("a")


def test_a_client_without_a_certificate_of_this_fleet_is_refused(fleet, backend):
    assert fleet.client("p").await_accepted()
    assert not fleet.client("p", certificate=False).connect()
    with contextlib.closing(Fleet(backend)) as other:
        other.admin("add", "p")
        for name in "member.crt", "member.key":
            shutil.copy(other.node.path(f"{FOLDER}/p/{name}"), fleet.node.path(f"{FOLDER}/p"))
    assert not fleet.client("p").connect()


def test_what_cannot_be_read_is_skipped_and_counted(fleet, peers):
    member = fleet.member("c")
    bodies = "", "{", sighting(SCANNER, version=2), sighting("x"), sighting(SCANNER, age_ms=-9)
    for peer in peers:
        for body in bodies:
            peer.ask(f"fleet.scan.{peer.id}", body)
    name_it(peers, OTHER, a_later_field=[1], tool="unheard of")
    for each in member, fleet.member("late"):
        assert settle(each, peers) == {OTHER}
        assert each.fleet_status()["unreadable"] == 2 * len(bodies)


@long
def test_without_the_server_a_member_works_alone_and_loses_nothing(fleet):
    a, b, c = map(fleet.member, "abc")
    a.provoke(SCANNER)
    c.await_witnesses(SCANNER, "a")
    fleet.kill_server()
    b.relay.expect_trouble("the fleet is unreachable")
    assert "\nscanward_fleet_connected 0\n" in b.command("status", "--prometheus").stdout
    for member, source in (b, SCANNER), (a, OTHER), (b, OTHER):
        member.provoke(source)
    wait_for(lambda: b.fleet_status()["unsent"] >= 2, "them to wait")
    fleet.start_server()
    for member in c, fleet.member("late"):
        for source in SCANNER, OTHER:
            member.expect("block", source=source, reason="fleet")
    b.relay.expect_no_trouble()


@long
def test_a_server_that_has_lost_its_store_is_followed(fleet, peers):
    member = fleet.member("c")
    for n in range(20):
        peers[0].report(f"198.18.0.{n}")
    peers[0].report(SCANNER)
    member.await_witnesses(SCANNER, "p")
    fleet.kill_server()
    shutil.rmtree(fleet.node.path(f"{FOLDER}/nats-server.store"))
    fleet.start_server()
    peer = peers[1].await_accepted()

    def is_blocked():
        # What is sent before the member has made the stream anew may get no answer.
        peer.send(f"fleet.scan.{peer.id}", sighting(SCANNER))
        return member.events("block", source=SCANNER)

    wait_for(is_blocked, "a block from the new stream")


@long
def test_losing_one_server_of_three_goes_unnoticed(backend):
    with contextlib.closing(Fleet(backend, servers=3)) as fleet:
        for name in "abcp":
            fleet.admin("add", name)
        for number in range(3):
            fleet.start_server(number)
        members = a, b, c = list(map(fleet.member, "abc"))
        a.provoke(SCANNER)
        c.await_witnesses(SCANNER, "a")
        client = fleet.client("p").await_accepted()
        leader = client.ask("scanward.api.STREAM.INFO.scanward")["cluster"]["leader"]
        fleet.kill_server(int(leader.rsplit("-")[1]) - 1)
        b.provoke(SCANNER)
        wait_for(lambda: c.events("block", source=SCANNER), "the block", 3 * PATIENCE_S)
        assert not any("unreachable" in line for member in members for line in member.syslog.lines)


def test_a_member_cannot_pass_for_a_server_of_the_cluster(backend):
    with contextlib.closing(Fleet(backend, servers=3)) as fleet:
        fleet.admin("add", "p")
        fleet.start_server()
        port = PORT + 2000
        wait_for(lambda: f":{port} " in fleet.node.run("ss", "-ltn").stdout, "the routes' port")

        def greeting(keys):
            return fleet.node.run(
                "timeout", "2", "openssl", "s_client", "-quiet", "-connect", f"10.9.0.1:{port}",
                "-cert", f"{FOLDER}/{keys}.crt", "-key", f"{FOLDER}/{keys}.key", check=False).stdout
        wait_for(lambda: "INFO" in greeting("route"), "a real server's greeting")
        assert "INFO" not in greeting("p/member")
