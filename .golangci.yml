version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: a pure package is given the time

    # The import rules. docs/development.md describes the layers. Tests may import more.
    depguard:
      rules:
        pure:
          list-mode: lax
          files:
            - ${base-path}/service/lag/**
            - ${base-path}/service/forecast/**
            - ${base-path}/service/diagnose/**
            - ${base-path}/service/internal/**
            - ${base-path}/internal/timespan/**
            - "!$test"
          deny:
            - {pkg: context, desc: a pure package waits for nothing}
            - {pkg: log, desc: a pure package returns what it has to say}
            - {pkg: sync, desc: a pure package has no goroutines}
            - {pkg: golang.org/x/sync, desc: a pure package has no goroutines}
            - {pkg: net, desc: a pure package does no I/O}
            - {pkg: os, desc: a pure package does no I/O}
            - {pkg: go.opentelemetry.io, desc: a pure package makes no requests to trace}
        lag:
          list-mode: lax
          files: ["${base-path}/service/lag/**", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/internal/timespan
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: lag is the bottom layer
        forecast:
          list-mode: lax
          files: ["${base-path}/service/forecast/**", "${base-path}/service/internal/shape/**", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/service/internal/shape
            - github.com/lagquery/lagquery/service/lag
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: forecast builds on shape and lag alone
        diagnose-and-observe:
          list-mode: lax
          files: ["${base-path}/service/diagnose/**", "${base-path}/service/observe/**", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/internal/ongoing
            - github.com/lagquery/lagquery/internal/tracing$
            - github.com/lagquery/lagquery/service/forecast
            - github.com/lagquery/lagquery/service/lag
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: these build on forecast and lag alone
        service:
          list-mode: lax
          files: ["${base-path}/service/*.go", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/internal/authz
            - github.com/lagquery/lagquery/internal/glob
            - github.com/lagquery/lagquery/internal/merge
            - github.com/lagquery/lagquery/internal/ongoing
            - github.com/lagquery/lagquery/internal/tracing$
            - github.com/lagquery/lagquery/service/
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: service declares the interface that it needs from Kafka, and knows no transport
        kafkaclient:
          list-mode: lax
          files: ["${base-path}/kafkaclient/**", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/internal/ongoing
            - github.com/lagquery/lagquery/internal/tracing$
            - github.com/lagquery/lagquery/internal/pasted
            - github.com/lagquery/lagquery/kafkaclient/
            - github.com/lagquery/lagquery/service/lag
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: kafkaclient only fills in the types of lag
        # Go itself keeps these from importing kafkaclient, or a layer above them, as that would be a cycle.
        wire:
          list-mode: lax
          files: ["${base-path}/kafkaclient/internal/wire/**", "!$test"]
          deny:
            - {pkg: github.com/lagquery/lagquery/kafkaclient/recordbatch, desc: wire carries requests and reads no records}
        cluster:
          list-mode: lax
          files: ["${base-path}/kafkaclient/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/lagquery/lagquery/gen, desc: "cluster gives what brokers said, and kafkaclient turns it into answers"}
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          allow:
            - github.com/lagquery/lagquery/gen
            - github.com/lagquery/lagquery/internal/authz
            - github.com/lagquery/lagquery/internal/glob
            - github.com/lagquery/lagquery/internal/merge
            - github.com/lagquery/lagquery/internal/blockchart
            - github.com/lagquery/lagquery/internal/timespan
            - github.com/lagquery/lagquery/internal/tracing$
            - github.com/lagquery/lagquery/server/
          deny:
            - pkg: github.com/lagquery/lagquery
              desc: server knows the API, and nothing of Kafka
        sarama:
          list-mode: lax
          files: ["!${base-path}/kafkaclient/**", "!${base-path}/e2e/**", "!$test"]
          deny:
            - {pkg: github.com/IBM/sarama, desc: only kafkaclient talks to Kafka}
        franz-go:
          list-mode: lax
          files: ["${base-path}/cmd/**", "${base-path}/server/**", "${base-path}/service/**", "${base-path}/internal/authz/**", "${base-path}/internal/settings/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: franz-go is for the demo and the tests}
            - {pkg: github.com/lagquery/lagquery/internal/stage, desc: staging is for the demo and the tests}
            - {pkg: github.com/lagquery/lagquery/internal/testkafka, desc: test clusters are for the tests}
        franz-go-in-kafkaclient:
          list-mode: lax
          files: ["${base-path}/kafkaclient/**", "!$test"]
          allow:
            - github.com/twmb/franz-go/pkg/kbin
            - github.com/twmb/franz-go/pkg/kmsg
          deny:
            - {pkg: github.com/twmb/franz-go, desc: "kafkaclient may decode with kmsg, but its client is sarama"}
        settings:
          list-mode: lax
          files: ["!${base-path}/cmd/**", "!${base-path}/internal/settings/**"]
          deny:
            - {pkg: github.com/spf13, desc: "each package takes a plain Config, which cmd fills"}
            - {pkg: github.com/lagquery/lagquery/internal/settings, desc: "each package takes a plain Config, which cmd fills"}
        commands:
          list-mode: lax
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/spf13/viper, desc: internal/settings reads the variables and the file}
            - {pkg: go.yaml.in/yaml, desc: internal/settings reads the variables and the file}

  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: ^service/(lag|forecast|diagnose|internal)/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/lagquery/lagquery]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
