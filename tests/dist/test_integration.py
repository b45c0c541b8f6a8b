"""The files for other programs, each put to the program that it is for."""

import configparser
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from dist.shell import run
from tools.program import SCANWARD, SOURCE_DIR, wait_for

DIST = SOURCE_DIR / "dist"


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}")


@pytest.fixture(params=["scanward.service", "scanward-relay.service"])
def unit(request, tmp_path):
    """A unit, naming the program that was built."""
    text = (SCANWARD.parent / "dist" / request.param).read_text()
    path = tmp_path / request.param
    path.write_text(re.sub(r"=\S+/sbin/scanward ", f"={SCANWARD} ", text))
    return path


def test_systemd_understands_every_line_of_the_unit(unit):
    assert "scanward" not in run(need("systemd-analyze"), "verify", "--man=no", unit)


def test_systemd_rates_the_unit_2_5_or_better(unit):
    report = run(need("systemd-analyze"), "security", "--offline=yes", unit)
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 2.5


def test_sysusers_makes_users_who_cannot_log_in(tmp_path):
    (tmp_path / "etc").mkdir()
    run(need("systemd-sysusers"), "--root", tmp_path, DIST / "scanward.sysusers")
    assert re.fullmatch(r"scanward:.*/nologin\nscanward-relay:.*/nologin\n",
                        (tmp_path / "etc/passwd").read_text())


def moved_to(directory, name):
    """A copy of an example that has `directory` in place of /var/log."""
    copy = directory / name
    copy.write_text((DIST / name).read_text().replace("/var/log", str(directory)))
    return copy


@pytest.fixture
def rsyslog(tmp_path):
    """Runs rsyslogd with the example, and no systemd, in a process namespace of its own.

    Gives a function that logs a line, and one that runs a command in that namespace.
    """
    rsyslogd = Path(need("rsyslogd"))
    modules = next(rsyslogd.resolve().parents[1].glob("lib*/**/rsyslog/imuxsock.so")).parent
    log = tmp_path / "log"
    (tmp_path / "main.conf").write_text(
        f'module(load="imuxsock" SysSock.Name="{log}")\n'
        f'include(file="{moved_to(tmp_path, "rsyslog.conf")}")\n*.* {tmp_path}/others.log\n')
    command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
               rsyslogd, "-n", "-iNONE", "-M", modules, "-f", tmp_path / "main.conf"]
    with subprocess.Popen(command) as daemon, socket.socket(socket.AF_UNIX,
                                                            socket.SOCK_DGRAM) as sender:
        spaces = f"/proc/{daemon.pid}/ns"
        try:
            wait_for(log.exists, "rsyslogd's socket")
            yield (lambda line: sender.sendto(f"<28>Jan  1 00:00:00 {line}".encode(), str(log)),
                   lambda *words: run("nsenter", f"--mount={spaces}/mnt",
                                      f"--pid={spaces}/pid_for_children", *words))
        finally:
            daemon.kill()


def holds(path, text):
    return path.exists() and text in path.read_text()


def test_rsyslog_sorts_out_our_lines(rsyslog, tmp_path):
    log, _ = rsyslog
    log("scanward[7]: scan source=192.0.2.66")
    log("cron[8]: tick")
    wait_for(lambda: holds(tmp_path / "others.log", "tick"), "the second line")
    wait_for(lambda: holds(tmp_path / "scanward.log", "scanward[7]: scan source=192.0.2.66\n"),
             "the first line")
    assert not holds(tmp_path / "others.log", "192.0.2.66")


def test_after_logrotate_the_log_goes_on_in_a_new_file(rsyslog, tmp_path):
    log, run_beside = rsyslog
    log("scanward[7]: before")
    wait_for(lambda: holds(tmp_path / "scanward.log", "before"), "the first line")
    run_beside(need("logrotate"), "--force", "--state", tmp_path / "state",
               moved_to(tmp_path, "logrotate.conf"))

    def goes_to_the_new_file():
        log("scanward[7]: after")
        return holds(tmp_path / "scanward.log", "after")
    wait_for(goes_to_the_new_file, "a line in the new file")
    assert holds(tmp_path / "scanward.log.1", "before")


def test_alerts_fire_when_they_should():
    run(need("promtool"), "test", "rules", Path(__file__).with_name("alerts.yml"))


def test_prometheus_understands_every_query_of_the_dashboard(tmp_path):
    panels = json.loads((DIST / "grafana-dashboard.json").read_text())["panels"]
    rules = [{"record": "query", "expr": target["expr"].replace("$__rate_interval", "5m")}
             for panel in panels for target in panel["targets"]]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules found" in run(need("promtool"), "check", "rules", "--lint=none",
                                              tmp_path / "rules")


def complete(line):
    """What bash offers at the end of `line`, where the program knows of two blocks."""
    script = r"""
        source "$1"
        program=$3
        scanward() {
            [ "$*" != "list --plain" ] && "$program" "$@" || printf '%s\n' 192.0.2.66 2001:db8::/64
        }
        COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDBREAKS=' :='
        shift 3
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _scanward scanward "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    words = line.replace(":", " : ").split(" ")
    return set(run("bash", "-c", script, "bash", DIST / "scanward.bash", line, SCANWARD, *words,
                   cwd=DIST).split())


@pytest.mark.parametrize("line, offers", [
    ("scanward re", {"replay", "report", "reload", "relay"}),
    ("scanward status --p", {"--prometheus"}),
    ("scanward check --config scanward.c", {"scanward.conf"}),
    ("scanward report scanward.c", {"scanward.conf"}),
    ("scanward list --", {"--json", "--plain", "--help"}),
    ("scanward unblock ", {"192.0.2.66", "2001:db8::/64"}),
    ("scanward why 2001:d", {"db8::/64"}),
    ("scanward block ", set()),
])
def test_completion(line, offers):
    assert complete(line) == offers


def test_completion_knows_every_setting():
    example = configparser.ConfigParser()
    example.read_string(re.sub(r"^#(\w+ =)", r"\1", (DIST / "scanward.conf").read_text(),
                               flags=re.M))
    assert complete("scanward run --set ") == {
        f"{section}.{key}=" for section in example.sections() for key in example[section]}


def test_completion_knows_every_command_with_its_options():
    usages = dict(re.findall(r"^  scanward (\w+)(.*)", run(SCANWARD, "--help"), re.M))
    assert complete("scanward ") == {*usages, "--help", "--version"}
    for command, usage in usages.items():
        assert complete(f"scanward {command} --") >= {"--help", *re.findall(r"--\w+", usage)}
