version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    usestdlibvars:
      # fasthttp has its own constants, and tests read best with the numbers.
      http-method: false
      http-status-code: false
  exclusions:
    # Unchecked Close, Flush, Remove and printing. Code that promises durability still checks them.
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
