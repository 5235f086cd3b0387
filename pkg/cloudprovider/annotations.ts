// Inherited Service annotations that more than one part reads, and that all must read alike.

export const INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer";
export const FLOATING_NETWORK = "loadbalancer.openstack.org/floating-network-id";
export const KEEP_FLOATING_IP = "loadbalancer.openstack.org/keep-floatingip";
/** ch-k8s-lbaas sets it to `true` on what it serves. With `false`, users keep it away from a Service. */
export const LBAAS_MANAGED = "cah-loadbalancer.k8s.cloudandheat.com/managed";
