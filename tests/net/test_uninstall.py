"""`make uninstall` leaves no block behind, since no command would be left to lift it."""

import pytest

from net.network import SCANNER
from tools.program import PATIENCE_S, SCANWARD, installed_paths

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

PREFIX = "/run/prefix"


@pytest.mark.parametrize("killed", [False, True], ids=["running", "killed"])
def test_no_block_stays(net, scanward, killed):
    ssh = net.host.listen(22)
    net.host.run("install", "-D", SCANWARD, f"{PREFIX}/sbin/scanward")
    daemon = scanward.start(under=["sh", "-c", f'shift && exec {PREFIX}/sbin/scanward "$@"', "sh"])
    daemon.block(SCANNER)
    assert net.is_shut_out(SCANNER, ssh)
    if killed:
        daemon.kill()

    net.host.run("make", "-C", SCANWARD.parent, "uninstall", f"prefix={PREFIX}",
                 f"sysconfdir={PREFIX}/etc", f"runstatedir={installed_paths()['Control'].parent}")

    assert killed or daemon.process.wait(PATIENCE_S) == 0
    assert not net.host.path(f"{PREFIX}/sbin/scanward").exists()
    net.connect(SCANNER, ssh)
