"""replay on each format of log, and check: on a small input, and on a very large one."""

import os
import random
import socket
import tempfile
import time
from pathlib import Path

from bench.offline import peak_mib, seconds_of
from bench.table import Row, paired, ratios
from tools.program import SCANWARD

LINES = 1_000_000
START_S = 1_700_000_000
HOST = "192.0.2.10"
NETFILTER = ("[UFW BLOCK] IN=eth0 OUT= MAC=02:00:00:00:00:02:02:00:00:00:00:01:08:00 SRC={source} "
             f"DST={HOST} LEN={{length}} TOS=0x00 PREC=0x00 TTL=244 ID={{ident}} PROTO=TCP "
             "SPT={source_port} DPT={port} WINDOW=1024 RES=0x00 SYN URGP=0 ")
FORMATS = {
    "ufw": "{date} web kernel: [{second}.000001] " + NETFILTER,
    "journalctl -o json":
        '{{"__CURSOR":"s=' + "0" * 32 + ';i={second:x};b=' + "1" * 32 + ';m=1;t=1;x=1",'
        '"__REALTIME_TIMESTAMP":"{second}000001","__MONOTONIC_TIMESTAMP":"{second}",'
        '"_BOOT_ID":"' + "1" * 32 + '","_TRANSPORT":"kernel","PRIORITY":"4","SYSLOG_FACILITY":"0",'
        '"SYSLOG_IDENTIFIER":"kernel","_MACHINE_ID":"' + "2" * 32 + '","_HOSTNAME":"web",'
        '"_SOURCE_MONOTONIC_TIMESTAMP":"{second}","MESSAGE":"' + NETFILTER + '"}}',
    "pf": "{date} fw filterlog[7]: 5,,,1000000103,em0,match,block,in,4,0x0,,244,{ident},0,none,6,"
          f"tcp,{{length}},{{source}},{HOST},{{source_port}},{{port}},0,S,{{second}},,1024,,mss",
    "RouterOS": "{date} fw firewall,info drop input: in:ether1 out:(unknown 0), "
                "connection-state:new src-mac 02:00:00:00:00:01, proto TCP (SYN), "
                f"{{source}}:{{source_port}}->{HOST}:{{port}}, len {{length}}",
    "Zeek": f"{{began}}.000001\tCYl7H53iN6mY9NyXJ8\t{{source}}\t{{source_port}}\t{HOST}\t{{port}}\t"
            "tcp\t-\t0.000064\t0\t0\t{state}\tF\tT\t0\t{history}\t1\t{length}\t1\t40\t-",
    "Zeek's JSON":
        '{{"ts":{began}.000001,"uid":"CYl7H53iN6mY9NyXJ8","id.orig_h":"{source}",'
        f'"id.orig_p":{{source_port}},"id.resp_h":"{HOST}","id.resp_p":{{port}},"proto":"tcp",'
        '"duration":0.000064,"orig_bytes":0,"resp_bytes":0,"conn_state":"{state}",'
        '"local_orig":false,"local_resp":true,"missed_bytes":0,"history":"{history}",'
        '"orig_pkts":1,"orig_ip_bytes":{length},"resp_pkts":1,"resp_ip_bytes":40}}',
}


def packets_of_a_log(count):
    """One every three seconds. Half are from 2,000 sources, and half from one-time ones. In Zeek's
    log a third are answered, and written up to a minute after they began."""
    draw = random.Random(1)
    for second in range(START_S, START_S + 3 * count, 3):
        source = 0xf0000000 + draw.choice([4099 * draw.randrange(2000), draw.randrange(1 << 27)])
        port = draw.choice([22, 23, 80, 1433, draw.randrange(1, 65536), draw.randrange(1, 65536)])
        is_open = port in (22, 80)
        yield {"second": second, "date": time.strftime("%b %e %T", time.gmtime(second)),
               "began": second - is_open * draw.randrange(60),
               "source": socket.inet_ntoa(source.to_bytes(4, "big")), "port": port,
               "source_port": draw.randrange(1024, 65536), "length": draw.choice([40, 44, 60]),
               "ident": draw.randrange(65536), "state": "SF" if is_open else "REJ",
               "history": "ShADadFf" if is_open else "Sr"}


def write_log(path, line, packets):
    with path.open("w") as file:
        file.writelines(line.format_map(packet) + "\n" for packet in packets)
        file.flush()
        os.fsync(file.fileno())


def _time_format(name, packets, rounds):
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: Path(folder, size) for size in ("tiny", "small", "large")}
        for path, count in zip(paths.values(), (1000, LINES // 10, LINES)):
            write_log(path, FORMATS[name], packets[:count])
        # With nothing to write to, grep would stop at the first match.
        commands = {"floor": ("sh", "-c", f"grep -c {HOST} {paths['large']} | cat"),
                    "json": (SCANWARD, "replay", "--json", paths["large"]),
                    **{size: (SCANWARD, "replay", path) for size, path in paths.items()}}
        seconds = paired({size: lambda command=command: seconds_of(*command)
                          for size, command in commands.items()}, rounds)
        peak = peak_mib(*commands["large"])
    work = f"replay of a log: {name}"
    yield Row(work, "a thousand lines", [1000 * each for each in seconds["tiny"]], "ms")
    yield Row(work, "lines a second, of a million",
              [LINES / 1e6 / each for each in seconds["large"]], "million", least=1, note=peak)
    yield Row(work, "time against grep -c", ratios(seconds["large"], seconds["floor"]))
    yield Row(work, "time with --json", ratios(seconds["json"], seconds["large"]))
    yield Row(work, "ten times the lines", ratios(seconds["large"], seconds["small"]), most=11)


def logs(rounds):
    packets = list(packets_of_a_log(LINES))
    for name in FORMATS:
        yield from _time_format(name, packets, rounds)


def _settings(scale):
    """At 10, about all that the limits allow."""
    allowed = "".join(f"  2001:db8:{n:x}::/48 ; host {n}\n" for n in range(1600 * scale))
    ports = "".join(f"  {port}\n" for port in range(1, 6500 * scale, 2))
    zones = "".join(f"[zone z{zone}]\nnetworks = "
                    + ", ".join(f"240.{zone}.{n}.0/24" for n in range(256)) + "\n"
                    for zone in range(3 * scale))
    comments = "# a comment\n" * (25_000 * scale)
    return f"{comments}[block]\nallow =\n{allowed}[detect]\nignore_ports =\n{ports}{zones}"


def check(rounds):
    with tempfile.TemporaryDirectory() as folder:
        paths = {scale: Path(folder, f"{scale}.conf") for scale in (0, 1, 10)}
        for scale, path in paths.items():
            path.write_text(_settings(scale))
        seconds = paired({scale: lambda path=path: seconds_of(SCANWARD, "check", "--config", path)
                          for scale, path in paths.items()}, rounds)
    yield Row("check", "the defaults", [1000 * each for each in seconds[0]], "ms")
    yield Row("check", "3.9 MB of settings", [1000 * each for each in seconds[10]], "ms")
    yield Row("check", "ten times the size", ratios(seconds[10], seconds[1]), most=11)
