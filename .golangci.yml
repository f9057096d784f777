version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - unconvert
    - unparam
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The customer requires this line of go-gitlab.
      - linters: [staticcheck]
        text: "is deprecated.*gitlab-org/api/client-go"
formatters:
  enable:
    - gofmt
