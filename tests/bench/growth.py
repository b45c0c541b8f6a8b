"""Whether the cost of a feed, or of a command on many blocks, grows no faster than its size."""

import contextlib
import functools
import random
import resource
import time
import zlib
from ipaddress import IPv4Address
from pathlib import Path

from bench.blocking import LONGEST_WAIT_S
from bench.hosts import Unavailable, chosen
from bench.scale import Host
from bench.table import Row, number, paired, ratios
from net.offers import offer_feed
from tools.program import installed_paths, wait_for

FEED = "[feed drop]\nsource = /run/list\n"
FEED_SIZES, COMMAND_SIZES = (65_536, 262_144), (13_000, 130_000)

# Full tables, in elevenths: the blocks of each origin, and offenders whose blocks have ended.
FULL_TABLES = 360_448
ELEVENTHS = (["scan {} 600000 1 605400000"] * 2 + ["suspect {} 600000 0 0"] +
             ["fleet {} 600000 0 0"] * 2 + ["manual {} 600000 0 0 600"] * 4 +
             ["scan {} 0 1 605400000"] * 2)


def entries(count, prefix_share):
    """Reserved addresses in no order, and among them prefixes from /24 to /31. None overlap."""
    chance = random.Random(count)
    return [f"{IPv4Address((240 << 24) + (network << 8))}/"
            f"{chance.randint(24, 31) if chance.random() < prefix_share else 32}"
            for network in chance.sample(range(1 << 20), count)]


class Meter:
    """The CPU time of each piece of work: the daemon's, with the kernel's, and the commands'."""

    def __init__(self, host):
        self.host, self.costs = host, {}

    def _cpu_s(self):
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        running = self.host.cpu_s() if self.host.daemon.process else 0
        return running + ended.ru_utime + ended.ru_stime

    @contextlib.contextmanager
    def __call__(self, work):
        before_s = self._cpu_s()
        yield
        self.host.rest()
        self.costs[work, "ms"] = 1000 * (self._cpu_s() - before_s)

    def note_memory(self):
        status = Path(f"/proc/{self.host.daemon.process.pid}/status").read_text()
        self.costs["most memory", "MiB"] = int(status.split("VmHWM:")[1].split()[0]) / 1024


def await_address(host, entry):
    def holds():
        time.sleep(0.05)
        return host.kernel.holds("feed4", entry.split("/")[0])
    wait_for(holds, "the feed", LONGEST_WAIT_S)


def follow_feed(count, backend):
    listed = entries(count, 0.1)
    last = max(listed, key=lambda entry: IPv4Address(entry.split("/")[0]))
    with contextlib.ExitStack() as stack:
        host = Host(stack, backend)
        daemon, meter = host.daemon, Meter(host)
        daemon.configure(FEED)
        daemon.command("reload")
        with meter("load"):
            offer_feed(daemon, "drop", listed)
            await_address(host, last)
        with meter("refresh with one entry less"):
            offer_feed(daemon, "drop", [entry for entry in listed if entry != listed[0]])
        with meter("reload"):
            daemon.command("reload")
        with meter("restore after a flush"):
            host.net.host.nft("flush ruleset")
            await_address(host, last)
        meter.note_memory()
        daemon.stop()
        with meter("restore at a start"):
            daemon.start()
            await_address(host, last)
        daemon.kill()
        # The sets stay in force and are read back, which takes the kernel quadratic time.
        # To replace them in one transaction costs more: a page for each element's notification.
        with meter("start after a kill"):
            daemon.start()
        daemon.configure("")
        with meter("remove"):
            daemon.command("reload")
        assert daemon.status()["blocks"] == 0 and not daemon.events("error")
    return meter.costs


def run_commands(count, prefix_share):
    text = "\n".join(entries(count, prefix_share))
    with contextlib.ExitStack() as stack:
        host = Host(stack)
        daemon, meter = host.daemon, Meter(host)
        block = "block", "--for", "1d", "--reason", "from a list", "-"
        for work, words in {"block -": block, "block -, again": block, "list": ["list"],
                            "list --json": ["list", "--json"], "reload": ["reload"]}.items():
            with meter(work):
                daemon.command(*words, input=text * ("-" in words))
        meter.note_memory()
        daemon.stop()
        with meter("start"):
            daemon.start()
        daemon.kill()
        with meter("start after a kill"):
            daemon.start()
        assert daemon.status()["blocks"] == count
        with meter("unblock -"):
            daemon.command("unblock", "-", input=text)
    return meter.costs


def start_with_state(count):
    lines = [f"clock another-boot 0 {int(1000 * time.time())}",
             *(ELEVENTHS[n % 11].format(entry) for n, entry in enumerate(entries(count, 0))), "end"]
    with contextlib.ExitStack() as stack:
        host = Host(stack)
        daemon, meter = host.daemon, Meter(host)
        daemon.stop()
        host.net.host.write(installed_paths()["State"] / "state", "scanward-state 2\n" + "".join(
            f"{line} {zlib.crc32(line.encode()):08x}\n" for line in lines))
        with meter("start"):
            daemon.start("block.suspects=yes", "fleet.credentials=/run/member")
        meter.note_memory()
        assert daemon.status()["blocks"] >= count // 11 * 9
    return meter.costs


def compare(subject, measure, sizes, rounds, most):
    small, large = paired({size: functools.partial(measure, size) for size in sizes},
                          rounds).values()
    for work, unit in small[0]:
        less, more = ([costs[work, unit] for costs in turns] for turns in (small, large))
        yield Row(f"{sizes[1]:,} {subject}, over {sizes[0]:,}", work, ratios(more, less), most=most,
                  note=f"{number(min(less))} and {number(min(more))} {unit}")


def feeds(rounds):
    for backend in chosen("nflog", "xdp"):
        try:
            yield from compare(f"entries of a feed with {backend}",
                               functools.partial(follow_feed, backend=backend), FEED_SIZES, rounds,
                               most=5)
        except Unavailable as why:
            yield Row("a feed", backend, [], note=str(why))


def commands(rounds):
    for subject, prefix_share in ("addresses", 0), ("prefixes", 1):
        yield from compare(subject, functools.partial(run_commands, prefix_share=prefix_share),
                           COMMAND_SIZES, rounds, most=12.5)
    yield from compare("saved entries", start_with_state, (FULL_TABLES // 10, FULL_TABLES), rounds,
                       most=12.5)
