"""What the running daemon may still do, and what it says when it may not start."""

import shutil
from pathlib import Path

import pytest

from net.network import SCANNER, SCANNER6
from tools.program import PATIENCE_S, SCANWARD, installed_paths, thread_statuses, wait_for

pytestmark = pytest.mark.firewalls("drop")

CAP_NET_ADMIN = 1 << 12
SECCOMP_FILTER = "2"
OWN_ID, SPARE_ID = 977, 65520


def threads(daemon):
    """The fields in each thread's status."""
    return [{name: value.split() for name, value in
             (line.split(":", 1) for line in status.splitlines())}
            for status in thread_statuses(daemon.process.pid)]


def set_users(net, *users):
    """Takes (name, ID) pairs. Of scanward's users, the host has only those."""
    others = [line for line in Path("/etc/passwd").read_text().splitlines()
              if not line.startswith("scanward")]
    lines = [f"{name}:x:{number}:{number}::/:/usr/sbin/nologin" for name, number in users]
    net.host.write("/etc/passwd", "\n".join([*others, *lines, ""]))


@pytest.mark.parametrize("users, uid", [([("scanward", OWN_ID)], OWN_ID), ([], SPARE_ID)],
                         ids=["its user", "no user"])
def test_every_thread_is_confined(net, scanward, backend, users, uid):
    set_users(net, *users)
    daemon = scanward.start(under=["setpriv", "--groups=4"])

    assert len(threads(daemon)) > 1
    for thread in threads(daemon):
        assert thread["Uid"] == thread["Gid"] == [str(uid)] * 4
        assert not thread["Groups"]
        for kind in "CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd":
            assert int(thread[kind][0], 16) & ~CAP_NET_ADMIN == 0, kind
        assert (thread["NoNewPrivs"], thread["Seccomp"]) == (["1"], [SECCOMP_FILTER])

    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")
    daemon.command("reload")
    daemon.provoke(SCANNER)
    assert not daemon.events("error")


@pytest.mark.backends("nflog")
def test_ordinary_user_is_told_what_is_missing(net, scanward):
    shutil.copy(SCANWARD, net.host.path("/run/program"))
    refused = net.host.run("setpriv", "--reuid=nobody", "/run/program", "run", check=False)
    assert refused.returncode == 1 and "CAP_NET_ADMIN" in refused.stderr


@pytest.mark.backends("nflog")
@pytest.mark.parametrize("capability", ["setuid", "setgid", "setpcap", "chown", "dac_override",
                                        "fowner"])
def test_root_without_a_capability_is_told_which(net, scanward, capability):
    refused = net.host.run("setpriv", f"--bounding-set=-{capability}", SCANWARD,
                           *scanward.arguments(), check=False, seconds=10)
    assert refused.returncode == 1 and f"CAP_{capability.upper()}" in refused.stderr
    assert "scanward" not in net.host.nft("list tables")


@pytest.mark.backends("nflog")
def test_it_can_be_started_as_its_own_user(net, scanward):
    shutil.copy(SCANWARD, net.host.path("/run/program"))
    for name in "State", "Control":
        net.host.run("install", "-d", "-o", OWN_ID, installed_paths()[name])
    daemon = scanward.start(under=[
        "setpriv", f"--reuid={OWN_ID}", f"--regid={OWN_ID}", "--clear-groups",
        "--inh-caps=+net_admin", "--ambient-caps=+net_admin",
        "sh", "-c", 'shift && exec /run/program "$@"', "sh"])

    daemon.provoke(SCANNER6)
    assert SCANNER6 in daemon.blocks()


def ask_as_the_relay(net, uid):
    """What the daemon answers to a process of this user on the relay's socket."""
    return net.host.run("setpriv", f"--reuid={uid}", "socat", "-t", PATIENCE_S, "-",
                        "ABSTRACT-CONNECT:scanward-relay,unix-tightsocklen=0",
                        input="relay-status\nmade up\n", check=False).stdout


@pytest.mark.backends("nflog")
def test_without_its_users_it_trusts_no_user_that_others_have(net, scanward, relay):
    set_users(net, ("somebody", SPARE_ID), ("another", SPARE_ID + 1))
    daemon = scanward.start()

    for uid in "nobody", SPARE_ID, SPARE_ID + 1:
        assert not ask_as_the_relay(net, uid)
    assert ask_as_the_relay(net, SPARE_ID + 3)
    assert threads(daemon)[0]["Uid"][0] == str(SPARE_ID + 2)
    assert threads(relay.start())[0]["Uid"][0] == str(SPARE_ID + 3)


@pytest.mark.backends("nflog")
def test_it_starts_where_every_number_seems_to_have_an_account(net, scanward):
    set_users(net, *((f"uid-{uid}", uid) for uid in range(SPARE_ID, SPARE_ID + 1000)))
    assert threads(scanward.start())[0]["Uid"][0] == str(SPARE_ID)


@pytest.mark.backends("nflog")
def test_its_files_follow_it_to_another_user(net, scanward):
    set_users(net)
    scanward.start().provoke(SCANNER)
    scanward.stop()
    state = net.host.path(installed_paths()["State"])
    (state / "roots").touch()
    (state / "link").symlink_to("roots")
    (state / "twin").touch()
    shutil.chown(state / "twin", SPARE_ID)
    (state / "second name").hardlink_to(state / "twin")

    set_users(net, ("scanward", OWN_ID))
    daemon = scanward.start()
    daemon.provoke(SCANNER6)

    wait_for(lambda: SCANNER6 in daemon.command("history").stdout, "the new scan in the history")
    assert SCANNER in daemon.command("history").stdout and not daemon.events("error")
    assert [(state / name).stat().st_uid for name in ("roots", "twin")] == [0, SPARE_ID]


@pytest.mark.backends("nflog")
def test_it_asks_for_the_relay_only_when_the_settings_need_one(net, daemon):
    note = net.host.path(installed_paths()["Control"]) / "relay-wanted"
    daemon.command("reload")
    assert not note.exists()

    daemon.configure("[notify]\ncommand = /bin/true\n")
    daemon.command("reload")
    wait_for(note.exists, "the note after a reload")
    daemon.stop()
    note.unlink()
    daemon.start()
    wait_for(note.exists, "the note after a start")
