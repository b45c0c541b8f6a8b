"""The state folder of a released daemon that was killed: appended changes, and saved lists."""

import json
from pathlib import Path

from net.marks import once, one_backend
from net.network import SCANNER
from tools.program import SLOW, installed_paths

SAVED = Path(__file__).parent / "released/0.1.0-killed"
SETTINGS = """[block]
allow = home.example.org
suspects = yes
[fleet]
credentials = /run/member
[feed drop]
source = /run/drop
[feed friends]
source = /run/friends
action = allow
"""

# The reason and the seconds of each block. 198.51.100.8 was blocked, and then unblocked.
BLOCKS = {
    SCANNER: ("scan", 600), "203.0.113.23": ("suspect", 600),
    "203.0.113.40": ("fleet", 86400), "2001:db8:5::/64": ("fleet", 86400),
    "198.51.100.7": ("manual", 86400), "2001:db8:3::/48": ("manual", 86400),
    **dict.fromkeys(["198.18.0.0/24", "198.18.7.7", "2001:db8:d::/48"], ("feed", None))}
SPARED = "198.18.0.200", "198.51.100.99", "2001:db8:9::99"


@once
@one_backend
def test_it_opens_whole(net, scanward):
    def why(source):
        return json.loads(scanward.command("why", "--json", source).stdout)

    for path in SAVED.iterdir():
        net.host.write(installed_paths()["State"] / path.name, path.read_text())
    scanward.configure(SETTINGS)
    ssh, private = net.host.listen(22), net.host.listen(8000)
    # The second start reads what the first has made of it.
    for _ in range(2):
        blocks = scanward.start().blocks()
        assert blocks.keys() == BLOCKS.keys()
        for source, (reason, seconds) in BLOCKS.items():
            assert blocks[source]["reason"] == reason
            assert not seconds or seconds - 90 * SLOW < blocks[source]["seconds"] <= seconds
        assert [why(source)["spared"] for source in SPARED] == ["allow"] * len(SPARED)
        assert why(SCANNER)["known_ports"] == [22]
        assert net.is_shut_out("2001:db8:d::1", private) and net.is_shut_out(SCANNER, private)
        scanward.stop()
        assert not scanward.events("error")
    scanward.start()
    net.connect(SCANNER, ssh)
