"""The report on the daemon's history."""

import time

import pytest

from net.clock import FalseClock
from net.history import DAY_S, add_suspects, database, history, recorded, report, seconds_of
from net.marks import once, one_backend
from net.network import BYSTANDER, CLOSED, HOST, INSIDE, SCANNER
from net.offers import offer_feed
from tools.captures import paced, pcap
from tools.packets import syns
from tools.program import wait_for

pytestmark = [once, one_backend]


def test_a_trimmed_history_says_what_it_covers_and_shows_no_false_trend(daemon, net):
    daemon.stop()
    add_suspects(net, days=21, each_day=200)
    assert "0%" in daemon.command("report").stdout
    daemon.start("history.max_size=1500K")
    recorded(daemon, "ready", 2)
    daemon.stop()

    assert "%" not in daemon.command("report").stdout
    week, month = report(daemon), report(daemon, "--since", "30d")
    days = (time.time() - seconds_of(week["complete_since"])) / DAY_S
    assert 7 < days < 14 and abs(month["totals"]["sources"] - 200 * days) < 2
    assert not week["before"]["complete"]
    begins = month["complete_since"][:16].replace("T", " ")
    assert f"The history begins on {begins}" in " ".join(month["conclusion"])
    assert f"{begins} to " in daemon.command("report", "--since", "30d", "--html").stdout
    assert all(step["suspects"] for step in month["timeline"][:-1])


def test_what_a_suspect_has_reached_comes_first_and_then_what_was_hidden(daemon, net):
    listener = net.host.listen(8000)
    net.outside.send(syns(SCANNER, HOST, [23]))
    daemon.expect("suspect", source=SCANNER)
    net.connect(SCANNER, listener)
    daemon.expect("exposed")
    daemon.stop()
    with database(net) as execute:
        execute("UPDATE events SET json = json_set(json, '$.process', 'shop') "
                "WHERE event = 'exposed'")
    answer = report(daemon)
    assert [(row["target"], row["sources"], row["process"]) for row in answer["exposed"]] == [
        (f"{HOST}:8000/tcp", 1, "shop")]
    assert (answer["defence"]["hidden"], answer["defence"]["passed"]) == (2, 1)
    said = " ".join(daemon.command("report").stdout.split())
    assert (said.index("Scanners reached 1 private service") < said.index("run by shop")
            < said.index("The cloak hid the private ports from 2 attempts"))


def test_a_stopped_daemon_gives_no_all_clear(daemon):
    recorded(daemon, "ready")
    assert "nothing to do" in report(daemon)["conclusion"][0]
    daemon.stop()
    conclusion = " ".join(report(daemon)["conclusion"])
    assert "nothing to do" not in conclusion and "The daemon is not running" in conclusion


def test_a_time_of_losses_is_named(daemon, net):
    daemon.stop()
    with database(net) as execute:
        execute("UPDATE events SET event = 'degraded' WHERE event = 'ready'")
    assert "degraded 1 time and may have missed scans" in " ".join(report(daemon)["conclusion"])


def run_at(scanward, net, *ahead_s):
    """One run of the daemon, with an event at each of those dates."""
    clock = FalseClock(net.host)
    clock.set(ahead_s[0])
    scanward.start(under=clock.command)
    for n, seconds in enumerate(ahead_s):
        clock.set(seconds)
        source = f"240.0.{abs(seconds) % 251}.{n}"
        scanward.block(source)
        wait_for(lambda: history(scanward, source), "the block")
    scanward.stop()


