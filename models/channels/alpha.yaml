# The alpha channel takes new versions and images before stable does. Its packages and files are
# those of stable, unless it lists its own.
spec:
  # The first entry whose range holds the cluster's version wins, in every list.
  # A new cluster gets the first recommended version.
  kubernetesVersions:
  - {range: ">=1.36.0", recommendedVersion: 1.36.3}
  - {range: ">=1.35.0", recommendedVersion: 1.35.7}
  - {range: ">=1.34.0", recommendedVersion: 1.34.10}
  - {range: ">=1.33.0", recommendedVersion: 1.33.13}
  - {range: ">=1.32.0", recommendedVersion: 1.32.13}

  images:
  - name: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260714
    providerID: aws
    architectureID: amd64
  - name: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260714
    providerID: aws
    architectureID: arm64
  - name: ubuntu-os-cloud/ubuntu-2404-noble-amd64-v20260615
    providerID: gce
    architectureID: amd64
  - name: ubuntu-os-cloud/ubuntu-2404-noble-arm64-v20260615
    providerID: gce
    architectureID: arm64
