# Every key, with a value other than its default where there is one.
loadBalancer:
  defaultBackend: gateway
gateway:
  agents:
    - url: https://gw-1.example.test:15203/
      portID: 7a7a7a7a-0000-4000-8000-000000000001
    - url: http://192.0.2.3:15203
  secretFile: gateway-secret
  caFile: ca.crt
  subnetID: 5c1f0a52-7d3e-4b6a-9f10-0000000000b1
  floatingIPs: false
  floatingNetworkID: 9e2b7c44-1a5d-4c8e-8b20-0000000000b2
  sharing: cluster
  backendLayer: NodePort
  tokenLifetime: 30s
  resyncInterval: 1m30s
  releaseTimeout: 10s
nodeLifecycle:
  deleteNodes: false
  confirmAfter: 2m
  maxDeletions: { count: 5, percent: 20, window: 1h }
