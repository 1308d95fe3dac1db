version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocognit, misspell, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    gocognit: {min-complexity: 25}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
