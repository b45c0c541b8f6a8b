"""The report on logs and captures."""

import collections
import gzip
import html
import json
import re
from datetime import datetime

import pytest

from tools.captures import paced, pcap
from tools.packets import connects, syns, tcp
from tools.program import SOURCE_DIR

SCANNER, HOST, SCANNER6, HOST6 = "203.0.113.22", "192.0.2.10", "2001:db8:1::5", "2001:db8::10"
CLOSED = range(601, 631)
REAL_LOGS = SOURCE_DIR.parent / "shared/logs"
DAY_S = 86400


def refused(packets, source, host, ports):
    return [each for packet, port in zip(packets, ports)
            for each in (packet, tcp(host, source, 40000, "RA", sport=port))]


def scan(source, ports=CLOSED, host=HOST):
    return refused(syns(source, host, ports), source, host, ports)


def answered(source, port, host=HOST):
    return connects(source, host, [port]) + [tcp(host, source, 40000, "SA", sport=port)]


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S))
                    .split())


@pytest.fixture
def pages(scanward, defaults):
    """The JSON report on a file, after a check that the text and the HTML say the same."""
    def run(path, *words):
        report, text, page = (scanward("report", path, *defaults, *words, *form).stdout
                              for form in (["--json"], [], ["--html"]))
        report = json.loads(report)
        assert next(iter(report)) == "conclusion"
        for said in " ".join(text.split()), words_of(page):
            places = [said.index(sentence) for sentence in report["conclusion"]]
            assert places[0] == min(places) < 200
            for row in report["sources"]:
                count = f"{row['probes']:,}" + "+" * row["at_least"]
                assert f"{count} {row['source']}" in said or f"{row['source']} {count}" in said
        return report
    return run


@pytest.fixture
def report(pages, tmp_path):
    def run(trace, *words):
        (tmp_path / "test.cap").write_bytes(pcap(trace))
        return pages("test.cap", *words)
    return run


def exposed(report):
    return [(row["target"], row["sources"]) for row in report["exposed"]]


def test_a_private_service_comes_first_and_a_public_one_is_no_finding(report):
    sources = [f"198.18.{n}.1" for n in range(4)]
    trace = [packet for source in sources
             for packet in scan(source) + answered(source, 22) + answered(source, 80)]
    trace += scan(SCANNER6, host=HOST6) + answered(SCANNER6, 22, HOST6)
    trace += answered(sources[0], 6379) + answered("198.51.100.9", 5432)
    answer = report(paced(trace))
    assert exposed(answer) == [(f"{HOST}:6379/tcp", 1), (f"{HOST}:22/tcp", 4),
                               (f"[{HOST6}]:22/tcp", 1)]
    headline, redis, advice, ssh = answer["conclusion"][:4]
    assert headline == "Scanners reached 2 private services: redis and ssh."
    assert f"{HOST}:6379/tcp answered at least 1 scanner" in redis and "Close the port" in advice
    assert "and 1 more address answered at least 5 scanners" in ssh
    assert answer["reached"][-1] == {"target": f"{HOST}:80/tcp", "public": True, "sources": 4,
                                     "before": 0}

    answer = report(paced(trace), "--set", "block.public_ports=22,80,6379")
    assert not answer["exposed"] and "nothing to do" in answer["conclusion"][0]


def test_a_suspect_counts_once_in_a_week(report):
    trace = [each for day in range(7)
             for each in paced(scan(SCANNER, [23]), start_s=day * (DAY_S + 600))]
    answer = report(trace)
    assert sum(step["suspects"] for step in answer["timeline"]) == 7
    assert answer["totals"] == {"scans": 0, "suspects": 1, "blocks": 0, "sources": 1}
    assert answer["services"] == [{"service": "23/tcp", "sources": 1, "before": 0}]
    assert answer["sources"][0]["at_least"] and answer["before"] is None


def test_a_scan_has_all_of_its_probes_and_its_samples_rank_no_service(report):
    answer = report(paced(scan(SCANNER, range(1, 1001))))
    assert [(row["probes"], row["at_least"]) for row in answer["sources"]] == [(1000, False)]
    assert not answer["services"]
    assert answer["conclusion"][1:] == ["In all, 1 scanner was seen."]


