"""How often each detector is right about the traffic of test_scans.py and test_quiet.py.

    sudo python3 tests/bench/accuracy.py [--firewall drop] [--verbose] [DETECTOR...]

Each test function sends its traffic in a network of its own, and its assertions are humoured.
Afterwards the detector is judged by its reports alone. A scan is right if each of its scanners
is named, or for a spread scan its network or an address in that. A quiet case is right if nobody
is named. The cases are scanward's own tests, so they favour it.
"""

import argparse
import contextlib
import inspect
import ipaddress
import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench import peers
from net import test_quiet, test_scans
from net.daemon import Daemon
from net.network import INSIDE, Network
from tools.program import SLOW, wait_for

DETECTORS = ("scanward", *peers.PEERS)

# Three are about scanward's wording and exact thresholds; the fourth ends in real probes, as
# markers; the fifth needs a firewall of its own.
LEFT_OUT = (test_scans.test_report_says_what_an_administrator_needs,
            test_scans.test_why_shows_the_rows_of_the_evidence_table,
            test_scans.test_ten_syns_or_three_impossible_probes_suffice,
            test_quiet.test_download_sends_nothing_to_user_space,
            test_quiet.test_client_of_routed_hosts_that_the_site_leaves_untracked)

# A case spends most of its time waiting.
CASES_PER_CPU = 4


class Agreeable:
    """An answer that satisfies whatever the tests assert of it."""

    def _another(self, *args, **keywords):
        return Agreeable()

    def _yes(self, other):
        return True

    __getattr__ = __getitem__ = __call__ = _another
    __eq__ = __ge__ = _yes

    def __bool__(self):
        return False

    def __len__(self):
        return 1


class StandIn(Agreeable):
    """Takes the place of the `daemon` fixture, and notes whom the test expects it to accuse."""

    def __init__(self):
        self.scanners = set()

    def expect(self, name, source, **fields):
        if name != "spared":
            self.scanners.add(source)
        return Agreeable()

    def findings(self, target=None):
        return ExpectedFindings(self)


class ExpectedFindings(Agreeable):
    """Learns the scanners from the set that the test compares it with."""

    def __init__(self, stand_in):
        self._stand_in = stand_in

    def __eq__(self, findings):
        for name, source in findings:
            self._stand_in.expect(name, source)
        return True


class NetworkWithoutBlocks(Network):
    def is_shut_out(self, *args):
        """Blocking is not judged."""
        return True


class Scanward(Daemon):
    """With the interface of a peer."""

    def accused(self):
        self.settle(INSIDE[1])
        return {source for _, source in self.findings()}


@contextlib.contextmanager
def _watching(name, net):
    if name == "scanward":
        with contextlib.closing(Scanward(net, "nflog")) as daemon:
            yield daemon.start()
    else:
        with peers.start(name, net) as peer:
            yield peer


def _cases(module):
    """Yields each test function with each set of arguments that pytest would give it.

    A test that does not take a running `daemon` is about how scanward starts, and is no case.
    """
    for name, test in inspect.getmembers(module, inspect.isfunction):
        if (name.startswith("test_") and test not in LEFT_OUT
                and "daemon" in inspect.signature(test).parameters):
            tables = [_rows(*mark.args) for mark in getattr(test, "pytestmark", ())
                      if mark.name == "parametrize"]
            for rows in itertools.product(*tables):
                yield test, dict(itertools.chain(*rows))


def _rows(names, rows):
    names = [name.strip() for name in names.split(",")]
    return [list(zip(names, getattr(row, "values", row if len(names) > 1 else [row])))
            for row in rows]


def _is_named(scanner, accused):
    scanner = ipaddress.ip_network(scanner)
    return any(source.version == scanner.version and source.subnet_of(scanner)
               for source in map(ipaddress.ip_network, accused))


def _finish_scanners(net):
    """A test may leave its scanner running, and masscan does not always stop by itself."""
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not peers.processes(net.outside), "the scanner to end", 5 * SLOW)
    for pid in peers.processes(net.outside):
        peers.end(pid)


def _judge(name, firewall, test, arguments):
    """Returns whether the detector was right, and whom it accused."""
    stand_in = StandIn()
    with contextlib.closing(NetworkWithoutBlocks(firewall)) as net, \
            _watching(name, net) as detector:
        test(net=net, daemon=stand_in, **arguments)
        _finish_scanners(net)
        accused = detector.accused()

    if inspect.getmodule(test) is test_quiet:
        return not accused, accused
    assert stand_in.scanners, f"{test.__name__} names no scanner"
    return all(_is_named(scanner, accused) for scanner in stand_in.scanners), accused


def measure(names=DETECTORS, firewall="none", log=None):
    """Returns {name: (scans_right, scans, quiet_right, quiet)}.

    Raises peers.Unavailable before any case has run. The file `log` gets a line for each mistake.
    """
    for name in set(names) - {"scanward"}:
        peers.fetch(name)

    figures = {name: [0, 0, 0, 0] for name in names}
    pool = ProcessPoolExecutor(CASES_PER_CPU * len(os.sched_getaffinity(0)),
                               multiprocessing.get_context("fork"))
    try:
        jobs = [(name, column, test, arguments,
                 pool.submit(_judge, name, firewall, test, arguments))
                for column, module in ((2, test_quiet), (0, test_scans))
                for test, arguments in _cases(module) for name in names]
        for name, column, test, arguments, job in jobs:
            case = " ".join(map(str, (f"{name}:", test.__name__, *arguments.values())))
            if job.exception():
                raise RuntimeError(f"{case}: could not be run") from job.exception()
            right, accused = job.result()
            figures[name][column] += right
            figures[name][column + 1] += 1
            if log and not right:
                print(f"{case}: accused {' '.join(sorted(accused)[:4]) or 'nobody'}", file=log)
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: tuple(row) for name, row in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="DETECTOR", default=DETECTORS,
                        help=f"some of {', '.join(DETECTORS)} (all)")
    parser.add_argument("--firewall", choices=("none", "drop"), default="none")
    parser.add_argument("--verbose", action="store_true", help="list the mistakes")
    options = parser.parse_args()
    if unknown := set(options.names) - set(DETECTORS):
        parser.error(f"no such detector: {', '.join(sorted(unknown))}")
    if os.geteuid() != 0:
        parser.error("making network namespaces needs root")

    labels = {}
    for name in options.names:
        try:
            labels[name] = name if name == "scanward" else f"{name} {peers.version(name)}"
        except peers.Unavailable as reason:
            print(reason, file=sys.stderr)

    # With the downloads done, start again in a closed network, as tests/net/run does.
    if "SCANWARD_CLOSED_NETWORK" not in os.environ:
        if not labels:
            sys.exit(1)
        os.environ.update(SCANWARD_CLOSED_NETWORK="1", PATH=os.environ["PATH"] + ":/usr/sbin:/sbin")
        os.execvp("unshare", [
            "unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
            "sh", "-c", '"$@"; exit', "sh", sys.executable, __file__,
            f"--firewall={options.firewall}", *["--verbose"] * options.verbose, *labels])

    figures = measure(list(labels), options.firewall, sys.stderr if options.verbose else None)
    print(f"{'firewall: ' + options.firewall:24} scans named   quiet cases left alone")
    for name, row in figures.items():
        print("{:24} {:2} of {:<7} {:2} of {}".format(labels[name], *row))


if __name__ == "__main__":
    main()
