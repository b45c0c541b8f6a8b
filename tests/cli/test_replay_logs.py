"""Replaying firewall logs, as the usual programs write them."""

import calendar
import gzip
import json
import os
import select
import signal
import subprocess
import time
from datetime import datetime, timedelta

import pytest

from tools.program import PATIENCE_S, SCANWARD

SCANNER, SCANNER6, HOST, HOST6 = "203.0.113.22", "2001:db8:1::5", "192.0.2.10", "2001:db8::10"
MAC = "02:00:00:00:00:02:02:00:00:00:00:01:08:00"
START_S = calendar.timegm((2023, 12, 31, 23, 59, 55))
UNRELATED = ["sshd[7]: Accepted publickey for root from 192.0.2.66 port 4000 ssh2",
             "a,b,c,d,e,f,g,h,i,j,k",
             "kernel: usb 1-1: LOGIN=1 SRC=none", "x" * 300_000, "crash \0\0\0\0"]


@pytest.fixture(autouse=True)
def one_hour_east(monkeypatch):
    monkeypatch.setenv("TZ", "EAST-1")


def fields(port, source=SCANNER, length=60, window=64240, ident="4711 DF", flags="SYN", mac=MAC):
    return (f"IN=eth0 OUT= MAC={mac} SRC={source} DST={HOST} LEN={length} TOS=0x00 PREC=0x00 "
            f"TTL=52 ID={ident} PROTO=TCP SPT=40000 DPT={port} WINDOW={window} RES=0x00 {flags} "
            "URGP=0 ")


def fields6(port, length=80):
    return ("IN=eth0 OUT= MAC= SRC=2001:0db8:0001:0000:0000:0000:0000:0005 "
            f"DST=2001:0db8:0000:0000:0000:0000:0000:0010 LEN={length} TC=0 HOPLIMIT=57 FLOWLBL=7 "
            f"PROTO=TCP SPT=40000 DPT={port} WINDOW=64800 RES=0x00 SYN URGP=0 ")


def stamp(pattern, second):
    return time.strftime(pattern, time.gmtime(START_S + 3600 + second))


def syslog(messages, prefix="[UFW BLOCK] "):
    return "".join(f"{stamp('%b %e %T', n)} web kernel: [{100 + n}.000001] {prefix}{message}\n"
                   for n, message in enumerate(messages))


@pytest.fixture
def replay_log(scanward, defaults, tmp_path):
    def run(text, *words, pack=bytes, **options):
        path = tmp_path / "ufw.log"
        path.write_bytes(pack(text.encode()))
        os.utime(path, (START_S + 86400, START_S + 86400))
        return scanward("replay", "ufw.log", "--json", *defaults, *words, **options)
    return run


# The host's name must not pass for a part of the prefix.
DATED = {
    "rsyslog": "%b %e %T audit kernel: [ 1234.567890] [UFW BLOCK] ",
    "rsyslog-rfc3339": "%FT%T.000000+01:00 audit kernel: [1234.567890] [UFW BLOCK] ",
    "journalctl": "%b %d %T audit kernel: nft drop: ",
    "journalctl-precise": "%b %d %T.000000 audit kernel: ",
    "journalctl-iso": "%FT%T+0100 audit kernel: FINAL_REJECT: ",
    "journalctl-full": "%a %F %T EAST audit kernel: DROP",
    "dmesg-T": "[%a %b %e %T %Y] not allowed: ",
    "dmesg-iso": "%FT%T,000000+01:00 [UFW BLOCK] ",
    "ulogd": "%b %e %T audit dropped ",
    "logread": "%a %b %e %T %Y kern.warn kernel: [ 1234.567890] reject wan in: ",
    "with-priority": "<4>%b %e %T audit kernel: ",
}


