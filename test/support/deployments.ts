const base = ["--cloud-provider=openstack", "--cloud-config=/etc/config/cloud.conf"];
const occm = [...base, "--v=1", "--cluster-name=kubernetes", "--bind-address=127.0.0.1"];
const kops = [
  ...base,
  "--v=2",
  "--use-service-account-credentials=true",
  "--cloud-config=/etc/kubernetes/cloud.config",
  "--master=https://127.0.0.1:443",
  "--cluster-name=shop.k8s.local",
  "--cluster-cidr=100.96.0.0/11",
  "--allocate-node-cidrs=true",
  "--configure-cloud-routes=false",
  "--controllers=*",
  "--leader-elect=true",
];
const kubespray = [...base, "--v=1", "--cluster-name=cluster.local", "--use-service-account-credentials=true"];

/** The arguments with which installers start openstack-cloud-controller-manager. */
export const deployments = {
  "OCCM's manifests": [...occm, "--use-service-account-credentials=false"],
  "older manifests": [...occm, "--use-service-account-credentials=true"],
  "OCCM's chart": [
    ...occm,
    "--v=2",
    "--use-service-account-credentials=false",
    "--controllers=cloud-node,cloud-node-lifecycle,route,service",
    "--bind-address=0.0.0.0",
  ],
  Magnum: [
    "--v=2",
    "--cloud-provider=openstack",
    "--cloud-config=/etc/kubernetes/cloud-config-occm",
    "--cluster-name=0d3f5c7e-2a41-4c8b-9e66-5b1f7a90c2d4",
    "--use-service-account-credentials=true",
    "--bind-address=127.0.0.1",
  ],
  kops,
  "older kops": [...kops, "--address=127.0.0.1"],
  kubespray: [...kubespray, "--bind-address=127.0.0.1"],
  "older kubespray": [...kubespray, "--address=127.0.0.1"],
  "a hosted control plane": [...occm, "--kubeconfig", "/etc/kubernetes/kubeconfig"],
  "a dual-stack cluster": [...occm, "--feature-gates=CloudDualStackNodeIPs=true"],
};
