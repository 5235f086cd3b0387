listen:
  address: 192.0.2.2
  port: 8443
secretFile: gateway-secret
stateDir: /srv/berth
nftables:
  command: [sudo, nft]
  table: edge