@pytest.mark.parametrize("pattern", DATED.values(), ids=DATED)
def test_a_scan_is_dated(replay_log, pattern):
    lines = [stamp(pattern, n) + fields(601 + n) for n in range(10)]
    result = replay_log("\n".join(lines[:5] + UNRELATED + lines[5:]))

    [scan] = result.events("scan")
    assert (scan["source"], scan["time"], scan["seconds"]) == (
        SCANNER, "2024-01-01T00:00:04.000Z", 9)
    assert (result.summary["packets"], result.summary["skipped"]) == (10, len(UNRELATED))
    assert not result.stderr


@pytest.mark.parametrize("pattern", ["[{:5}.250000] [UFW BLOCK] ", "<4>[{:5}.250000] ",
                                     "kern  :warn  : [{:5}.250000] ", "{}.250000 web kernel: "])
def test_times_in_seconds(replay_log, pattern):
    def log(gap_s):
        return "\n".join(pattern.format(gap_s * n) + fields(601 + n) for n in range(10))
    assert replay_log(log(60)).events("scan")[0]["seconds"] == 540
    assert not replay_log(log(600)).scanners


def test_the_year_turns_and_a_month_may_have_any_name(replay_log, monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")
    for december, january in ("Dec", "Jan"), ("Dec", "janv."):
        times = [f"{december} 31 23:59:5{n}" for n in range(5)] + [f"{january}  1 00:00:04"] * 5
        [scan] = replay_log("".join(f"{when} web kernel: {fields(601 + n)}\n"
                                    for n, when in enumerate(times))).events("scan")
        assert (scan["time"], scan["seconds"]) == ("2024-01-01T00:00:04.000Z", 14)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: data.replace(b" \n", b"\r\n"),
                                  lambda data: b"\xef\xbb\xbf" + data])
def test_saved_in_other_ways(replay_log, pack):
    result = replay_log(syslog(fields6(port) for port in range(601, 611)), pack=pack)
    assert [(scan["source"], scan["seconds"]) for scan in result.events("scan")] == [(SCANNER6, 9)]


def results(result):
    """What does not depend on how a log was saved."""
    return [{name: value for name, value in event.items() if name != "scan_id"}
            for event in map(json.loads, result.stdout.splitlines())], result.stderr


# A scan within one second, which has only the order of its lines, and one client's rare mistakes.
STORY = ([f"{stamp('%b %e %T', -86400 * n)} web kernel: {fields(700 + n, '198.51.100.7')}"
          for n in range(40, 0, -2)]
         + [f"{stamp('%b %e %T', 9)} web kernel: {fields(601 + n)}" for n in range(12)])
