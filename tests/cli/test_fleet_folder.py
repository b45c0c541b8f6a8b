"""`fleet init`, `list`, `add` and `remove`, as far as they need no server."""

import shutil
import stat
import subprocess

import pytest

SERVER = "--server=nats.example.org:4222"


@pytest.fixture
def fleet(scanward):
    if "no fleet" in scanward("fleet", "nothing", status=None).stderr:
        pytest.skip("needs libnats")
    return lambda *words, **options: scanward("fleet", *words, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_owner_can_read_anything(fleet, tmp_path):
    fleet("init", "f", SERVER)
    fleet("add", "f", "web-1")
    assert {path.name for path in (tmp_path / "f/web-1").iterdir()} == {
        "ca.crt", "member.crt", "member.key", "member.txt"}
    for path in tmp_path / "f", *(tmp_path / "f").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o77 == 0


def test_nothing_is_overwritten(fleet, tmp_path):
    fleet("init", "f", SERVER)
    fleet("add", "f", "a")
    before = contents(tmp_path)
    assert "already" in fleet("init", "f", "--server=other.example.org:4222", status=1).stderr
    for words in ["init", "f", SERVER], ["add", "f", "a"], ["remove", "f", "b"]:
        assert "nothing was changed" in fleet(*words).stdout
    assert contents(tmp_path) == before


def test_a_member_whose_folder_has_been_moved_away_stays_one(fleet, tmp_path):
    fleet("init", "f", SERVER)
    fleet("add", "f", "a")
    (tmp_path / "f/a").rename(tmp_path / "away")
    fleet("add", "f", "b")
    assert '"CN=a.' in (tmp_path / "f/accounts.conf").read_text()
    assert fleet("list", "f").stdout == "a\nb\n"


@pytest.mark.skipif(not shutil.which("systemd-analyze") or not shutil.which("nats-server"),
                    reason="needs systemd and nats-server")
def test_each_server_gets_a_unit_that_systemd_accepts(fleet, tmp_path):
    said = fleet("init", "a fleet", *(f"--server={host}:4223" for host in "abc")).stdout
    for name in "nats-server", "nats-server-2", "nats-server-3":
        unit = tmp_path / "a fleet" / f"{name}.service"
        assert str(unit) in said and f'"{unit.with_suffix(".conf")}"' in unit.read_text()
        result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert result.returncode == 0 and unit.name not in result.stderr


@pytest.mark.parametrize("name", ["", "a.b", "../x", "a b", "*", ">", '"}', "é", "x" * 32])
def test_a_name_must_be_plain(fleet, name):
    fleet("init", "f", SERVER)
    assert "cannot name a member" in fleet("add", "f", name, status=2).stderr


@pytest.mark.parametrize("servers, words", [
    ([], "give --server"), (["a:1", "b:1"], "3 or 5"), (["a:1", "a:1", "b:1"], "twice"),
    (["a:1", "b:1", "c:65000"], "at most 63535"),
    *(([server], "is not HOST:PORT")
      for server in ("a", "a:", ":1", "a:0", "a:65536", "a:1x", '"a:1', "::1:4222", "[x]:1")),
])
def test_bad_servers_are_named_and_nothing_is_made(fleet, tmp_path, servers, words):
    result = fleet("init", "f", *(f"--server={server}" for server in servers), status=2)
    assert words in result.stderr and not (tmp_path / "f").exists()


@pytest.mark.parametrize("words", ["init", "add f", "status f", "list", "add f a --json", "join f"])
def test_wrong_usage(fleet, words):
    assert "usage:" in fleet(*words.split(), status=2).stderr


def test_a_folder_that_is_no_fleets_is_named(fleet):
    assert "fleet init" in fleet("add", ".", "a", status=1).stderr
