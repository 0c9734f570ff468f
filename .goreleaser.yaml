version: 2
project_name: slipway

env:
  - CGO_ENABLED=0
  # -buildvcs records the tag, which `slipway version` prints and nodeup is matched by.
  - GOFLAGS=-buildvcs=true -trimpath -ldflags=-s

# Every archive holds both nodeups, since hosts need not be like the workstation.
before:
  hooks:
    - env GOOS=linux GOARCH=amd64 go build -o out/release/nodeup-linux-amd64 ./cmd/nodeup
    - env GOOS=linux GOARCH=arm64 go build -o out/release/nodeup-linux-arm64 ./cmd/nodeup

builds:
  - main: ./cmd/slipway
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    ldflags: [-s]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - src: out/release/nodeup-linux-*
        strip_parent: true