def test_a_trusted_scanner_exposes_nothing(report):
    trace = paced(scan(SCANNER) + answered(SCANNER, 6379))
    assert exposed(report(trace)) == [(f"{HOST}:6379/tcp", 1)]
    assert not report(trace, "--set", "block.allow=203.0.113.0/24")["reached"]


def test_a_scan_from_inside_is_a_finding_and_what_it_reaches_outside_is_none(report):
    trace = paced(scan("10.0.0.7") + answered("10.0.0.7", 6379))
    answer = report(trace, "--home", "10.0.0.0/24")
    assert answer["inside"] == ["10.0.0.7"] and not answer["reached"]
    assert "from inside" in answer["conclusion"][0] and "10.0.0.7" in answer["conclusion"][1]
    assert not report(trace, "--set", "block.allow=10.0.0.7")["inside"]


@pytest.mark.parametrize("trace, words, complaint", [
    ([], [], "there is no packet in test.cap"),
    (paced(scan(SCANNER)), ["--since", "24h"], "before --since"),
], ids=["empty", "old"])
def test_no_packets_give_no_all_clear(scanward, defaults, tmp_path, trace, words, complaint):
    (tmp_path / "test.cap").write_bytes(pcap(trace))
    result = scanward("report", "test.cap", *words, *defaults, status=1)
    assert complaint in result.stderr and not result.stdout


def test_a_scanning_network_is_one_row(report):
    trace = [packet for n in range(40)
             for packet in scan(f"203.0.113.{100 + n}", range(1000 + 30 * n, 1030 + 30 * n, 10))]
    answer = report(paced(trace + scan("198.51.100.9"), gap_s=0.2))
    assert [(row["source"], row["probes"], row.get("addresses")) for row in answer["sources"]] == [
        ("203.0.113.0/24", 120, 40), ("198.51.100.9", 30, None)]
    assert (answer["networks"], answer["scanners"], answer["totals"]["sources"]) == (1, 1, 41)


def test_a_sweep_of_many_networks_is_one_row(report):
    answer = report(paced(packet for network in range(20) for host in range(1, 31)
                          for packet in scan(SCANNER, [5900], f"198.18.{network}.{host}")))
    assert [row["source"] for row in answer["sources"]] == [SCANNER]
    assert answer["sources"][0]["probes"] == 600 and answer["scanners"] == 1
    assert answer["services"] == [{"service": "5900/tcp", "sources": 1, "before": 0}]


def test_top_and_since_choose_the_rows(report):
    trace = [each for n in range(15) for each in paced(
        scan(f"198.18.{n}.1", range(601, 631 + n)), start_s=n * DAY_S)]
    assert len(report(trace)["sources"]) == 10
    assert [row["probes"] for row in report(trace, "--top", "3")["sources"]] == [44, 43, 42]
    late = report(trace, "--since", "2023-11-27T00:00:00Z")
    assert (late["scanners"], late["since"]) == (2, "2023-11-27T00:00:00.000Z")


def test_a_files_name_stays_text(scanward, defaults, tmp_path):
    name = "<script>\x1b[2J{title}.cap"
    (tmp_path / name).write_bytes(pcap(paced(scan(SCANNER))))
    assert "<script>?[2J{title}.cap" in scanward("report", name, *defaults).stdout
    page = scanward("report", name, "--html", *defaults).stdout
    assert "&#60;script&#62;?[2J{title}.cap" in page and "<script" not in page


@pytest.mark.parametrize("words, status, complaint", [
    (["missing.log"], 1, "missing.log"),
    (["missing.log", "--fleet"], 2, "not both"),
    (["--home", "10.0.0.0/8"], 2, "only for a report on files"),
])
def test_no_page_is_made_of_a_wrong_request(scanward, defaults, words, status, complaint):
    result = scanward("report", *words, *defaults, status=status)
    assert complaint in result.stderr and not result.stdout


def real_log(name):
    if not (REAL_LOGS / name).exists():
        pytest.skip(f"there is no {REAL_LOGS / name}")
    return REAL_LOGS / name