SAVED = {
    "newest-first": "\n".join(STORY[::-1]),
    "joined-newest-first": "\n".join(STORY[15:] + STORY[5:15] + STORY[:5]),
    "cr": "\r".join(STORY) + "\r",
    "crlf-and-empty-lines": "\r\n\r\n".join(STORY),
    "colours": "\n".join(STORY).replace("SRC=", "\033[01;31m\033[KSRC\033[m\033[K="),
    "nuls-at-the-start": "\0" * 300_000 + "\n".join(STORY),
    "nuls-before-each-line": "\n\0\0\0".join(STORY),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_log_gives_the_plain_logs_result(replay_log, text):
    plain = replay_log("\n".join(STORY) + "\n")
    assert plain.scanners == {SCANNER} and not plain.stderr
    assert results(replay_log(text)) == results(plain)


def test_newest_first_from_a_pipe_and_in_any_notation(scanward, defaults):
    for pattern in "{day:%FT%T}+0000", "Monat{day:%m} {day:%d %T}", "[{uptime}.000000]":
        lines = [pattern.format(day=datetime(2023, 1, 20) + timedelta(n), uptime=86400 * n)
                 + f" web kernel: {fields(601 + n)}\n" for n in range(25)]
        forward, backward = (scanward("replay", "-", "--json", *defaults,
                                      stdin="".join(each).encode())
                             for each in (lines, lines[::-1]))
        assert not forward.scanners and not backward.scanners and not backward.stderr


def test_times_since_the_start_go_on_over_a_restart(replay_log):
    boot = "".join(f"[{900 * n}.000000] {fields('{}')}\n" for n in range(5))
    assert not replay_log((boot * 3).format(*range(601, 616))).scanners


def test_rotated_files_in_any_order_and_empty_ones(scanward, defaults, tmp_path):
    files = {"ufw.log": b"", "ufw.log.1": "\n".join(STORY[25:]).encode(),
             "ufw.log.2.gz": gzip.compress("\n".join(STORY[:25]).encode()),
             "ufw.log.3.gz": gzip.compress(b""), "ufw.log.4": bytes(99)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    result = scanward("replay", *files, "--json", *defaults)
    assert result.scanners == {SCANNER} and not result.stderr
    assert "ufw.log: the file is empty" in scanward("replay", "ufw.log", *defaults, status=1).stderr


def test_a_log_too_long_to_be_sorted_at_once(replay_log):
    """One client that fails every three hours, among lines that prove nothing."""
    def line(n):
        return f"{START_S + 4 * n}.0 " + (fields(601 + n // 2700) if n % 2700 == 0 else
                                          "IN=a OUT= SRC=240.0.0.1 DST=240.0.1.1 LEN=20 PROTO=4")
    lines = [line(n) for n in range(300_000)]

    for text in lines, lines[::-1]:
        result = replay_log("\n".join(text))
        assert (result.summary["packets"], result.scanners, result.stderr) == (300_000, set(), "")
    assert "oldest first" in replay_log("\n".join(lines[9000:] + lines[:9000])).stderr


def test_a_log_that_still_grows_is_judged_as_it_comes(defaults, tmp_path):
    with subprocess.Popen([SCANWARD, "replay", "-", "--json", *defaults], cwd=tmp_path, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(syslog(fields(601 + n, flags="FIN") for n in range(3)))
        process.stdin.flush()
        assert select.select([process.stdout], [], [], PATIENCE_S)[0]
        assert json.loads(process.stdout.readline())["source"] == SCANNER
        process.communicate()


def test_allowed_audited_and_outgoing_lines_are_skipped(replay_log):
    scan = [fields(port) for port in range(601, 621)]
    prefixes = "[UFW ALLOW] ", "[UFW AUDIT] ", "[UFW AUDIT INVALID] ", "accept: ", "[WAN-10-A]"
    result = replay_log("".join(syslog(scan, prefix) for prefix in prefixes)
                        + syslog(line.replace("IN=eth0 OUT=", "IN= OUT=eth0") for line in scan))

    summary = result.summary
    assert [summary[name] for name in ("packets", "skipped", "skipped_allowed", "skipped_outgoing")
            ] == [0, 120, 100, 20]
    assert "no line shows a packet" in result.stderr


@pytest.mark.parametrize("prefix, allowed", [
    ("Allow-Dropbear: ", True), ("accept notebook: ", True), ("FWACCEPT ", True),
    ("wan pass: ", True), ("x" * 300 + " allowed ", True), ("ssh-password-guess: ", False),
    ("bypass-attempt: ", False), ("NotAllowed: ", False), ("AUDIT_DROPPED ", False),
    ("NOTALLOWED: ", False), ("FWDROP_AUDIT ", False), ("Dropping, audited: ", False),
    ("net_dnat DNAT ", True), ("block-fw ACCEPT ", True), ("Shorewall:loc_dnat:REDIRECT:", True),
    ("block_dnat DNAT ", True), ("filter_IN_drop_ACCEPT: ", True), ("allow-fw DROP ", False),
    ("DROP_DNAT ", False), ("drop, do not accept ", False), ("blocked by allowlist ", False)])
def test_a_prefix_is_read_by_its_words(replay_log, prefix, allowed):
    assert replay_log(syslog([fields(23)], prefix)).summary["skipped_allowed"] == allowed


@pytest.mark.parametrize("lines, dates", [
    (["Oct 28", "Jan  1"], ["2023-10-28", "2024-01-01"]),
    (["Jan  1", "Dec 31", "Jan  1"], ["2023-12-31", "2024-01-01", "2024-01-01"]),
    (["Dec  2", "Oct 29"], ["2023-10-29", "2023-12-02"]),
    (["Jan  1", "Oct 29"], ["2023-10-29", "2024-01-01"]),
    (["Jän  1", "Dez 31", "Dez 30"], ["2023-12-30", "2023-12-31", "2024-01-01"]),
    (["Dez 28", "Jän  1"], ["2023-12-28", "2024-01-01"]),
    (["12月 28", "1月 01"], ["2023-12-28", "2024-01-01"]),
    (["Dec 28", "    Not Before: Mar 15 12:00:00 2021 GMT\nDec 29"], ["2023-12-28", "2023-12-29"]),
    (["  Dec 28", "  Dec 29"], ["2023-12-28", "2023-12-29"])])
def test_dates_are_completed(replay_log, lines, dates):
    result = replay_log("".join(f"{line} 12:00:00 web kernel: {fields(23, f'240.0.{n}.1')}\n"
                                for n, line in enumerate(lines)))
    assert [event["time"][:10] for event in result.events("suspect")] == dates


def test_a_log_without_times_gets_a_warning(replay_log):
    assert "ufw.log: no line has a time" in replay_log(f"[Jan10 12:00] {fields(23)}\n").stderr
    assert not replay_log(syslog([fields(23)])).stderr


UDP = (f"IN=eth0 OUT= MAC={MAC} SRC={SCANNER} DST={HOST} LEN=68 TOS=0x00 PREC=0x00 TTL=52 ID=1 "
       "PROTO=UDP SPT={} DPT={} LEN=48 ")
QUIET = {
    "late-dns-answers": [UDP.format(53, 1024 + 1200 * n) for n in range(50)],
    "decoded-broadcast": [fields(601 + n).replace(f"MAC={MAC}", "MACSRC=02:00:00:00:00:01 "
                                                  "MACDST=ff:ff:ff:ff:ff:ff") for n in range(50)],
    "own-broadcast": [fields(601 + n, HOST, mac="").replace(f"DST={HOST}", "DST=192.0.2.255")
                      for n in range(50)],
    "trace-to-a-trap": [fields(23).replace("TTL=52", f"TTL={1 + n // 3}") for n in range(50)],
    "trace-without-options": [fields(80, length=40).replace("TTL=52", f"TTL={1 + n // 3}")
                              for n in range(50)],
    "backscatter": [fields(2000 + n, flags="ACK SYN") for n in range(50)],
    "resets": [fields(2000 + n, length=40, flags="RST") for n in range(50)],
    "broadcast": [fields(601 + n, mac="ff:ff:ff:ff:ff:ff" + MAC[17:]) for n in range(50)],
    "icmp-errors": [f"IN=eth0 OUT= SRC={SCANNER} DST={HOST} LEN=88 TTL=9 ID=1 PROTO=ICMP TYPE=3 "
                    f"CODE=3 [{fields(23 + n, length=40)}] " for n in range(50)],
    "cut-before-the-flags": [fields(601 + n).split(" SYN")[0] for n in range(50)],
}


@pytest.mark.parametrize("messages", QUIET.values(), ids=QUIET)
def test_quiet_lines(replay_log, messages):
    summary = replay_log(syslog(messages)).summary
    assert (summary["packets"], summary["scans"], summary["suspects"]) == (50, 0, 0)


@pytest.mark.parametrize("kind, messages", [
    ("udp", [UDP.format(40000, 601 + n) for n in range(10)]),
    ("xmas", [fields(601 + n, length=40, flags="URG PSH FIN") for n in range(3)]),
    ("null", [fields(601 + n, length=40, flags="") for n in range(3)])])
def test_kinds(replay_log, kind, messages):
    assert [scan["kind"] for scan in replay_log(syslog(messages)).events("scan")] == [kind]


@pytest.mark.parametrize("message, reason, tool", [
    (fields(601), None, None),
    (fields(601, length=44), None, None),
    (fields(23), "trap", None),
    (fields(601, length=40), "stateless", None),
    (fields(601, length=44, window=1024), "stateless", "nmap"),
    (fields(601, length=44, ident=54321), "stateless", "zmap"),
    (fields(601, length=40).replace("WINDOW", "SEQ=3221225994 ACK=0 WINDOW"), "stateless", "mirai"),
    (fields(23, mac="").replace(HOST, "192.0.2.255"), "trap", None),
    (fields6(601), None, None),
    (fields6(601, length=60), "stateless", None)])
def test_a_line_shows_the_marks(replay_log, message, reason, tool):
    suspects = replay_log(syslog([message])).events("suspect")
    assert [(event["reason"], event.get("tool")) for event in suspects] == \
        [(reason, tool)] * bool(reason)


def test_the_table_has_one_row_for_each_scanner_and_the_busiest_first(scanward, defaults, tmp_path):
    sweep = [fields(8080).replace(f"DST={HOST}", f"DST=198.18.{network}.{host}")
             for network in range(5) for host in range(1, 21)]
    others = [fields(601 + n, f"240.0.{source}.1") for source in range(40) for n in range(11)]
    (tmp_path / "ufw.log").write_text(syslog(others + sweep))

    text = scanward("replay", "ufw.log", *defaults).stdout
    assert text.splitlines()[1].split()[1:6] == [SCANNER, "syn", "100", "5", "1m39s"]
    assert text.count(SCANNER) == 1 and "and 11 more; --top 41" in text
    assert "45 scans in 540 packets" in text and "'scanward report ufw.log'" in text
    assert scanward("replay", "ufw.log", "--top", 41, *defaults).stdout.count(" 240.0.") == 40


def test_an_interrupted_pipeline_still_gives_its_table(defaults, tmp_path):
    with subprocess.Popen([SCANWARD, "replay", "-", *defaults], cwd=tmp_path, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # More than the pipe holds, so the program is reading by the end of it.
        process.stdin.write(syslog(fields(601 + n) for n in range(9000)))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert SCANNER in process.communicate()[0]


def test_text_that_is_no_log_is_refused(replay_log):
    assert "ufw.log: not a pcap" in replay_log("Dear reader,\n" * 9, status=1).stderr


def test_a_cut_archive_gives_its_results_and_a_warning(replay_log):
    result = replay_log(syslog(fields(601 + n) for n in range(999)),
                        pack=lambda data: gzip.compress(data)[:-2000])
    assert result.scanners == {SCANNER}
    assert "ufw.log: after line" in result.stderr and "truncated" in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_first_damaged_line_is_named(replay_log, end):
    cut = syslog([fields(23).split(" SYN")[0]])
    text = "\0\0" + syslog([fields(22), *UNRELATED]) + "\n\n" + 2 * cut
    assert ("ufw.log: line 9 is cut short or damaged; 2 of 3 packets"
            in replay_log(text.replace("\n", end)).stderr)


def test_what_no_log_shows_is_no_damage(replay_log):
    result = replay_log(syslog([fields(23).split("PROTO")[0] + "PROTO=132 ",
                                fields6(23).split("PROTO")[0] + "FRAG:1448 ID:7 PROTO=UDP "]))
    assert (result.summary["packets"], result.summary["malformed"], result.stderr) == (2, 0, "")


def test_damaged_lines_alone_make_no_report(scanward, defaults, tmp_path):
    (tmp_path / "ufw.log").write_text(syslog([fields(23, "203.0.113.xxx")]))
    result = scanward("report", "ufw.log", *defaults, status=1)
    assert "line 1 is cut short or damaged" in result.stderr and not result.stdout
