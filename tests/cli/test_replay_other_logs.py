"""Replaying the logs of Zeek, pf, RouterOS and journalctl -o json."""

import collections
import gzip
import json
import random

import pytest

from tools.program import SOURCE_DIR

SCANNER, HOST, SCANNER6, HOST6 = "203.0.113.22", "192.0.2.10", "2001:db8:1::5", "2001:db8::10"
START_S = 1704067200
REAL_LOGS = SOURCE_DIR.parent / "shared/logs"


def connection(second, port, history="Sr", source=SCANNER, **others):
    return {"ts": START_S + second + 0.25, "uid": "C1", "id.orig_h": source, "id.orig_p": 40000,
            "id.resp_h": HOST6 if ":" in source else HOST, "id.resp_p": port, "proto": "tcp",
            "conn_state": "OTH", "history": history, "orig_pkts": 1, "orig_ip_bytes": 80,
            "resp_pkts": 0} | others


def as_columns(connections):
    rows = [["#fields", *connections[0]], *(each.values() for each in connections)]
    return "#separator \\x09\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows)


def as_json(connections):
    return "".join(json.dumps(each, separators=",:") + "\n" for each in connections)


def as_sorted_json(connections):
    return "".join(json.dumps(each, sort_keys=True) + "\n" for each in connections)


def with_underscores(connections):
    return as_columns(connections).replace("id.", "id_")


def with_underscores_and_milliseconds(connections):
    return as_json(each | {"ts": int(1000 * each["ts"])} for each in connections
                   ).replace("id.", "id_")


@pytest.fixture(params=[as_columns, as_json, as_sorted_json, with_underscores,
                        with_underscores_and_milliseconds])
def zeek(request, replay):
    return lambda connections: replay(request.param(connections).encode())


@pytest.mark.parametrize("source", [SCANNER, SCANNER6])
def test_zeek_scan_is_dated_whatever_the_order(zeek, source):
    connections = [connection(60 * n, 601 + n, ["S", "Sr"][n % 2], source) for n in range(10)]
    random.Random(1).shuffle(connections)
    result = zeek(connections)

    [scan] = result.events("scan")
    assert (scan["source"], scan["time"], scan["seconds"]) == (
        source, "2024-01-01T00:09:00.250Z", 540)
    assert not result.stderr


@pytest.mark.parametrize("others", [
    {"history": "ShADadFf"}, {"history": "ShR"}, {"history": "SADF"}, {"history": "^hR"},
    {"history": "SAR"}, {"history": "ScADr"},
    {"history": "Aa"}, {"history": "R"}, {"history": "C"},
    {"history": "Dd", "proto": "udp", "resp_pkts": 1}], ids=str)
def test_zeek_connections_that_did_not_fail(zeek, others):
    summary = zeek([connection(n, 601 + n, **others) for n in range(50)]).summary
    assert (summary["packets"], summary["scans"], summary["suspects"]) == (50, 0, 0)


@pytest.mark.parametrize("history", ["SA", "SAr", "SrA", "SrAR", "SArR"])
def test_zeek_syn_and_ack_of_a_scanner_are_no_answer(zeek, history):
    [scan] = zeek([connection(n, 601 + n, history) for n in range(10)]).events("scan_end")
    assert (scan["probes"], scan["reached"]) == (10, [])