@pytest.mark.parametrize("name, packet", [
    ("pfsense.log", r",tcp,\d+,([\d.]+),[\d.]+,\d+,(\d+),"),
    ("mikrotik.log", r" ([\d.]+):\d+->[\d.]+:(\d+),"),
])
def test_a_real_firewall_log(pages, name, packet):
    tried = collections.defaultdict(set)
    for source, port in re.findall(packet, real_log(name).read_text()):
        tried[source].add(port)
    report = pages(real_log(name))
    assert {row["source"]: row["probes"] for row in report["sources"]} == {
        source: len(ports) for source, ports in tried.items()}
    assert report["totals"]["sources"] == report["scanners"] == len(tried)
    assert "cannot show what scanners reached" in report["conclusion"][0]


def test_a_real_servers_day(scanward, defaults):
    """Whom to name is the engine's judgement. All that is said of them is counted anew here."""
    path, server = real_log("server-day.conn.log.gz"), "64.225.56.201"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    failed, answers = collections.defaultdict(list), collections.defaultdict(list)
    for line in (dict(zip(names, line.split("\t"))) for line in lines if line[0] != "#"):
        source, service = line["id.orig_h"], f"{line['id.resp_p']}/{line['proto']}"
        if line["id.resp_h"] != server:
            continue
        if "h" in line["history"]:
            answers[f"{server}:{service}"].append((source, float(line["ts"])))
        elif line["proto"] == "tcp" or line["resp_pkts"] == "0":
            failed[source].append(service)
    replay = scanward("replay", path, "--json", *defaults)
    networks = {source for source in replay.scanners if "/" in source}
    named_s = {}
    for event in sorted(replay.events("suspect") + replay.events("scan"), key=lambda e: e["time"]):
        if event["source"] not in networks:
            named_s.setdefault(event["source"], datetime.strptime(
                event["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp())
    report = json.loads(scanward("report", path, "--json", "--top", "9999", *defaults).stdout)

    assert named_s.keys() <= failed.keys() and len(networks) >= 14
    assert (report["totals"]["sources"], report["scanners"], report["networks"]) == (
        len(named_s), len(replay.scanners - networks), len(networks))

    assert report["conclusion"][0] == "Scanners reached 1 private service: ssh."
    assert [row["target"] for row in report["exposed"]] == [f"{server}:22/tcp"]
    reached = {row["target"]: row["sources"] for row in report["reached"] if ":" in row["target"]}
    assert reached.keys() == answers.keys()
    for target, count in reached.items():
        since_named = {source for source, at_s in answers[target]
                       if source in named_s and at_s >= named_s[source] - 60}
        assert count == len(since_named)

    rows = {row["source"]: row for row in report["sources"]}
    members = collections.defaultdict(list)
    for source in failed:
        members[source.rsplit(".", 1)[0] + ".0/24"].append(source)
    for source, row in rows.items():
        probes = [each for address in members.get(source, [source]) for each in failed[address]]
        assert row["probes"] <= len(probes)
        assert row["at_least"] or row["probes"] == len(set(probes)), row
        if "/" in source:
            assert not rows.keys() & members[source]
            assert row["addresses"] == len(named_s.keys() & members[source])
    busiest = max(failed, key=lambda source: len(set(failed[source])))
    assert (report["sources"][0]["source"], report["sources"][0]["probes"]) == (
        busiest, len(set(failed[busiest])))

    tried = collections.Counter(each for source in named_s for each in set(failed[source]))
    assert report["services"][0]["service"] == tried.most_common(1)[0][0]
    first_tries, of_many_ports = collections.defaultdict(set), set()
    for event in replay.events("suspect") + replay.events("scan") + replay.events("scan_end"):
        source, services = event["source"], {each.split(":")[-1] for each in event["targets"]}
        if source not in networks:
            assert all(service in failed[source] or "icmp" in service for service in services)
            first_tries[source] |= services
        if event["event"] != "suspect" and len(services) > 1:
            of_many_ports.add(source)
    assert {row["service"]: row["sources"] for row in report["services"]} == collections.Counter(
        service for source in first_tries.keys() - of_many_ports for service in first_tries[source])
