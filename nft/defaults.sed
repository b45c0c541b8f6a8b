# Every placeholder of the templates, with the value that it has in the installed files.
# src/firewall/ruleset.c gives them their values from the settings.

# Probes a second: for one source, for all, for strangers, and how many strangers are noted.
s/${source_rate}/256/g
s/${total_rate}/4096/g
s/${stranger_rate}/2048/g
s/${admission_rate}/16384/g

# One worker's NFLOG group or queue, and its share of the addresses.
s/${group}/7226/g
s/${mask4}/0.0.0.0/g
s/${share4}/0.0.0.0/g
s/${mask6}/::/g
s/${share6}/::/g

# With the XDP back end, " queue-threshold 1".
s/${at_once_with_xdp}//g

# SYNs a second to one port, a quarter of that, and the TCP options that synproxy offers.
s/${syn_rate}/1000/g
s/${busy_syn_rate}/250/g
s/${tcp_options}/ wscale 7 timestamp sack-perm/g

# Seconds after which a known client is noted again.
s/${renewal_s}/60/g

# For the cloak: a checksum of the zones, and what follows for a SYN in none and in one of them.
s/${zones_stamp}/0/g
s/${zoneless_verdict}/goto cloak_enforced/g
s/${zone}/1/g
s/${zone_verdict}/return/g

# The elements of a set. The daemon fills the sets of ports in any case.
s/${public_ports}//g
s/${ignore_ports}//g
s/${guarded_ports}//g
s/${interfaces}//g
s/${zone_networks4}//g
s/${zone_networks6}//g
