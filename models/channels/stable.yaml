# The stable channel. Every other channel falls back on its packages and files.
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

  packages:
  - {name: containerd, version: 2.3.4}
  - {name: runc, version: 1.4.3}
  - {name: cni-plugins, version: 1.9.1, kubernetesVersion: ">=1.36.0"}
  - {name: cni-plugins, version: 1.8.0}
  - {name: etcd, version: 3.6.12, kubernetesVersion: ">=1.34.0"}
  - {name: etcd, version: 3.5.31}
  - {name: ecr-credential-provider, version: 1.31.7}
  - {name: auth-provider-gcp, version: 35.0.0}
  # The add-ons' Helm charts, by chart name.
  - {name: cilium, version: 1.18.17}
  - {name: tigera-operator, version: 3.31.7}
  - {name: aws-vpc-cni, version: 1.22.4}
  - {name: cluster-autoscaler, version: 9.59.0}
  - {name: metrics-server, version: 3.13.0}
  - {name: cert-manager, version: 1.19.6}
  - {name: aws-load-balancer-controller, version: 3.5.0}
  - {name: aws-node-termination-handler, version: 0.27.6}
  - {name: node-local-dns, version: 2.9.2}

  # The checksums that each project publishes.
  files:
  - url: https://dl.k8s.io/release/v1.32.12/bin/linux/amd64/kubectl
    sha256: adac5674d19f47ed3f0620bfeb1932d3d5f4557d49f311f6f65b6b75e0721ee1
  - url: https://dl.k8s.io/release/v1.32.12/bin/linux/amd64/kubelet
    sha256: a4573f91d6a2cf4cc7345db223051a754f60e550ab6fee078007e2be1b6b7178
  - url: https://dl.k8s.io/release/v1.32.12/bin/linux/arm64/kubectl
    sha256: 86fa465134c54de6202d89d41eb89504810236cc968e1402a31f3674f66ffdbd
  - url: https://dl.k8s.io/release/v1.32.12/bin/linux/arm64/kubelet
    sha256: 6f0031185222f9e9c998aa1cc67985dd843a5c292647438eab765302b94f0ccf
  - url: https://dl.k8s.io/release/v1.32.13/bin/linux/amd64/kubectl
    sha256: db2ae479a63f3665d7f704ab18c0d4d4050144237980763221835b7305703c4c
  - url: https://dl.k8s.io/release/v1.32.13/bin/linux/amd64/kubelet
    sha256: 4bc04c3f50725fa29ac9f0626c553941cfe07d128b3a313b7f5d176b07ab786e
  - url: https://dl.k8s.io/release/v1.32.13/bin/linux/arm64/kubectl
    sha256: b1f87f196633a89208546d79bfa4e2470bda70e7bf42c4d3adb008ec208da9d1
  - url: https://dl.k8s.io/release/v1.32.13/bin/linux/arm64/kubelet
    sha256: 46b5b8d313b47aa027e5a874fb8301503e848f313b56f54b9a2697f75409913c
  - url: https://dl.k8s.io/release/v1.33.4/bin/linux/amd64/kubectl
    sha256: c2ba72c115d524b72aaee9aab8df8b876e1596889d2f3f27d68405262ce86ca1
  - url: https://dl.k8s.io/release/v1.33.4/bin/linux/amd64/kubelet
    sha256: 109bd2607b054a477ede31c55ae814eae8e75543126dc4cea40b04424d843489
  - url: https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/kubectl
    sha256: 76cd7a2aa59571519b68c3943521404cbce55dafb7d8866f8d0ea2995b396eef
  - url: https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/kubelet
    sha256: 623329b1a5f4858e3a5406d3947807b75144f4e71dde11ef1a71362c3a8619cc
  - url: https://dl.k8s.io/release/v1.33.12/bin/linux/amd64/kubectl
    sha256: fe80ae4133b44fa2077db4af144e80765eb1b3b2eede55fbff6933c4374d8c6e
  - url: https://dl.k8s.io/release/v1.33.12/bin/linux/amd64/kubelet
    sha256: 4cd11210b02c8b562c7404394ef5c026a5a2045fdf7d9715660f589c4b02a577
  - url: https://dl.k8s.io/release/v1.33.12/bin/linux/arm64/kubectl
    sha256: d1a1f7b86859108406e997430a59c95c72a77cc33cdc4faccd046407aff2cfac
  - url: https://dl.k8s.io/release/v1.33.12/bin/linux/arm64/kubelet
    sha256: 947ee402632e055f803f1f0b3ab713f2766c10e54393ad75de15b0ade249aed3
  - url: https://dl.k8s.io/release/v1.33.13/bin/linux/amd64/kubectl
    sha256: 316d712726d857c20744c57cb36aa47cfc79bc0af7e82cebf3780244b654c073
  - url: https://dl.k8s.io/release/v1.33.13/bin/linux/amd64/kubelet
    sha256: 0415ef7778646172f7aad830cbe09a7d903461eef9e15cd34193b85d95dfff0d
  - url: https://dl.k8s.io/release/v1.33.13/bin/linux/arm64/kubectl
    sha256: 9fe8aadd5aab9421978c7ac95de6fad304a3c4c0ce9dbf4127579779e0699080
  - url: https://dl.k8s.io/release/v1.33.13/bin/linux/arm64/kubelet
    sha256: db573f065eb9f9153b60270b209ea7992b79849ecac4387dbda88401fb2ed0ff
  - url: https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl
    sha256: ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212
  - url: https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet
    sha256: 0e759f40bbc717c05227ae3994b77786f58f59ffa0137a34958c6b26fa5bcbbd
  - url: https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl
    sha256: 46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9
  - url: https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubelet
    sha256: 765b740e3ad9c590852652a2623424ec60e2dddce2c6280d7f042f56c8c98619
  - url: https://dl.k8s.io/release/v1.34.9/bin/linux/amd64/kubectl
    sha256: 73bb6f5063caadae1e73a39de018d8ad21755984bea35358484db817859e7634
  - url: https://dl.k8s.io/release/v1.34.9/bin/linux/amd64/kubelet
    sha256: d4ce6d8d7e2d762894b13bbed90dbb56fbe8fa01414a68cc2988e070d8676b94
  - url: https://dl.k8s.io/release/v1.34.9/bin/linux/arm64/kubectl
    sha256: 63317b16a5264af47169b54dafd1878fed29031ebc8367960dd3b88484334e04
  - url: https://dl.k8s.io/release/v1.34.9/bin/linux/arm64/kubelet
    sha256: fd348a9bf8b796b6672fd864606af38e68e788dd62976a3a6b4d95333e406424
  - url: https://dl.k8s.io/release/v1.34.10/bin/linux/amd64/kubectl
    sha256: 95bd70842bd11a524d24acd5b68726899e3488e153e45e2b4ae846545beda050
  - url: https://dl.k8s.io/release/v1.34.10/bin/linux/amd64/kubelet
    sha256: 59669fd1233989fda877aa8a785bd56d4c73e739afcd90596c62e0172af2738c
  - url: https://dl.k8s.io/release/v1.34.10/bin/linux/arm64/kubectl
    sha256: 52d3aeefea32fdfa3671ccd636be5da463ddfd0a2fc09d7bcbaedcff4c76cad5
  - url: https://dl.k8s.io/release/v1.34.10/bin/linux/arm64/kubelet
    sha256: 8f9305c7c639056e9544af4d360119af03c43cec470b2fb28ddaca26525b2564
  - url: https://dl.k8s.io/release/v1.35.6/bin/linux/amd64/kubectl
    sha256: 5d11e2ba01ea68ffd053f56e27738e2b4330013ee67f7e46c6da6c585d3c9926
  - url: https://dl.k8s.io/release/v1.35.6/bin/linux/amd64/kubelet
    sha256: f320e9485cdb8fd190ab45efd3c3e29f6fcf4ad1a4c610a058d8f0b6bcd34a3a
  - url: https://dl.k8s.io/release/v1.35.6/bin/linux/arm64/kubectl
    sha256: c0f97f31c9ddc22d4951d543a1a7125a9af4b31e895ad4aa99899c4ba2a6ff0b
  - url: https://dl.k8s.io/release/v1.35.6/bin/linux/arm64/kubelet
    sha256: b45c8b2b8a46a92028fcd68571aa38c839b64e38e199da23e1f37dcbe9f3399b
  - url: https://dl.k8s.io/release/v1.35.7/bin/linux/amd64/kubectl
    sha256: 12e97f9d23a9f6cbb87b89becd6bd291e1a858a3379a4e11e2c822c4c1530052
  - url: https://dl.k8s.io/release/v1.35.7/bin/linux/amd64/kubelet
    sha256: e48cbb9c62351aa95f455bdae3c9a9e9d7d644027c231ade7a67b868b2be3258
  - url: https://dl.k8s.io/release/v1.35.7/bin/linux/arm64/kubectl
    sha256: 5103d45b8881434d417694057b8ccb5ae79fd310a5c5c13e403c5e62e15909be
  - url: https://dl.k8s.io/release/v1.35.7/bin/linux/arm64/kubelet
    sha256: 0dc3f53fc51f6a6c26c437ec9eded016106ef931db2dd9b3905c656796bed438
  - url: https://dl.k8s.io/release/v1.36.2/bin/linux/amd64/kubectl
    sha256: 1e9045ec32bea85da43de85f0065358529ea7c7a152eca78154fba5b58c27d82
  - url: https://dl.k8s.io/release/v1.36.2/bin/linux/amd64/kubelet
    sha256: 3ba68cb4f0906053c08ab843131d5cec559cf8c718dbd679950a078b306abbb4
  - url: https://dl.k8s.io/release/v1.36.2/bin/linux/arm64/kubectl
    sha256: c957eb8c4bea27a3bb35b269edd9082e27f027f7b76b20b5bf4afebc726c6d3e
  - url: https://dl.k8s.io/release/v1.36.2/bin/linux/arm64/kubelet
    sha256: b0b45db96f0e6bf996780b8a2b8d868bf538dc7c3a60cf604cf0ea2d65c24b06
  - url: https://dl.k8s.io/release/v1.36.3/bin/linux/amd64/kubectl
    sha256: ebbd080e7c2e275093b55915722043257eb24004363e20acb3c4d71919f88336
  - url: https://dl.k8s.io/release/v1.36.3/bin/linux/amd64/kubelet
    sha256: 46707a53209f826ad0f0d62371ac69cd00e78fd9a8176cf5f6f87f18f7f8b718
  - url: https://dl.k8s.io/release/v1.36.3/bin/linux/arm64/kubectl
    sha256: 3d86f24401c41ae5a46ac50eef8865fe891d3647d324a0836f6c63757a126e62
  - url: https://dl.k8s.io/release/v1.36.3/bin/linux/arm64/kubelet
    sha256: 57205a5daf5883873d87b4914e1e00bdd7707acd075714788cfb0fc1f60bc414
  - url: https://github.com/containerd/containerd/releases/download/v2.3.3/containerd-2.3.3-linux-amd64.tar.gz
    sha256: ebf6e710056312628eaf6fb4a1c32f0a4ae5f812568321be4029389d66fc7c7c
  - url: https://github.com/containerd/containerd/releases/download/v2.3.3/containerd-2.3.3-linux-arm64.tar.gz
    sha256: 9cc708f13c31588a2fbdbd13553d963356e990d50e9b95a2d6120f4ff2067910
  - url: https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-2.3.4-linux-amd64.tar.gz
    sha256: 9d68969855fbf676cdb8ed758e420fb048d61f984f61de3e53eddfebe484d168
  - url: https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-2.3.4-linux-arm64.tar.gz
    sha256: a985fbb7e18fc0362d31a055338f5d7b0e087a3e27f14c70d1c5965399a29f95
  - url: https://github.com/opencontainers/runc/releases/download/v1.4.2/runc.amd64
    sha256: ac8a90f9e225bb9322189937b230cdc5478d5753f0e31e1bda98a5cf06bd9539
  - url: https://github.com/opencontainers/runc/releases/download/v1.4.2/runc.arm64
    sha256: ea54032310588e115633aa2f4bba8bf9500257f657e1deca88df5778775138db
  - url: https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.amd64
    sha256: f6ae8efc0fa40079e1475e97cbe9d1bd3f106a28d6af78a11d9f1bd565515e60
  - url: https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.arm64
    sha256: 633301e2e32f8a5ad54031aab4901eb00308bec677dd15faa2751e8f9dab5ca4
  - url: https://github.com/containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-amd64-v1.8.0.tgz
    sha256: ab3bda535f9d90766cccc90d3dddb5482003dd744d7f22bcf98186bf8eea8be6
  - url: https://github.com/containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-arm64-v1.8.0.tgz
    sha256: 57ce466fc3b79db1f19b8f4c63e07a1112306efa53c94fe810a2150dd9e07ddb
  - url: https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz
    sha256: b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303
  - url: https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz
    sha256: 56171987d3947707c3563db2f4001bccaf50fd63468611b9f3cbecb1375ee7ec
  - url: https://artifacts.k8s.io/binaries/cloud-provider-aws/v1.31.7/linux/amd64/ecr-credential-provider-linux-amd64
    sha256: 7644623e4ec9ad443ab352a8a5800a5180ee28741288be805286ba72bb8e7164
  - url: https://artifacts.k8s.io/binaries/cloud-provider-aws/v1.31.7/linux/arm64/ecr-credential-provider-linux-arm64
    sha256: 1980e3a038cb16da48a137743b31fb81de6c0b59fa06c206c2bc20ce0a52f849
  - url: https://artifacts.k8s.io/binaries/cloud-provider-gcp/v35.0.0/auth-provider-gcp/linux/amd64/auth-provider-gcp
    sha256: b5852509ab5c950485794afd49a3fd1c3d6166db988c15b683d2373b7055300f
  - url: https://artifacts.k8s.io/binaries/cloud-provider-gcp/v35.0.0/auth-provider-gcp/linux/arm64/auth-provider-gcp
    sha256: 510aee27ef32a27b76e461e9084719365210d56166057b37db290a72dfecbffa
  - url: https://dl.k8s.io/release/v1.32.0/bin/linux/amd64/kubectl
    sha256: 646d58f6d98ee670a71d9cdffbf6625aeea2849d567f214bc43a35f8ccb7bf70
  - url: https://dl.k8s.io/release/v1.32.0/bin/linux/amd64/kubelet
    sha256: 5ad4965598773d56a37a8e8429c3dc3d86b4c5c26d8417ab333ae345c053dae2
  - url: https://dl.k8s.io/release/v1.32.0/bin/linux/arm64/kubectl
    sha256: ba4004f98f3d3a7b7d2954ff0a424caa2c2b06b78c17b1dccf2acc76a311a896
  - url: https://dl.k8s.io/release/v1.32.0/bin/linux/arm64/kubelet
    sha256: bda9b2324c96693b38c41ecea051bab4c7c434be5683050b5e19025b50dbc0bf
  - url: https://dl.k8s.io/release/v1.34.0/bin/linux/amd64/kubectl
    sha256: cfda68cba5848bc3b6c6135ae2f20ba2c78de20059f68789c090166d6abc3e2c
  - url: https://dl.k8s.io/release/v1.34.0/bin/linux/amd64/kubelet
    sha256: 5c0d28cea2a3a5c91861dda088a29d56c1b027e184dae1d792686f0710750076
  - url: https://dl.k8s.io/release/v1.34.0/bin/linux/arm64/kubectl
    sha256: 00b182d103a8a73da7a4d11e7526d0543dcf352f06cc63a1fde25ce9243f49a0
  - url: https://dl.k8s.io/release/v1.34.0/bin/linux/arm64/kubelet
    sha256: e45a7795391cd62ee226666039153832d3096c0f892266cd968936e18b2b40b0
