"""A capture that cannot be judged in full never gives a quiet "no scans"."""

import lzma

import pytest

from tools.captures import paced, pcap
from tools.packets import ping, syns, tcp

SCANNER, HOST = "203.0.113.66", "192.0.2.10"
PORTS = range(601, 613)
SCAN = paced(syns(SCANNER, HOST, PORTS))
YEAR_S = 365 * 86400


def both_directions(gap_s):
    answers = [tcp(HOST, SCANNER, 40000, "SA", sport=port) for port in PORTS]
    return paced(syns(SCANNER, HOST, PORTS), gap_s), paced(answers, gap_s, 0.001)


def test_brief_disorder_gives_the_sorted_files_result(replay):
    requests, answers = both_directions(0.1)
    for trace in requests + answers, answers + requests, (requests + answers)[::-1]:
        result = replay(pcap(trace))
        assert not result.scanners and not result.stderr


@pytest.mark.parametrize("trace, packet", [
    (sum(both_directions(1), []), 13),
    (SCAN[:6] + [(3 * YEAR_S, ping(HOST, SCANNER))] + SCAN[6:], 8),
    (paced(syns(SCANNER, HOST, PORTS), 0.9)[::-1], 4),
], ids=["appended", "one-packet-years-ahead", "reversed"])
def test_longer_disorder_is_named_once(replay, trace, packet):
    (line,) = replay(pcap(trace)).stderr.splitlines()
    assert f"test.cap: packet {packet} " in line and "time order" in line and "reordercap" in line


def test_files_in_the_wrong_order(scanward, defaults, tmp_path):
    (tmp_path / "early").write_bytes(pcap(SCAN))
    (tmp_path / "late").write_bytes(pcap(paced([ping(HOST, SCANNER)], start_s=60)))

    assert not scanward("replay", "early", "late", *defaults).stderr
    assert not scanward("replay", "late", "early", *defaults).stderr
    assert "early: packet 1 " in scanward("replay", "-", "early", *defaults,
                                          stdin=(tmp_path / "late").read_bytes()).stderr


@pytest.mark.parametrize("data, status, cause, remedy", [
    (pcap(SCAN, "macsec"), 0, "EtherType 0x88e5", "editcap"),
    (pcap(SCAN, "802.11-protected"), 0, "encrypted", "airdecap-ng"),
    (pcap(SCAN, snap_bytes=40), 0, "cut short", "snap length"),
    (pcap(SCAN, "bluetooth"), 1, "Bluetooth", "editcap"),
    (lzma.compress(pcap(SCAN)), 1, "xz", "xzcat"),
    (bytes.fromhex("28b52ffd") + bytes(30), 1, "zstd", "zstdcat"),
], ids=["no-ip", "encrypted", "snapped", "link-type", "xz", "zstd"])
def test_message_names_cause_and_remedy(replay, data, status, cause, remedy):
    stderr = replay(data, status=status).stderr
    assert "test.cap" in stderr and cause in stderr and remedy in stderr
