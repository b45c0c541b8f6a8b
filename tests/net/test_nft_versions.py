"""Rules that one nft has loaded work, and every other nft can list, save and restore them.

Hosts mix versions: kube-proxy and Calico bring an nft of their own. SCANWARD_NFT_ROOTS names other
systems' root directories, with colons; tests/distributions/run sets it. Without it, only this
machine's nft is tried.
"""

import os
import re
from pathlib import Path

import pytest

from net.network import CLOSED, INSIDE, INSIDE6, NEIGHBOUR6, SCANNER, SCANNER6, host_for
from tools.packets import tcp, udp

pytestmark = pytest.mark.firewalls("none")

ROOTS = ["/", *filter(None, os.environ.get("SCANWARD_NFT_ROOTS", "").split(":"))]
EVERY_PART = "capture.interfaces=wan", "synguard.mode=protect", "synguard.ports=8000"

every_nft = pytest.mark.parametrize("root", ROOTS, ids=lambda root: Path(root).name or "own")


class Nft:
    """The nft of the system in `root`, run on the test network's host."""

    def __init__(self, net, root):
        self.host, self.root = net.host, root
        self.version = tuple(map(int, re.findall(r"\d+", self.run("--version"))[:3]))

    def run(self, *words):
        return self.host.run("chroot", self.root, "nft", *words).stdout

    def load(self, text, *options):
        self.host.write(Path(self.root, "run/rules"), text)
        self.run(*options, "-f", "/run/rules")


def in_one_table_block(rules):
    """nft 0.9.8 crashes on a set in a file's second table block. It reads the same rules in one."""
    blocks = re.findall(r"^table inet scanward \{\n(.*?)^\}", rules, re.M | re.S)
    additions = re.findall(r"^(?:add|insert) rule .*\n", rules, re.M)
    return "".join(["table inet scanward {\n", *blocks, "}\n", *additions])


def fill_prefilter_sets(net):
    """Probes of every kind, since nft fails on some elements that it would not on an empty set."""
    for source, routed in ("198.51.100.9", INSIDE[0]), ("2001:db8:9::9", INSIDE6[0]), \
            (NEIGHBOUR6, INSIDE6[0]):
        for target in host_for(source), routed:
            net.outside.send(tcp(source, target, port, flags) for port in CLOSED[:2]
                             for flags in ("S", "A", "FA", "", "FPU", "SF", "SAF"))
            net.outside.send(udp(source, target, port) for port in CLOSED[:2])


@every_nft
def test_rules_work_and_every_nft_lists_them(net, scanward, root):
    ssh = net.host.listen(22)
    nft, rules = Nft(net, root), scanward.ruleset("capture.ruleset=external", *EVERY_PART)
    nft.load(rules if nft.version > (0, 9, 8) else in_one_table_block(rules))
    daemon = scanward.start("capture.ruleset=external", *EVERY_PART)
    for scanner in SCANNER, SCANNER6:
        daemon.provoke(scanner)
        assert net.is_shut_out(scanner, ssh)
    daemon.block("198.51.100.7", "198.51.100.128/26", "2001:db8:3::/48")

    for lister in ROOTS:
        fill_prefilter_sets(net)
        listing = Nft(net, lister).run("list", "ruleset")
        assert SCANNER in listing and "198.51.100.128/26" in listing, lister


@every_nft
@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_saved_rules_load_again(net, scanward, root, options):
    nft = Nft(net, root)
    if nft.version < ((1, 0, 6) if options else (1, 0, 2)):
        pytest.skip("this nft cannot restore a dynamic set with rate limits in this format")
    daemon = scanward.start(*EVERY_PART)
    daemon.provoke(SCANNER)
    fill_prefilter_sets(net)
    saved = nft.run(*options, "list", "ruleset")
    daemon.stop()

    nft.load(saved, *options)
    assert SCANNER in net.host.nft("list set inet scanward blocked4")


@pytest.mark.backends("nflog", "xdp", "packet", "nfqueue")
def test_sets_are_declared_with_typeof(scanward):
    """nft 1.1.2 and later describe a `type` set in a way that crashes older versions."""
    declarations = re.findall(r"^\s*set \w+ \{ (\w+)", scanward.ruleset(*EVERY_PART), re.M)
    assert set(declarations) == {"typeof"}


@pytest.mark.backends("nflog", "xdp", "packet", "nfqueue")
def test_timeouts_of_sets_are_whole_seconds(scanward):
    """Saved as JSON, a shorter one would come back as none, and the elements would stay."""
    units = re.findall(r"^\s*set .*; timeout \d+(\w+);", scanward.ruleset(*EVERY_PART), re.M)
    assert units and set(units) <= {"s", "m", "h"}
