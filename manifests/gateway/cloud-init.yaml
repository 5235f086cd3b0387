#cloud-config
# A gateway on Debian 12. Set the three lines marked CHANGE.
# User data is no place for a secret, so the gateway starts on a random key. Replace /etc/berth/gateway-secret's
# content with berth-ccm's afterwards.
package_update: true
packages: [conntrack, curl, keepalived, nftables, polkitd]

write_files:
  - path: /etc/berth/gateway.yaml
    content: |
      secretFile: /etc/berth/gateway-secret
      # CHANGE: this host's interface, and another priority on each gateway
      failover: { interface: ens3, routerID: 10, priority: 150 }

  - path: /etc/keepalived/keepalived.conf
    content: |
      include /run/berth-gateway/keepalived.conf*

  # For IPv6, add net.ipv6.conf.all.forwarding. With it, the kernel ignores router advertisements unless accept_ra is 2.
  - path: /etc/sysctl.d/60-berth-gateway.conf
    content: |
      net.ipv4.ip_forward = 1

  - path: /usr/local/sbin/install-berth-gateway
    permissions: "0755"
    content: |
      #!/bin/sh
      set -eu
      url='https://files.example.com/berth-gateway.tar.gz' # CHANGE: where you serve the tarball
      sha256='' # CHANGE: the first word of its .sha256 file

      [ -n "$sha256" ] || { echo "$0: set url and sha256 in the user data" >&2; exit 1; }
      tarball=$(mktemp)
      trap 'rm -f "$tarball"' EXIT
      curl --fail --silent --show-error --location --retry 5 --output "$tarball" "$url"
      echo "$sha256  $tarball" | sha256sum --check
      tar -xzf "$tarball" -C /opt

      cd /opt/berth-gateway/share
      install -D -m 644 berth-gateway.sysusers /etc/sysusers.d/berth-gateway.conf
      install -D -m 644 berth-gateway.rules /etc/polkit-1/rules.d/60-berth-gateway.rules
      install -D -m 644 berth-gateway.service /etc/systemd/system/berth-gateway.service
      systemd-sysusers berth-gateway.conf
      [ -e /etc/berth/gateway-secret ] ||
        head -c 32 /dev/urandom | base64 | install -m 640 -g berth-gateway /dev/stdin /etc/berth/gateway-secret

      systemctl restart systemd-sysctl
      systemctl daemon-reload
      systemctl enable --now keepalived berth-gateway

runcmd:
  - [/usr/local/sbin/install-berth-gateway]
