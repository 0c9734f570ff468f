# The machine setups that serve when spec.machineSetups names no table.
# docs/machine-setups.md describes the format. Each image is the vendor's newest,
# so a new release shows in the next plan; set a group's image to hold it still.
items:
  - os: ubuntu-24.04
    cloud: aws
    architecture: amd64
    image: "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-*"
    versions: &supported
      - kubeletVersion: ">=1.29"
        controlPlaneVersion: ">=1.32"
        containerRuntime: {name: containerd, version: ">=1.6"}
  - {os: ubuntu-24.04, cloud: aws, architecture: arm64, versions: *supported, image: "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-*"}
  - {os: ubuntu-24.04, cloud: gce, architecture: amd64, versions: *supported, image: "ubuntu-os-cloud/ubuntu-2404-lts-amd64"}
  - {os: ubuntu-24.04, cloud: gce, architecture: arm64, versions: *supported, image: "ubuntu-os-cloud/ubuntu-2404-lts-arm64"}
  - {os: ubuntu-22.04, cloud: aws, architecture: amd64, versions: *supported, image: "099720109477/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-*"}
  - {os: ubuntu-22.04, cloud: aws, architecture: arm64, versions: *supported, image: "099720109477/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-arm64-server-*"}
  - {os: ubuntu-22.04, cloud: gce, architecture: amd64, versions: *supported, image: "ubuntu-os-cloud/ubuntu-2204-lts"}
  - {os: ubuntu-22.04, cloud: gce, architecture: arm64, versions: *supported, image: "ubuntu-os-cloud/ubuntu-2204-lts-arm64"}
  - {os: debian-13, cloud: aws, architecture: amd64, versions: *supported, image: "136693071363/debian-13-amd64-*"}
  - {os: debian-13, cloud: aws, architecture: arm64, versions: *supported, image: "136693071363/debian-13-arm64-*"}
  - {os: debian-13, cloud: gce, architecture: amd64, versions: *supported, image: "debian-cloud/debian-13"}
  - {os: debian-13, cloud: gce, architecture: arm64, versions: *supported, image: "debian-cloud/debian-13-arm64"}
  - {os: debian-12, cloud: aws, architecture: amd64, versions: *supported, image: "136693071363/debian-12-amd64-*"}
  - {os: debian-12, cloud: aws, architecture: arm64, versions: *supported, image: "136693071363/debian-12-arm64-*"}
  - {os: debian-12, cloud: gce, architecture: amd64, versions: *supported, image: "debian-cloud/debian-12"}
  - {os: debian-12, cloud: gce, architecture: arm64, versions: *supported, image: "debian-cloud/debian-12-arm64"}
  - {os: amazonlinux-2023, cloud: aws, architecture: amd64, versions: *supported, image: "137112412989/al2023-ami-2*-kernel-6.1-x86_64"}
  - {os: amazonlinux-2023, cloud: aws, architecture: arm64, versions: *supported, image: "137112412989/al2023-ami-2*-kernel-6.1-arm64"}
  - {os: rocky-9, cloud: aws, architecture: amd64, versions: *supported, image: "792107900819/Rocky-9-EC2-Base-9.*.x86_64"}
  - {os: rocky-9, cloud: aws, architecture: arm64, versions: *supported, image: "792107900819/Rocky-9-EC2-Base-9.*.aarch64"}
  - {os: rocky-9, cloud: gce, architecture: amd64, versions: *supported, image: "rocky-linux-cloud/rocky-linux-9"}
  - {os: rocky-9, cloud: gce, architecture: arm64, versions: *supported, image: "rocky-linux-cloud/rocky-linux-9-arm64"}
  - {os: flatcar, cloud: aws, architecture: amd64, versions: *supported, image: "075585003325/Flatcar-stable-*.?-hvm"}
  - {os: flatcar, cloud: aws, architecture: arm64, versions: *supported, image: "075585003325/Flatcar-stable-*-arm64-hvm"}
  - {os: cos, cloud: gce, architecture: amd64, versions: *supported, image: "cos-cloud/cos-stable"}
  - {os: cos, cloud: gce, architecture: arm64, versions: *supported, image: "cos-cloud/cos-arm64-stable"}
