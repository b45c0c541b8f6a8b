"""Usage, exit statuses, `check` and `ruleset`."""

import re

import pytest

from tools.program import installed_paths

COMMANDS = "run replay status list why block unblock check ruleset reload".split()


def test_help_lists_commands_and_ends_with_the_paths(scanward):
    text = scanward("--help").stdout

    assert set(COMMANDS) <= set(text.split())
    paths = installed_paths()
    assert list(paths) == ["Configuration", "State", "Control"]
    assert paths["Configuration"].name == "scanward.conf"
    assert all(path.is_absolute() for path in paths.values())


def test_each_command_explains_its_options(scanward):
    for command, synopsis in re.findall(r"^  scanward (\w+)(.*)", scanward("--help").stdout, re.M):
        explained = re.findall(r"^  (--\w+) .*  +\w.* \w", scanward(command, "--help").stdout, re.M)
        assert {"--help", *re.findall(r"--\w+", synopsis)} <= set(explained), command


def test_version(scanward):
    assert re.match(r"scanward \d+\.\d+", scanward("--version").stdout)


# None of these may reach a daemon that happens to run on this machine.
@pytest.mark.parametrize("line, named", [
    ("", "scanward"),
    ("frobnicate", "frobnicate"),
    ("--frobnicate", "--frobnicate"),
    ("check --frobnicate", "--frobnicate"),
    ("check --config", "--config"),
    ("check surplus", "surplus"),
    ("check --set threshold", "threshold"),
    ("check --config absent.conf", "absent.conf"),
    ("replay", "FILE"),
    ("replay - --home 192.0.2.0/33", "192.0.2.0/33"),
    ("replay - --set detect.threshold=many", "many"),
    ("ruleset --set capture.total_rate=0", "total_rate"),
    ("why", "ADDRESS"),
    ("list --json --plain", "--json or --plain, not both"),
])
def test_wrong_usage(scanward, line, named):
    result = scanward(*line.split(), status=2)
    assert named in result.stderr and not result.stdout


def test_check_accepts_a_good_file(scanward, tmp_path):
    (tmp_path / "site.conf").write_text(
        "; ours\n[block]\ntime = 1h ; longer\nallow = 192.0.2.0/24, 2001:db8::1\npublic_ports =\n")
    assert not scanward("check", "--config", "site.conf").stderr


@pytest.mark.parametrize("text, line, named", [
    ("[detect]\ntreshold = 5\n", 2, ["treshold", "threshold"]),
    ("[detect]\n\nthreshold = many\n", 3, ["many"]),
    ("[block]\nmode = enforced\n", 2, ["enforced", "observe"]),
    ("[block]\nallow = 198.51.100.0/33\n", 2, ["198.51.100.0/33"]),
    ("[block]\npublic_ports = 80, 65536\n", 2, ["65536"]),
    ("[block]\nno equals sign\n", 2, []),
    ("threshold = 5\n", 1, ["threshold"]),
])
def test_check_names_file_line_and_cause(scanward, tmp_path, text, line, named):
    (tmp_path / "site.conf").write_text(text)
    stderr = scanward("check", "--config", "site.conf", status=2).stderr
    assert all(word in stderr for word in [f"site.conf:{line}:", *named]), stderr


def test_ruleset_has_one_table_and_the_configured_values(scanward, defaults):
    text = scanward("ruleset", *defaults, "--set", "capture.source_rate=321",
                    "--set", "capture.total_rate=54321", "--set", "capture.group=4242").stdout

    rules = re.sub("#.*", "", text)
    assert set(re.findall(r"\btable (\w+ \w+)", rules)) == {"inet scanward"}
    assert "flush ruleset" not in rules
    assert {"321", "54321", "4242"} <= set(re.findall(r"\d+", rules))


def test_empty_sets_take_little_of_the_kernels_memory(scanward, defaults):
    """The kernel takes up to 32 bytes at once for each element of a size's last 16 bits."""
    rules = scanward("ruleset", *defaults, "--set", "synguard.mode=protect",
                     "--set", "synguard.ports=80").stdout
    sets = re.findall(r"^\s*set \w+ \{ typeof.*flags dynamic.*", rules, re.MULTILINE)
    sizes = [int(re.search(r"size (\d+)", line)[1]) for line in sets]

    assert len(sizes) > 50 and 32 * sum(size % 65536 for size in sizes) < 6 << 20


def test_set_overrides_the_file(scanward, tmp_path):
    (tmp_path / "site.conf").write_text("[capture]\nsource_rate = 987\n")

    assert "987" in scanward("ruleset", "--config", "site.conf").stdout
    assert "987" not in scanward("ruleset", "--config", "site.conf",
                                 "--set", "capture.source_rate=400").stdout


def test_interface_name_cannot_inject_rules(scanward, defaults):
    scanward("ruleset", *defaults, "--set", 'capture.interfaces=a"};flush', status=2)
