"""The processes that run libnftables."""

import contextlib
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from net.network import SCANNER, SCANNER6
from tools.program import PATIENCE_S, SCANWARD, children, stat_fields, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]


def test_crash_of_libnftables_fails_only_that_load(net, daemon):
    """Some sets of a newer nft crash an older library. A signal stands in for those."""
    daemon.provoke(SCANNER)
    helper = daemon.helper()
    for _ in range(50):
        reload = net.host.spawn(SCANWARD, "reload", stdout=subprocess.DEVNULL)
        while reload.poll() is None:
            with contextlib.suppress(OSError):
                for child in children(helper):
                    os.kill(child, signal.SIGKILL)
        if reload.returncode:
            break

    assert "libnftables ended with signal" in daemon.status()["troubles"][0]
    daemon.provoke(SCANNER6)
    daemon.command("reload")
    wait_for(lambda: not daemon.status()["troubles"], "the trouble to end")
    assert daemon.enforced().keys() == {SCANNER, SCANNER6}


def test_rules_are_loaded_by_no_child_of_a_threaded_process(net, daemon):
    """Such a child may inherit a lock that another thread holds, and hang."""
    def faults_of_children():
        return [int(stat_fields(pid)[11]) for pid in (daemon.process.pid, daemon.helper())]

    by_daemon, by_helper = faults_of_children()
    daemon.command("reload")
    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")

    assert faults_of_children()[0] == by_daemon and faults_of_children()[1] > by_helper
    assert len(os.listdir(f"/proc/{daemon.helper()}/task")) == 1


def test_helper_is_as_confined_as_the_daemon(daemon):
    def confinement(pid):
        return [line for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                if line.startswith(("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp"))]

    assert confinement(daemon.helper()) == confinement(daemon.process.pid)
    assert len(os.listdir(f"/proc/{daemon.helper()}/fd")) == len(("socket", "stdout", "stderr"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_no_signal_to_the_helper_costs_a_repair_or_a_clean_stop(net, daemon, number):
    daemon.provoke(SCANNER)
    os.kill(daemon.helper(), number)
    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")
    assert daemon.enforced().keys() == {SCANNER} and not daemon.events("error")
    assert len(children(daemon.process.pid)) == (number != signal.SIGKILL)

    daemon.stop()
    assert "scanward" not in net.host.nft("list tables")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_helper_ends_with_the_daemon(daemon, end):
    helper = os.pidfd_open(daemon.helper())
    getattr(daemon, end)()
    has_ended = select.select([helper], [], [], PATIENCE_S)[0]
    os.close(helper)
    assert has_ended
