"""Captures of real traffic get their verdicts. They are optional, in ../shared/captures."""

import collections
import csv
import gzip

import pytest

from tools.program import SOURCE_DIR

CAPTURES = SOURCE_DIR.parent / "shared/captures"
SERVER_DAY = SOURCE_DIR.parent / "shared/logs/server-day.conn.log.gz"

if not (CAPTURES / "EXPECTED.tsv").exists():
    pytest.skip("../shared/captures is absent", allow_module_level=True)

ROWS = list(csv.DictReader((CAPTURES / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_verdict_and_counts(scanward, defaults, row):
    result = scanward("replay", CAPTURES / row["file"], "--json", *defaults)

    assert result.summary["packets"] == int(row["packets"])
    if row["file"].startswith("format/"):
        assert result.summary["ip_packets"] == int(row["ip_packets"])
    if row["expect"] != "either":
        assert result.scanners == set(row["scanners"].split(",")) - {"-"}
    if row["file"].startswith("benign/") and "flood" not in row["file"]:
        assert not result.events("suspect")


@pytest.mark.skipif(not SERVER_DAY.exists(), reason="../shared/logs is absent")
def test_a_servers_day(scanward, defaults):
    """Zeek's log of a public server with no firewall. The expectations are counted from it here."""
    failed, seen = collections.defaultdict(set), collections.defaultdict(set)
    for line in gzip.decompress(SERVER_DAY.read_bytes()).decode().splitlines():
        if not line.startswith("#"):
            _, _, _, source, _, _, port, protocol, *_, state, is_local = line.split("\t")[:14]
            seen[source].add((protocol, port))
            if protocol == "tcp" and is_local == "F" and state in ("REJ", "S0"):
                failed[source] |= {port} - {"22", "80"}
    failed = {source: ports for source, ports in failed.items() if ports}
    networks = collections.defaultdict(list)
    for source, ports in failed.items():
        networks[source.rpartition(".")[0] + ".0/24"].append(ports)
    spread = {network for network, members in networks.items()
              if len(set.union(*members)) >= 40 and max(map(len, members)) < 10}
    clients = {source for source in seen if seen[source] <= {("tcp", "22"), ("tcp", "80")}}

    result = scanward("replay", SERVER_DAY, "--json", *defaults)
    named = result.scanners | {suspect["source"] for suspect in result.events("suspect")}
    assert len(spread) == 14 and spread <= named
    assert len(clients) > 3000 and not clients & named
    assert len(named & failed.keys()) >= len(failed) * 2 / 3
