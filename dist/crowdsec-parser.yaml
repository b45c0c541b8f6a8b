# Reads scanward's syslog lines. Copy to /etc/crowdsec/parsers/s01-parse/scanward.yaml.
#
# It takes the blocks for scans, also those of observe mode. A "scan" line alone may be about a
# spared address, or about probes that are too easy to forge.
name: scanward/logs
description: "Parse scanward's blocks of port scanners"
filter: "evt.Parsed.program == 'scanward'"
onsuccess: next_stage
pattern_syntax:
  SCANWARD_LENGTH: '(?:/64)?'
grok:
  pattern: '^(would_)?block source=%{IP:source_ip}%{SCANWARD_LENGTH:length} seconds=%{INT:seconds} reason=scan( |$)'
  apply_on: message
statics:
  - meta: service
    value: scanward
  - meta: log_type
    value: scanward_scan
  - meta: source_ip
    expression: evt.Parsed.source_ip
  - meta: scanned_from
    expression: evt.Parsed.source_ip + evt.Parsed.length
