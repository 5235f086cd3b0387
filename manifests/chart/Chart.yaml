apiVersion: v2
name: berth
description: A cloud controller manager for Kubernetes on OpenStack
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [openstack, cloud-controller-manager, load-balancer]
