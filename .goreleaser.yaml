# goreleaser release --snapshot --clean writes the archives to dist/.
version: 2
project_name: tfbump
builds:
  - main: ./cmd/tfbump
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, CHANGELOG.md, renovate-like.yaml, docs/*.md]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
release:
  disable: true