def test_zeek_connections_that_are_written_hours_late_change_no_scan(replay):
    """More lines than are sorted at once, and a scan that goes on through all of them."""
    def lines(n):
        yield connection(n / 100, 601 + n // 1000, "R" if n % 1000 else "S",
                         "240.0.0.1" if n % 1000 else SCANNER)
        if n > 200_000 and n % 1000 == 0:
            yield connection(-n, 22, "ShADadFf", "240.0.0.2")
            yield connection(-n // 2, 514, "D", "240.0.0.3", proto="udp")
    result = replay(as_columns([each for n in range(280_000) for each in lines(n)]).encode())

    [scan] = result.events("scan_end")
    assert (scan["probes"], scan["seconds"], result.stderr) == (280, 2790, "")


def test_zeek_target_that_has_answered_never_counts(zeek):
    assert not zeek([connection(n, 601 + n % 20, "ShAF" if n < 20 else "Sr")
                     for n in range(40)]).scanners


@pytest.mark.parametrize("kind, others", [
    ("udp", {"history": "D", "proto": "udp"}), ("flags", {"history": "Q"}),
    ("ack", {"history": "Ar", "orig_ip_bytes": 40})])
def test_zeek_kinds(zeek, kind, others):
    result = zeek([connection(n, 601 + n, **others) for n in range(30)])
    assert [scan["kind"] for scan in result.events("scan")] == [kind]


@pytest.mark.parametrize("history, packets, ip_bytes, suspects", [
    ("Sr", 1, 40, 1), ("SrR", 2, 80, 1), ("S", 3, 120, 1),
    ("Sr", 1, 44, 0), ("SrR", 2, 81, 0), ("Sr", 0, 0, 0)])
def test_zeek_length_shows_a_syn_without_options(zeek, history, packets, ip_bytes, suspects):
    result = zeek([connection(0, 601, history, orig_pkts=packets, orig_ip_bytes=ip_bytes)])
    assert result.summary["suspects"] == suspects


def test_zeek_without_a_header_or_without_a_history(replay):
    standard = "".join(f"2024-01-01T00:00:0{n}+0000\tC1\t{SCANNER}\t40000\t{HOST}\t{601 + n}\ttcp"
                       "\t-\t-\t-\t-\tS0\t-\t-\t0\tS\t1\t60\t0\t0\t-\n" for n in range(10))
    assert replay(standard.encode()).scanners == {SCANNER}
    for state, scanners in ("REJ", {SCANNER}), ("SF", set()):
        connections = [connection(n, 601 + n, conn_state=state) for n in range(10)]
        assert replay(as_json(connections).replace("history", "other").encode()
                      ).scanners == scanners
        assert replay(as_json(each | {"history": None} for each in connections).encode()
                      ).scanners == scanners


def test_another_log_of_zeeks_is_named(replay):
    text = as_columns([connection(0, 53)]).replace("conn_state", "query")
    assert "no line shows" in replay(text.encode()).stderr


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_named(replay, indent):
    text = json.dumps([connection(0, 23)], indent=indent)
    assert "jq -c" in replay(text.encode(), status=1).stderr


PF = "5,,,1000000103,em0,match,block,in,"
PF4 = PF + f"4,0x0,,52,7,0,DF,6,tcp,60,{SCANNER},{HOST},40000,{{}},0,S,99,,64240,,mss;sackOK"
PF6 = PF + f"6,0x00,0x00000,57,TCP,6,40,{SCANNER6},{HOST6},40000,{{}},0,S,99,,64800,,mss;sackOK"
ROUTEROS = "drop input: in:ether1 out:(unknown 0), src-mac 02:00:00:00:00:01, proto "
ROUTEROS4 = ROUTEROS + f"TCP (SYN), {SCANNER}:40000->{HOST}:{{}}, len 60"
NETFILTER = (f"[UFW BLOCK] IN=eth0 OUT= SRC={SCANNER} DST={HOST} LEN=60 TTL=52 ID=7 DF PROTO=TCP "
             "SPT=40000 DPT={} WINDOW=64240 RES=0x00 SYN URGP=0 ")
JOURNAL = '{{"_HOSTNAME":"audit","MESSAGE":"%s","__REALTIME_TIMESTAMP":"170406720{n}000000"}}'
DATED = "2024-01-01T00:00:0{n}Z fw "
SCANS = {
    "pf": (DATED + "filterlog[7]: " + PF4, "syn"),
    "pf-ipv6": (DATED + "filterlog: " + PF6, "syn"),
    "pf-rfc5424": ("<134>1 " + DATED + 'filterlog 7 - [meta sequenceId="1"] ' + PF4, "syn"),
    "pf-export": ("2024-01-01T00:00:0{n}\tInformational\tfilterlog\t " + PF4, "syn"),
    "pf-udp": (DATED + PF + f"4,0x0,,52,7,0,none,17,udp,68,{SCANNER},{HOST},40000,{{}},48", "udp"),
    "pf-xmas": (DATED + PF4.replace(",S,", ",FPU,"), "xmas"),
    "routeros": (DATED + "firewall,info " + ROUTEROS4, "syn"),
    "routeros-disk": ("Jan/01/2024 00:00:0{n} firewall,info " + ROUTEROS4, "syn"),
    "routeros-ipv6": (DATED + ROUTEROS + f"TCP (SYN), [{SCANNER6}]:40000->[{HOST6}]:{{}}, len 40",
                      "syn"),
    "routeros-pppoe": (DATED + ROUTEROS4.replace("src-mac 02:00:00:00:00:01,",
                                                 "connection-state:new"), "syn"),
    "routeros-tabs": ("2024-01-01T00:00:0{n}\tfw\t" + ROUTEROS4, "syn"),
    "routeros-nat": (DATED + ROUTEROS4.replace(", len", ", NAT a:1->(b:2->c:3), len"), "syn"),
    "routeros-udp": (DATED + ROUTEROS4.replace("TCP (SYN)", "UDP"), "udp"),
    "routeros-xmas": (DATED + ROUTEROS4.replace("SYN", "FIN,PSH,URG"), "xmas"),
    "journal": (JOURNAL % NETFILTER, "syn"),
    "journal-quotes": (JOURNAL % (r'\"MESSAGE\": \\ ' + NETFILTER), "syn"),
    "journal-spaces": ((JOURNAL % PF4).replace('":"', '" : "'), "syn"),
}


def lines_of(pattern):
    return "".join(pattern.format(601 + n, n=n) + "\n" for n in range(10)).encode()


@pytest.mark.parametrize("pattern, kind", SCANS.values(), ids=SCANS)
def test_a_scan_in_each_format(replay, monkeypatch, pattern, kind):
    monkeypatch.setenv("TZ", "UTC0")
    result = replay(lines_of(pattern))

    [scan] = result.events("scan_end")
    assert scan["source"] in (SCANNER, SCANNER6) and not result.stderr
    assert (scan["kind"], scan["probes"], scan["time"]) == (kind, 10, "2024-01-01T00:00:09.000Z")


@pytest.mark.parametrize("syn, ack, scanners", [
    (PF4, PF4.replace(",S,", ",A,"), {SCANNER}),
    (NETFILTER, NETFILTER.replace("SYN", "ACK"), {SCANNER}),
    (ROUTEROS4, ROUTEROS4.replace("SYN", "ACK"), {SCANNER}),
    (ROUTEROS4.replace("drop", "seen"), ROUTEROS4.replace("drop", "seen").replace("SYN", "ACK"),
     set())])
def test_an_ack_shows_an_answer_unless_it_was_refused(replay, syn, ack, scanners):
    log = "".join((DATED + line).format(601 + n, n=n) + "\n"
                  for n in range(10) for line in (syn, ack))
    assert replay(log.encode()).scanners == scanners


def test_journal_messages_that_are_no_strings(replay):
    messages = [[0xe9, *NETFILTER.format(601 + n).encode()] for n in range(10)]
    result = replay(as_json({"MESSAGE": message, "__REALTIME_TIMESTAMP": f"{START_S}000000"}
                            for message in [None, [], ["a", "b"], *messages]).encode())
    assert (result.scanners, result.summary["skipped"]) == ({SCANNER}, 3)


@pytest.mark.parametrize("message", [
    PF + f"4,0x0,,52,7,0,DF,1,icmp,84,{SCANNER},192.0.2.{{}},request,7,1",
    PF + f"4,0x0,,52,7,0,DF,1,icmp,84,{SCANNER},192.0.2.{{}},datalength=64,echoreq,0,7,1,",
    PF + f"6,0x00,0x00000,57,ipv6-icmp,58,64,{SCANNER6},2001:db8::{{}},datalength=64,echoreq,0",
    ROUTEROS + f"ICMP (type 8, code 0), {SCANNER}->192.0.2.{{}}, len 84",
    ROUTEROS + f"ICMP (type 128, code 0), {SCANNER6}->2001:db8::{{}}, len 64"])
def test_a_ping_sweep_in_each_format(replay, message):
    log = "".join((DATED + message).format(1 + n, n=n) + "\n" for n in range(10))
    assert [scan["kind"] for scan in replay(log.encode()).events("scan")] == ["ping"]


@pytest.mark.parametrize("date", ["jan/01 ", "01-01 ", " "])
def test_routeros_prints_recent_dates_short(replay, date):
    result = replay(lines_of(date + "00:0{n}:00 firewall,info " + ROUTEROS4))
    assert [scan["seconds"] for scan in result.events("scan")] == [540] and not result.stderr


@pytest.mark.parametrize("message, counter", [
    (PF4.replace("block", "pass"), "skipped_allowed"),
    (PF4.replace(",in,", ",out,"), "skipped_outgoing"),
    (PF4.split(",S,")[0], "malformed"),
    (ROUTEROS4.replace("drop", "accept"), "skipped_allowed"),
    (ROUTEROS4.replace("drop input", "dstnat"), "skipped_allowed"),
    (ROUTEROS4.replace("ether1", "(unknown 0)"), "skipped_outgoing"),
    (ROUTEROS4.split(", len")[0], "malformed")])
def test_lines_that_are_no_probe(replay, message, counter):
    summary = replay(lines_of(DATED + message)).summary
    assert (summary[counter], summary["scans"]) == (10, 0)


def real_log(name):
    if not (REAL_LOGS / name).exists():
        pytest.skip(f"there is no {REAL_LOGS / name}")
    return (REAL_LOGS / name).read_bytes()


@pytest.mark.parametrize("name, scanner", [("pfsense.log", "10.0.2.2"),
                                           ("mikrotik.log", "36.97.161.219")])
def test_real_firewall_logs(replay, name, scanner):
    log = real_log(name)
    result = replay(log)
    assert (result.scanners, result.summary["packets"]) == ({scanner}, log.count(scanner.encode()))


def test_a_file_always_gives_the_same_output(replay):
    log = as_json([connection(n, 1000 + n) for n in range(40)]).encode()
    first = replay(log)
    assert first.scanners == {SCANNER} and first.stdout == replay(log).stdout


def test_a_real_servers_day(replay):
    lines = gzip.decompress(real_log("server-day.conn.log.gz")).decode().splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    connections = [dict(zip(names, line.split("\t"))) for line in lines if line[0] != "#"]
    refused = collections.defaultdict(set)
    for each in connections:
        if each["proto"] != "tcp" or "h" not in each["history"]:
            refused[each["id.orig_h"]].add(each["id.resp_p"])

    def named(text):
        result = replay(text.encode())
        assert result.summary["packets"] == len(connections) and not result.stderr
        return {each["source"] for each in result.events("scan") + result.events("suspect")
                if "/" not in each["source"]}

    sources = named("\n".join(lines))
    assert {source for source, ports in refused.items() if len(ports) >= 40} <= sources
    assert sources <= set(refused)
    assert sources == named(as_json(sorted(connections, key=lambda each: each["ts"])))
