"""The daemon's real syslog lines, put to CrowdSec with the parser and the scenario in dist/."""

import json
import re
import shutil
from pathlib import Path

import pytest

from net.marks import once, one_backend
from net.network import GATEWAY, HOST6, SCANNER, SCANNER6
from tools.packets import tcp
from tools.program import SOURCE_DIR, wait_for

CROWDSEC = shutil.which("crowdsec")
HOME = "/run/crowdsec"
RANGE = "2001:db8:f000:1::/64"

# With no online_client, it talks to no central service.
SETTINGS = {
    "common": {"log_media": "stdout"},
    "config_paths": {"config_dir": HOME, "data_dir": HOME, "hub_dir": f"{HOME}/hub",
                     "index_path": f"{HOME}/hub/.index.json",
                     "simulation_path": f"{HOME}/simulation.yaml"},
    "crowdsec_service": {"acquisition_path": f"{HOME}/acquis.yaml"},
    "db_config": {"type": "sqlite", "db_path": f"{HOME}/crowdsec.db"},
    "api": {"client": {"credentials_path": f"{HOME}/credentials.yaml"},
            "server": {"listen_uri": "127.0.0.1:8080", "profiles_path": f"{HOME}/profiles.yaml"}},
}


def install(node):
    """From where the package is installed or unpacked."""
    package = Path(CROWDSEC).resolve().parents[2]
    shutil.copytree(package / "etc/crowdsec", node.path(HOME), ignore=shutil.ignore_patterns(
        "parsers", "scenarios", "collections", "postoverflows"))
    hub = package / "usr/share/crowdsec/hub"
    for name, path in {
            "parsers/s00-raw/syslog.yaml": hub / "parsers/s00-raw/crowdsecurity/syslog-logs.yaml",
            "parsers/s01-parse/scanward.yaml": SOURCE_DIR / "dist/crowdsec-parser.yaml",
            "profiles.yaml.local": SOURCE_DIR / "dist/crowdsec-profile.yaml",
            "scenarios/scanward.yaml": SOURCE_DIR / "dist/crowdsec-scenario.yaml"}.items():
        node.write(f"{HOME}/{name}", path.read_text())
    node.write(f"{HOME}/hub/.index.json", (hub / ".index.json").read_text())
    node.write(f"{HOME}/config.yaml", json.dumps(SETTINGS))
    node.write(f"{HOME}/credentials.yaml", "")
    node.write(f"{HOME}/acquis.yaml", f"filename: {HOME}/syslog\nlabels: {{type: syslog}}\n")
    node.write(f"{HOME}/syslog", "")


@once
@one_backend
@pytest.mark.skipif(not CROWDSEC, reason="needs crowdsec")
def test_crowdsec_bans_the_scanners_and_nobody_else(daemon, net):
    daemon.provoke(GATEWAY, "spared")
    daemon.command("block", "198.18.0.1",
                   "--reason", "block source=198.18.0.2 seconds=1 reason=scan")
    for source in SCANNER, SCANNER6:
        daemon.provoke(source)
        daemon.syslog.expect(f"block source={source} ")
    net.outside.send(tcp(f"{RANGE[:-3]}{port:x}", HOST6, port) for port in range(100, 140))
    daemon.syslog.expect(f"block source={RANGE} ")
    node, options = net.inside, ("-c", f"{HOME}/config.yaml")
    install(node)
    node.run("cscli", *options, "machines", "add", "test", "--auto", "--force")
    node.spawn(CROWDSEC, *options, "-no-cs")
    wait_for(lambda: ":8080 " in node.run("ss", "-ltn").stdout, "CrowdSec's local API")
    node.write(f"{HOME}/syslog", "".join(
        re.sub(r"^<\d+>(.{16})", r"\1web1 ", line) + "\n" for line in daemon.syslog.lines))
    node.run(CROWDSEC, *options, "-no-api", "-type", "syslog", "-dsn", f"file://{HOME}/syslog")
    alerts = json.loads(node.run("cscli", *options, "decisions", "list", "-o", "json").stdout)
    assert {(decision["scope"], decision["value"])
            for alert in alerts for decision in alert["decisions"]} == {
        ("Ip", SCANNER), ("Ip", SCANNER6), ("Range", RANGE)}
