"""`check`: all errors in one run, and warnings that leave the exit status alone."""

import json
import re
from pathlib import Path

import pytest

from tools.program import SCANWARD


@pytest.fixture
def check(scanward, tmp_path):
    def run(text, *words, **options):
        (tmp_path / "site.conf").write_text(text)
        return scanward("check", "--config", "site.conf", *words, **options)
    return run


def test_names_every_error_once(check):
    result = check("[detect]\n"
                   "treshold = 5\n"
                   "ignore_ports = 10,000-20,000\n"
                   "[block]\n"
                   "allow = 203.0.113.*, 192.0.2.1, 192.0.2.300\n"
                   "no equals sign\n", "--set", "block.time=soon", status=2)

    assert re.findall(r"^scanward: (site.conf:\d+|--set \S+): ", result.stderr, re.M) == \
        [f"site.conf:{line}" for line in (2, 3, 5, 5, 6)] + ["--set block.time=soon"]
    assert len(result.stderr.splitlines()) == 6 and not result.stdout
    assert "'10000-20000'" in result.stderr and "* as 192.0.2.0/24" in result.stderr


def test_an_incomplete_section_is_named_beside_other_errors(check):
    result = check("[block]\nmode = foo\n[zone a]\n[zone b]\nnetworks = x\n[feed c]\n", status=2)
    assert re.findall(r"site.conf:(\d+): ", result.stderr) == ["2", "5", "3", "6"]


@pytest.mark.parametrize("text, status, words", [
    ("[zone a]\nnetworks = 192.168.1.0/2", 0, "192.0.0.0/2 is wider than /8"),
    ("[zone a]\nnetworks = 192.168.1.0\n  255.255.255.0", 2, "is a netmask"),
    ("[zone a]\ninterfaces = lo, nothing*, eht0", 0, "[zone a] interfaces: 'eht0' does not"),
    ("[history]\nkeep = 90", 0, "site.conf:2: the history is deleted after 90 seconds"),
    ("[feed a]\nsource = /a\nsource = /dev/null", 0, "replaces the source on line 2"),
    ("[notify]\nmail = Admin <admin@example.org>", 2, "bare addresses"),
    ("[notify]\nzones = Home, guest\n[zone home]\ninterfaces = lo", 2, "no [zone guest]"),
    ("[notify]\nsmtp = mail.example.org:587", 2, "write a URL"),
    ("[notify]\ncommand = '/bin/tell -a b'", 2, "all one word"),
    ("[notify]\ncommand = /bin/tell >/tmp/log", 2, "no shell to read '>/tmp/log'")])
def test_a_likely_slip_is_named(check, text, status, words):
    [line] = check(text + "\n", status=status).stderr.splitlines()
    assert words in line


def test_quotes_protect_a_commands_words(check):
    assert not check("[notify]\ncommand = /bin/echo '> web1'\n").stderr
    assert "cannot run /opt/Acme - Tools/tell: " in check(
        "[notify]\ncommand = '/opt/Acme - Tools/tell'\n", status=2).stderr


@pytest.mark.parametrize("text, words", [
    ("[notify]\ncommand = /absent -a", "[notify] command: cannot run /absent: No such file"),
    ("[notify]\ncommand = /etc/passwd", "cannot run /etc/passwd: it is not executable"),
    ("[notify]\ncommand = /usr", "cannot run /usr: it is a folder"),
    ("[feed a]\nsource = /absent", "[feed a] source: cannot read /absent: No such file"),
    ("[history]\nasn_database = /absent", "[history] asn_database: "),
    ("[history]\nasn_database = /etc/passwd", "[history] asn_database: "),
    ("[fleet]\ncredentials = /absent", "[fleet] credentials: "),
    ("[fleet]\ncredentials = /usr", "[fleet] credentials: ")])
def test_refuses_what_cannot_work(check, text, words):
    result = check(text + "\n", status=2)
    assert words in result.stderr and not result.stdout


def test_json_is_one_object_whatever_is_found(check, scanward):
    good = json.loads(check("[history]\nkeep = 90\n", "--json").stdout)
    assert (good["file"], good["ok"], good["errors"]) == ("site.conf", True, [])
    assert len(good["warnings"]) == 1 and {"listening", "forwarded"} <= set(good)

    result = check("[block]\nmode = x\n[feed a]\nsource = /absent\n", "--json", status=2)
    bad = json.loads(result.stdout)
    assert (bad["ok"], len(bad["errors"]), result.stderr) == (False, 2, "")
    absent = json.loads(scanward("check", "--config", "absent", "--json", status=2).stdout)
    assert "cannot read absent" in absent["errors"][0]


def test_refuses_xdp_only_if_the_build_lacks_it(check):
    build_header = Path(SCANWARD).parent / "gen/build.h"
    if not build_header.exists():
        pytest.skip("the program is not in its build directory")
    built = "#define HAVE_XDP 1" in build_header.read_text()

    check("[capture]\nbackend = xdp\n", status=0 if built else 2)
    stderr = check("[capture]\nbackend = xdp\nworkers = 3\n", status=2).stderr
    assert "site.conf:3" in stderr and ("built without xdp" in stderr) != built


def test_warns_of_an_interface_that_does_not_exist(check):
    result = check("[capture]\ninterfaces = lo, absent0\n")

    assert result.stderr == \
        "scanward: warning: [capture] interfaces: 'absent0' does not exist on this host\n"
    assert result.stdout.startswith("site.conf: ok\n")


def test_warns_of_a_wide_allow(check):
    stderr = check("[block]\nallow = 10.0.0.0/8, 192.0.2.0/2\n  2001::/16, ::/0\n").stderr

    assert re.findall(r"warning: site.conf:(\d): allow: (\S+) is wider than (/\d+)", stderr) == \
        [("2", "192.0.0.0/2", "/8"), ("3", "::/0", "/16")]


@pytest.mark.parametrize("command", ["check", "ruleset"])
def test_repeated_config_option_names_the_file_used(scanward, defaults, command):
    assert not scanward(command, *defaults).stderr
    assert scanward(command, "--config", "absent.conf", *defaults).stderr == \
        "scanward: warning: --config was given 2 times; only the last, empty.conf, is used\n"
