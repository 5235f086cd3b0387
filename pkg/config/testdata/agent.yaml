listen:
  address: 192.0.2.2
  port: 8443
secretFile: gateway-secret
stateDir: /srv/berth
nftables:
  command: [sudo, nft]
  table: edge
masquerade: false
healthChecks: { enabled: false, interval: 5s, timeout: 2s, failures: 3 }
failover:
  interface: ens3
  routerID: 7
  priority: 150
  interval: 250ms
  advertisedAddress: 192.0.2.9
  configFile: /run/edge.conf
  reloadCommand: [sudo, systemctl, reload, keepalived]
