# Raises an alert for each scanner. Copy to /etc/crowdsec/scenarios/scanward.yaml.
#
# CrowdSec's bouncers close every port, and a scan can be forged. To alert without a ban, set
# remediation to false.
type: trigger
name: scanward/port-scan
description: "Detect a port scan that scanward has reported"
filter: "evt.Meta.log_type == 'scanward_scan' && evt.Parsed.length == ''"
groupby: evt.Meta.source_ip
blackhole: 5m
labels:
  service: scanward
  type: scan
  remediation: true
---
# A scan from several addresses of an IPv6 /64. To ban those, add crowdsec-profile.yaml too.
type: trigger
name: scanward/port-scan-range
description: "Detect a port scan from an IPv6 /64 that scanward has reported"
filter: "evt.Meta.log_type == 'scanward_scan' && evt.Parsed.length != ''"
groupby: evt.Meta.scanned_from
scope:
  type: Range
  expression: evt.Meta.scanned_from
blackhole: 5m
labels:
  service: scanward
  type: scan
  remediation: true
