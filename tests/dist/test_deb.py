"""The Debian package. vm/service installs it on a running system."""

import re
import shutil

import pytest

from dist.shell import files_under, run
from tools.program import SCANWARD, SOURCE_DIR

pytestmark = pytest.mark.skipif(not shutil.which("dh"), reason="needs debhelper")


@pytest.fixture(scope="module")
def built(tarball, tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    run(SOURCE_DIR / "dist/make-deb", tarball, cwd=directory, DEB_BUILD_OPTIONS="nocheck")
    return directory


@pytest.fixture(scope="module")
def deb(built):
    return next(built.glob("scanward_*.deb"))


def test_lintian_finds_nothing(built):
    # Ubuntu's profile knows no "unstable".
    run("lintian", "--allow-root", "--profile", "debian", "--fail-on", "error,warning",
        *built.glob("*.changes"))


def test_has_the_version_of_the_program(deb):
    assert run("dpkg-deb", "-f", deb, "Version").strip() == run(SCANWARD, "--version").split()[1]


def test_uses_the_system_directories(deb, tmp_path):
    run("dpkg-deb", "--raw-extract", deb, tmp_path)
    assert files_under(tmp_path) >= {"usr/sbin/scanward", "usr/lib/sysusers.d/scanward.conf"}
    assert (tmp_path / "DEBIAN/conffiles").read_text() == "/etc/scanward.conf\n"
    unit = next(tmp_path.rglob("scanward.service")).read_text()
    assert "\nUser=scanward-relay\n" in next(tmp_path.rglob("scanward-relay.service")).read_text()
    assert "ReadWritePaths=-/var/lib/scanward -/run/scanward " in unit


def test_bootstrap_deps_installs_all_that_the_package_needs_to_build(tmp_path):
    """With a stand-in for dpkg-query, which notes what is asked for and has it all."""
    (tmp_path / "dpkg-query").write_text(
        f'#!/bin/sh\necho "$4" >>{tmp_path}/asked\necho installed\n')
    (tmp_path / "dpkg-query").chmod(0o755)
    run(SOURCE_DIR / "bootstrap", "deps", PATH=f"{tmp_path}:/usr/bin:/bin")
    asked = {*(tmp_path / "asked").read_text().split(), "debhelper-compat"}

    control = (SOURCE_DIR / "dist/debian/control").read_text()
    for line in "build-essential", *re.findall(r"^ (.*),$", control.split("Standards")[0], re.M):
        assert {choice.split()[0] for choice in line.split("|")} & asked, line
