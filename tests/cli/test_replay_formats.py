"""`scanward replay` reads the files that people have, and says what is wrong with the others."""

import datetime
import gzip
import os
import random
import struct
import subprocess

import pytest

from tools.captures import LINKS, START_S, paced, pcap, pcapng
from tools.packets import syns
from tools.program import SCANWARD

SCANNER, SCANNER6, HOST, HOST6 = "203.0.113.66", "2001:db8:1::5", "192.0.2.10", "2001:db8::10"
PORTS = range(601, 621)
TRACE = paced(syns(SCANNER, HOST, PORTS) + syns(SCANNER6, HOST6, PORTS))

FILES = {
    **{link: pcap(TRACE, link) for link in LINKS},
    "big-endian": pcap(TRACE, order=">"),
    "nanoseconds": pcap(TRACE, nanoseconds=True),
    "big-endian-nanoseconds": pcap(TRACE, order=">", nanoseconds=True),
    "short-snap-length": pcap(TRACE, snap_bytes=68),
    "time-steps-back": pcap([(seconds - n % 3, packet)
                             for n, (seconds, packet) in enumerate(TRACE)]),
    "gzip": gzip.compress(pcap(TRACE)),
    "pcapng": pcapng(TRACE),
    "pcapng-big-endian": pcapng(TRACE, order=">"),
    "pcapng-gzip": gzip.compress(pcapng(TRACE)),
    "pcapng-several-link-types": pcapng(TRACE, ("ethernet", "raw", "sll2", "null")),
    "pcapng-two-sections": pcapng(TRACE[:5], ("raw",)) + pcapng(TRACE[5:], order=">"),
}


def assert_is_whole_trace(result):
    assert result.scanners == {SCANNER, SCANNER6}
    assert result.summary["packets"] == result.summary["ip_packets"] == len(TRACE)
    assert not result.stderr


@pytest.mark.parametrize("name", FILES)
def test_format(replay, name):
    result = replay(FILES[name])

    assert_is_whole_trace(result)
    for scan in result.events("scan"):
        when = datetime.datetime.fromisoformat(scan["time"].replace("Z", "+00:00"))
        assert scan["time"].endswith("Z") and abs(when.timestamp() - START_S) < 60


@pytest.mark.parametrize("name", ["ethernet", "gzip", "pcapng", "pcapng-several-link-types"])
def test_standard_input(scanward, defaults, name):
    assert_is_whole_trace(scanward("replay", "-", "--json", *defaults, stdin=FILES[name]))


def test_scan_may_span_files(scanward, defaults, tmp_path):
    names = [f"part{n}" for n in range(8)]
    for n, name in enumerate(names):
        (tmp_path / name).write_bytes(pcap(TRACE[5 * n:5 * n + 5]))
    assert_is_whole_trace(scanward("replay", *names, "--json", *defaults))


def test_capture_without_packets(replay):
    assert replay(pcap([])).summary["packets"] == 0


def test_damaged_packets_are_not_fatal(replay):
    draw = random.Random(1)
    stumps = [packet[:size] for _, packet in (TRACE[0], TRACE[-1])
              for size in range(1, len(packet))]
    noise = [bytes([draw.choice([0x45, 0x4f, 0x60])]) + draw.randbytes(draw.randrange(80))
             for _ in range(2000)]
    result = replay(pcap(TRACE + paced(stumps + noise, start_s=1)))

    assert result.summary["packets"] == len(TRACE + stumps + noise)
    assert result.scanners >= {SCANNER, SCANNER6}


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("bytes_left", [3, 40], ids=["in-a-header", "in-a-packet"])
def test_truncated_file_gives_results_and_the_position(replay, write, bytes_left):
    whole = len(write(TRACE[:20]))
    result = replay(write(TRACE)[:whole + bytes_left])

    assert result.scanners == {SCANNER} and result.summary["packets"] == 20
    assert "test.cap" in result.stderr and "truncated" in result.stderr
    assert str(whole) in result.stderr or str(whole + bytes_left) in result.stderr


def test_truncated_gzip_gives_results(replay):
    result = replay(gzip.compress(pcap(TRACE), compresslevel=0)[:len(pcap(TRACE[:25]))])
    assert result.scanners == {SCANNER} and "truncated" in result.stderr


BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"Dear administrator, this is a letter.\n", "pcap"),
    "gzip-of-text": (gzip.compress(b"Dear administrator, this is a letter.\n"), "pcap"),
    "unknown-link-type": (pcap(TRACE)[:20] + struct.pack("<I", 147) + pcap(TRACE)[24:], "147"),
    "huge-packet": (pcap([]) + struct.pack("<4I", 0, 0, 1 << 31, 1 << 31) + bytes(99), "length"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_error_names_file_and_cause(replay, name):
    data, cause = BAD_FILES[name]
    stderr = replay(data, status=1).stderr
    assert "test.cap" in stderr and cause in stderr


@pytest.mark.parametrize("path, cause", [("absent.pcap", "No such file"), ("/usr", "directory")])
def test_unreadable_file(scanward, defaults, path, cause):
    stderr = scanward("replay", path, *defaults, status=1).stderr
    assert path in stderr and cause in stderr


def test_table_has_a_row_for_each_scanner(scanward, defaults):
    lines = scanward("replay", "-", *defaults, stdin=pcap(TRACE)).stdout.splitlines()
    for scanner in SCANNER, SCANNER6:
        (row,) = [line.split() for line in lines if scanner in line]
        assert "syn" in row and str(len(PORTS)) in row


def test_output_that_cannot_be_written_is_a_failure(replay):
    with open("/dev/full", "wb") as full:
        assert replay(pcap(TRACE), stdout=full, status=1).stderr


def test_progress_is_shown_on_a_terminal_and_then_cleared(tmp_path, defaults):
    (tmp_path / "large.cap").write_bytes(pcap(TRACE[:1] * 70_000))
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb", 0) as errors:
        subprocess.run([SCANWARD, "replay", "large.cap", *defaults], cwd=tmp_path, check=True,
                       stdout=subprocess.DEVNULL, stderr=errors)
        errors.write(b"end")
        text = b""
        while not text.endswith(b"end"):
            text += shown.read(1000)
    assert text.endswith(b"%, 65536 packets\r\033[Kend")