def test_a_time_without_the_daemon_is_no_quiet_time(scanward, net):
    run_at(scanward, net, -3 * 3600)
    run_at(scanward, net, *range(-3600, 0, 400))
    scanward.start().provoke(SCANNER)
    recorded(scanward, "scan")
    answer = report(scanward)
    (gap,) = answer["gaps"]
    assert gap["seconds"] == pytest.approx(2 * 3600, abs=120)
    assert "the record has gaps" in answer["conclusion"][0]
    assert f"Nothing was recorded from {gap['since'][:16]}".replace("T", " ") in " ".join(
        answer["conclusion"])
    assert [answer["timeline"][n]["has_gap"] for n in (0, 6, -1)] == [True, True, False]
    assert "<td class='gap'" in scanward.command("report", "--html").stdout

    hour, half = report(scanward, "--since", "50m"), report(scanward, "--since", "25m")
    assert not hour["gaps"] and "nothing to do" in hour["conclusion"][0]
    assert not hour["before"]["complete"] and half["before"]["complete"]


def test_a_date_that_was_behind_does_not_lengthen_the_history(scanward, net):
    run_at(scanward, net, 0)
    begins = report(scanward)["begins"]
    run_at(scanward, net, -20 * DAY_S, 0)
    answer = report(scanward, "--since", "30d")
    assert answer["begins"] == answer["complete_since"] == begins and not answer["gaps"]


def test_a_trusted_scanner_exposes_nothing(scanward, net):
    listener = net.host.listen(8000)
    scanward.start(f"block.allow={SCANNER}")
    net.outside.send(syns(SCANNER, HOST, CLOSED))
    scanward.expect("spared")
    net.connect(SCANNER, listener)
    scanward.settle()
    scanward.stop()
    assert scanward.events("scan_end")[0]["reached"] == [f"{HOST}:8000/tcp"]
    assert not report(scanward)["reached"]


def test_a_scan_of_the_internet_is_a_finding_and_exposes_nothing(daemon, net):
    net.connect(INSIDE[0], net.outside.listen(6379), BYSTANDER)
    net.inside.send(syns(INSIDE[0], BYSTANDER, CLOSED))
    daemon.expect("scan")
    daemon.stop()
    assert daemon.events("scan_end")[0]["reached"] == [f"{BYSTANDER}:6379/tcp"]
    answer = report(daemon)
    assert answer["inside"] == [INSIDE[0]] and not answer["reached"]


def test_a_blocked_scan_is_not_ranked_by_the_probes_before_its_block(daemon, net):
    daemon.provoke(SCANNER)
    net.outside.send(syns(SCANNER, HOST, range(1001, 2001)), rate=4000)
    daemon.stop()
    with database(net) as execute:
        execute("INSERT INTO events SELECT NULL, time, event, '240.0.0.1', ?, length, 50, tool, "
                "services, NULL, json FROM events WHERE event LIKE 'scan%'",
                [bytes.fromhex("00" * 10 + "ffff f0000001")])
    rows = report(daemon)["sources"]
    assert [(row["source"], row["blocks"], row["at_least"]) for row in rows] == [
        (SCANNER, 1, True), ("240.0.0.1", 0, False)]
    text = daemon.command("report").stdout
    assert f"by blocks\n        1  {SCANNER}" in text and "Blocks shut out 1 scanner" in text
    assert "before" not in text


def test_the_ports_in_status_are_no_samples_of_a_scan(daemon, net):
    daemon.provoke(SCANNER)
    for n in 1, 2:
        net.outside.send(syns(f"198.18.{n}.1", HOST, [23]))
    wait_for(lambda: daemon.status()["top_ports"][:1] == [23], "the suspects' port")
    samples = {int(target.split(":")[1][:-4]) for target in daemon.expect("scan")["targets"]}
    assert not samples & set(daemon.status()["top_ports"])


def test_the_report_counts_each_source_once_for_a_service(daemon, net):
    net.nmap(SCANNER, ports=range(601, 700))
    for n in 1, 2, 3:
        net.outside.send(syns(f"198.18.{n}.1", HOST, [23]))
    recorded(daemon, "suspect", 4)
    recorded(daemon, "block")
    daemon.stop()
    answer = report(daemon)
    assert answer["totals"] == {"scans": 1, "suspects": 4, "blocks": 1, "sources": 4}
    assert answer["services"][0] == {"service": "23/tcp", "sources": 3, "before": 0}
    assert (answer["sources"][0]["source"], answer["sources"][0]["tool"]) == (SCANNER, "nmap")
    for options in [], ["--html"]:
        assert SCANNER in daemon.command("report", *options).stdout


