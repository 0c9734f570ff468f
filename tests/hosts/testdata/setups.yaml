items:
  - {os: flatcar, cloud: aws, image: "075585003325/Flatcar-stable-*.?-hvm"}
  - {os: flatcar, cloud: gce, image: kinvolk-public/flatcar-stable}

  - os: scripted
    cloud: aws
    image: &aws "136693071363/debian-12-amd64-*"
    startupScript: &enrol echo "$INSTANCE_GROUP of $CLUSTER_NAME" >/etc/enrolled
  - {os: scripted, cloud: gce, image: &gce debian-cloud/debian-12, startupScript: *enrol}

  - os: tampered
    cloud: aws
    image: *aws
    downloads: &wrong
      - {name: kubelet, sha256: bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0bad0}
  - {os: tampered, cloud: gce, image: *gce, downloads: *wrong}
