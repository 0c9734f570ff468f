apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: applied.example.com
spec:
  cloudProvider: aws
  kubernetesVersion: 1.36.3
  api:
    loadBalancer: {type: Public}
  cloudLabels:
    team: platform
  etcdClusters:
  - name: main
    etcdMembers:
    - {name: a, instanceGroup: control-plane, encryptedVolume: true}
  kubernetesApiAccess: [192.0.2.0/24]
  sshAccess: [192.0.2.0/24]
  networkCIDR: 172.20.0.0/16
  additionalNetworkCIDRs: [172.21.0.0/16]
  networking:
    flannel: {backend: vxlan}
  subnets:
  - {name: private, type: Private, zone: us-east-1a, cidr: 172.21.0.0/20}
  - {name: utility, type: Utility, zone: us-east-1a, cidr: 172.20.0.0/20}
  additionalPolicies:
    node: |
      [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::homes/${aws:userid}/*"}]
---
apiVersion: kops.k8s.io/v1alpha2
kind: SSHCredential
metadata:
  name: admin
  labels: {kops.k8s.io/cluster: applied.example.com}
spec:
  publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
  labels: {kops.k8s.io/cluster: applied.example.com}
spec:
  role: Master
  machineType: t3.medium
  minSize: 1
  maxSize: 1
  subnets: [private]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
  labels: {kops.k8s.io/cluster: applied.example.com}
spec:
  role: Node
  machineType: t3.medium
  minSize: 1
  maxSize: 3
  subnets: [private]
  additionalUserData:
  - name: text.sh
    type: text/x-shellscript
    content: |
      echo "${HOME} $${x} %{ if y } \n"
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: spot
  labels: {kops.k8s.io/cluster: applied.example.com}
spec:
  role: Node
  machineType: m5.large
  minSize: 0
  maxSize: 2
  subnets: [private]
  mixedInstancesPolicy:
    instances: [m5.large, m5a.large]
    onDemandAboveBase: 0
    spotAllocationStrategy: capacity-optimized
