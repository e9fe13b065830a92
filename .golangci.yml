version: "2"
run:
  build-tags: [interop, soak, bench]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocognit, gocritic, intrange, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        hamba-in-one-package:
          files: ["!**/internal/avro/**", "!$test"]
          deny:
            - pkg: github.com/hamba/avro
              desc: it is archived, so only internal/avro may depend on it
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(avro|ocf)\.(Unmarshal|NewDecoder.*|NewReader|Reader|Decoder|API\.(Unmarshal|NewDecoder))$
          pkg: ^github.com/hamba/avro
          msg: hamba's decoder has unfixed advisories; use ours
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [forbidigo]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
