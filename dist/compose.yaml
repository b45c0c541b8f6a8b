# scanward in a container that guards its host. Settings go into the host's /etc/scanward.conf.d.
#
#   mkdir -p /etc/scanward.conf.d && docker compose -f dist/compose.yaml up -d
#   docker exec scanward scanward status
services:
  scanward:
    container_name: scanward
    image: localhost/scanward
    build: {context: .., dockerfile: Containerfile}
    network_mode: host
    restart: unless-stopped
    read_only: true
    security_opt: [no-new-privileges]
    cap_drop: [ALL]
    # It keeps the first, and needs the others only to become its own user.
    # To shed floods in BPF, or for XDP, add BPF and PERFMON. For backend = packet, add NET_RAW.
    cap_add: [NET_ADMIN, SETUID, SETGID, SETPCAP, CHOWN, FOWNER, DAC_OVERRIDE]
    tmpfs: [/run]
    volumes:
      - /etc/scanward.conf.d:/etc/scanward.conf.d:ro
      - state:/var/lib/scanward

  # For notifications, host names, feeds and the fleet. Without those it only waits.
  relay:
    container_name: scanward-relay
    image: localhost/scanward
    depends_on: [scanward]
    command: [relay]
    user: scanward-relay
    network_mode: host
    restart: unless-stopped
    read_only: true
    security_opt: [no-new-privileges]
    cap_drop: [ALL]
    volumes:
      - /etc/scanward.conf.d:/etc/scanward.conf.d:ro
      - relay:/var/lib/scanward-relay

volumes:
  state:
  relay:
