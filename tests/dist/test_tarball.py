"""A release tarball, built and installed as someone without autotools would."""

import os
import re
import shutil

import pytest

from dist.shell import JOBS, files_under, run
from tools.program import SOURCE_DIR

INSTALLED = {
    "sbin/scanward",
    "sbin/scanward-relay",
    "etc/scanward.conf",
    "lib/systemd/system/scanward.service",
    "lib/systemd/system/scanward-relay.service",
    "lib/systemd/system/scanward-relay.path",
    "lib/sysusers.d/scanward.conf",
    "share/bash-completion/completions/scanward",
    "share/doc/scanward/examples/prometheus-alerts.yml",
    "share/man/man5/scanward.conf.5",
    "share/man/man8/scanward.8",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return tmp_path_factory.mktemp("prefix")


@pytest.fixture(scope="module")
def tree(tarball, prefix, tmp_path_factory):
    """The tarball, built in place, with autotools that fail if they are called."""
    traps, tree = tmp_path_factory.mktemp("traps"), tmp_path_factory.mktemp("tree")
    run("tar", "-xf", tarball, "--strip-components=1", "-C", tree)
    api = re.search(r"am__api_version='(.*)'", (tree / "configure").read_text())[1]
    for name in "autoconf", "autoheader", "autom4te", "m4", f"aclocal-{api}", f"automake-{api}":
        (traps / name).symlink_to(shutil.which("false"))
    path = f"{traps}:{os.environ['PATH']}"
    run("./configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=tree, PATH=path)
    run("make", JOBS, cwd=tree, PATH=path)
    return tree


@pytest.fixture
def stage(tree, prefix, tmp_path):
    """Runs a make target with DESTDIR, and returns the prefix within it."""
    def make(target):
        run("make", target, f"DESTDIR={tmp_path}", cwd=tree)
        return tmp_path / prefix.relative_to("/")
    return make


def test_holds_the_whole_source(tarball):
    if (SOURCE_DIR / "config.status").exists():
        pytest.skip("built in place, so that source and products are mixed")
    source = {f"{top}/{name}" for top in ("bpf", "dist", "doc", "nft", "src", "tests", "vm")
              for name in files_under(SOURCE_DIR / top) if "__pycache__" not in name}
    packed = {name.partition("/")[2] for name in run("tar", "-tf", tarball).splitlines()}
    assert not source - packed


def test_install_keeps_to_destdir_and_prefix(stage, prefix, tmp_path):
    before = files_under(prefix)
    staged = stage("install")
    assert files_under(staged) >= INSTALLED
    assert len(files_under(tmp_path)) == len(files_under(staged))
    assert files_under(prefix) == before


def test_uninstall_removes_what_was_installed(stage, tmp_path):
    stage("install")
    staged = stage("uninstall")
    assert not files_under(tmp_path)
    assert not list(staged.rglob("*scanward*"))


def test_an_edited_configuration_is_never_touched(stage):
    config = stage("install") / "etc/scanward.conf"
    config.write_text("[block]\nallow = 192.0.2.10\n")
    stage("install")
    assert files_under(stage("uninstall")) == {"etc/scanward.conf"}
    assert config.read_text() == "[block]\nallow = 192.0.2.10\n"


def test_the_unit_names_the_directories_that_the_program_uses(stage, prefix):
    staged = stage("install")
    unit = (staged / "lib/systemd/system/scanward.service").read_text()
    usage = run(staged / "sbin/scanward", "--help")
    assert f"ExecStart={prefix}/sbin/scanward run\n" in unit
    for directory in f"{prefix}/var/lib/scanward", f"{prefix}/var/run/scanward":
        assert directory in usage
        assert f"-{directory}" in re.search("^ReadWritePaths=(.*)", unit, re.M)[1].split()


def test_the_program_needs_no_source_tree(tree, prefix):
    run("make", "install", cwd=tree)
    away = tree.rename(tree.with_name("away"))
    try:
        run(prefix / "sbin/scanward", "check")
        assert "table inet scanward" in run(prefix / "sbin/scanward", "ruleset")
    finally:
        away.rename(tree)


def test_configure_names_the_packages_that_are_missing(tarball, tmp_path):
    run("tar", "-xf", tarball, "--strip-components=1", "-C", tmp_path)
    said = run("sh", "-c", "! ./configure 2>&1", cwd=tmp_path, PKG_CONFIG_LIBDIR="/nonexistent",
               PKG_CONFIG_PATH="")
    for words in "libnftnl-dev", "libsystemd-dev", "--without-systemd", "--disable-xdp":
        assert words in said


def test_a_build_without_libnats_says_that_it_has_no_fleet(tarball, tmp_path):
    run("tar", "-xf", tarball, "--strip-components=1", "-C", tmp_path)
    run("./configure", "--without-nats", "--disable-xdp", "CFLAGS=-O0", cwd=tmp_path)
    run("make", JOBS, cwd=tmp_path)
    assert "libnats" not in run("ldd", tmp_path / "scanward-relay")
    for words in "fleet status", "check --config /dev/null --set fleet.credentials=/x":
        assert "has no fleet" in run("sh", "-c", f"! ./scanward {words} 2>&1", cwd=tmp_path)


def test_distcheck(tarball, tmp_path):
    run("tar", "-xf", tarball, "--strip-components=1", "-C", tmp_path)
    run("./configure", cwd=tmp_path)
    # Also the only build without what is optional.
    run("make", JOBS, "distcheck", cwd=tmp_path,
        DISTCHECK_CONFIGURE_FLAGS="--disable-xdp --without-systemd --without-curl "
        "--without-maxminddb --without-nats --enable-werror CFLAGS=-O1")
