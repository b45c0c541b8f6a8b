"""Whether the cost of known clients grows no faster than their number, up to a full table."""

import contextlib
import os
import time

from bench.growth import Meter, compare, entries
from bench.scale import Host
from net.test_known_clients import CLIENTS, MAX_TCP, clients_file


def with_clients(count):
    sources = [entry.removesuffix("/32") for entry in entries(count, 0)]
    text = clients_file(f"{source} tcp 22 1 {int(time.time())}" for source in sources)
    with contextlib.ExitStack() as stack:
        host = Host(stack, os.environ.get("BENCH_ONLY", "nflog"))
        daemon, meter = host.daemon, Meter(host)
        daemon.stop()
        host.net.host.write(CLIENTS, text)
        with meter("start"):
            daemon.start()
        for work, asked in ("why, one address", sources[0]), ("why, all", "240.0.0.0/4"):
            with meter(work):
                assert "known client" in daemon.command("why", asked).stdout
        with meter("reload"):
            daemon.command("reload")
        with meter("restore after a flush"):
            host.net.host.nft("flush ruleset")
            daemon.expect("repaired")
        with meter("nft list ruleset"):
            assert host.net.host.nft("list ruleset").count(". tcp . 22") == count
        meter.note_memory()
    return meter.costs


def known(rounds):
    yield from compare("known clients", with_clients, (MAX_TCP // 10, MAX_TCP), rounds, most=12.5)