def test_the_report_compares_with_the_period_before(daemon, net):
    daemon.provoke(SCANNER)
    daemon.provoke("198.51.100.9")
    daemon.stop()
    with database(net) as execute:
        execute("UPDATE events SET time = time - 90 * 60000 WHERE source = ?", [SCANNER])
    answer = report(daemon, "--since", "1h")
    assert answer["totals"]["blocks"] == answer["before"]["blocks"] == 1
    assert [row["source"] for row in answer["sources"]] == ["198.51.100.9"]


def test_a_scan_that_only_ends_in_the_period_makes_no_suspect(daemon, net):
    daemon.provoke(SCANNER)
    daemon.stop()
    with database(net) as execute:
        execute("UPDATE events SET time = time - 90 * 60000 WHERE event != 'scan_end'")
    answer = daemon.command("report", "--since", "1h").stdout
    assert "the end of an earlier scan" in next(line for line in answer.splitlines()
                                                if SCANNER in line)


def test_labels_name_sources_in_the_history_and_in_files(scanward, net):
    scanward.configure("[feed census]\nsource = /run/census\naction = label\n")
    offer_feed(scanward.start(), "census", ["203.0.113.0/24"])
    scanward.expect_message("notice", "feed census has changed")
    for source in SCANNER, "198.51.100.9":
        scanward.provoke(source)
    scanward.stop()
    net.host.path("/run/scans.pcap").write_bytes(pcap(paced(
        syns(SCANNER, HOST, CLOSED) + syns("198.51.100.9", HOST, CLOSED))))
    for answer in report(scanward), report(scanward, "/run/scans.pcap"):
        assert {row["source"]: row["label"] for row in answer["sources"]} == {
            SCANNER: "census", "198.51.100.9": None}
        assert "Some are on lists of known scanners: 1 on census." in answer["conclusion"]


def text(value):
    size = len(value.encode())
    return bytes([0x40 | size] if size < 29 else [0x5d, size - 29]) + value.encode()


def table(**fields):
    return bytes([0xe0 | len(fields)]) + b"".join(text(key) + fields[key] for key in fields)


def owners_database(record):
    """In MaxMind's format: every IPv4 address has that record."""
    one_node = (1 + 16).to_bytes(3, "big") * 2 + bytes(16)
    return (one_node + record + b"\xab\xcd\xefMaxMind.com"
            + table(node_count=b"\xc1\1", record_size=b"\xa1\x18", ip_version=b"\xa1\4",
                    database_type=text("ASN"), languages=b"\0\4", description=table(),
                    binary_format_major_version=b"\xa1\2", binary_format_minor_version=b"\xa0",
                    build_epoch=b"\1\2\1"))


OWNER = text("<script>A & B\x1b[2J")


@pytest.mark.parametrize("record", [
    table(autonomous_system_number=b"\xc2\xfb\xf4", autonomous_system_organization=OWNER),
    table(asn=text("AS64500"), as_name=OWNER, country=text("Nowhere")),
], ids=["MaxMind", "IPinfo"])
def test_the_report_names_owners_and_they_stay_text(daemon, net, record):
    daemon.provoke(SCANNER)
    recorded(daemon, "scan")
    net.host.path("/run/asn.mmdb").write_bytes(owners_database(record))
    page, plain = (daemon.command("report", "--set=history.asn_database=/run/asn.mmdb", *options)
                   for options in (["--html"], []))
    if "no libmaxminddb" in page.stderr:
        pytest.skip("needs libmaxminddb")
    assert "AS64500 &#60;script&#62;A &#38; B" in page.stdout and "<script" not in page.stdout
    assert "AS64500 <script>A & B?[2J" in plain.stdout
