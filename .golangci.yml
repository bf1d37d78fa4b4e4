version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exptostd
    - funlen
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: # text for people; a failure to print has nowhere to be told
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    funlen:
      lines: 80
      statements: -1
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      tb: {begin: false}
      benchmark: {begin: false}
  exclusions:
    rules:
      # A table of cases is long without having two jobs.
      - path: _test\.go
        linters: [funlen, unparam]
      # A deferred Close is for files that were only read, and for paths that
      # have already failed. Whatever was written is closed with a check.
      - source: ^\s*defer .*\.Close\(\)
        linters: [errcheck]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/octrail/octrail]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
