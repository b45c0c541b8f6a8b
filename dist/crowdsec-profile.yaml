# Bans a /64 that has scanned. Copy to /etc/crowdsec/profiles.yaml.local, unless a profile in
# profiles.yaml has the scope "Range" already.
name: scanward_range
filters:
  - Alert.Remediation == true && Alert.GetScenario() == "scanward/port-scan-range"
decisions:
  - type: ban
    duration: 4h
on_success: break
