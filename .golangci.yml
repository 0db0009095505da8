version: "2"
linters:
  default: standard
  enable:
    [bodyclose, copyloopvar, depguard, errname, errorlint, funlen, gocritic, lll, misspell, nilerr, noctx, nolintlint, revive,
     rowserrcheck, sqlclosecheck, unconvert, unparam, usestdlibvars]
  settings:
    lll: {line-length: 140, tab-width: 4}
    # One screen, comments included.
    funlen: {lines: 50, statements: -1, ignore-comments: false}
    # The directions of imports. A name covers the packages below it, unless it ends in $.
    depguard:
      rules:
        leaves-import-nothing-of-ours:
          files: ["**/events/*.go", "**/internal/lance/*.go", "**/internal/parse/*.go", "**/internal/words/*.go", "!$test"]
          deny: [{pkg: lancekeeper}]
        deciding-is-pure:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: strict
          allow:
            [cmp$, errors$, fmt$, hash, iter$, maps$, math$, math/bits$, slices$, sort$, strconv$, strings$, time$,
             github.com/RoaringBitmap/roaring, github.com/google/uuid,
             lancekeeper/internal/lance$, lancekeeper/internal/plan, lancekeeper/internal/table$, lancekeeper/internal/words$,
             lancekeeper/policy$]
        pickers-know-only-sizes:
          files: ["**/internal/plan/pick/*.go", "**/internal/plan/tuning/*.go", "!$test"]
          deny: [{pkg: lancekeeper/policy}, {pkg: lancekeeper/internal/lance}]
        stores-know-no-tables:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow: [lancekeeper/internal/parse$, lancekeeper/internal/store, lancekeeper/internal/words$]
        reading-and-rewriting-hold-no-policy:
          files: ["**/internal/table/*.go", "**/internal/engine/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow:
            - lancekeeper/internal/lance$
            - lancekeeper/internal/parse$
            - lancekeeper/internal/store
            - lancekeeper/internal/words$
        policy-decides-nothing:
          files: ["**/policy/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow:
            - lancekeeper/internal/lance$
            - lancekeeper/internal/parse$
            - lancekeeper/internal/store
            - lancekeeper/internal/table$
            - lancekeeper/internal/words$
        triggers-only-signal:
          files: ["**/triggers/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow:
            - lancekeeper/events$
            - lancekeeper/internal/parse$
            - lancekeeper/internal/store
            - lancekeeper/internal/table$
            - lancekeeper/internal/words$
        state-only-remembers:
          files: ["**/internal/state/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow:
            - lancekeeper/internal/plan$
            - lancekeeper/internal/table$
            - lancekeeper/internal/words$
            - lancekeeper/policy$
        the-cluster-knows-no-tables:
          files: ["**/internal/cluster/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow: [lancekeeper/internal/state$, lancekeeper/internal/store$]
        actions-choose-nothing:
          files: ["**/actions/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: lancekeeper}]
          allow:
            - lancekeeper/internal/engine$
            - lancekeeper/internal/lance$
            - lancekeeper/internal/plan$
            - lancekeeper/internal/store
            - lancekeeper/internal/table$
            - lancekeeper/internal/words$
        advice-reads-nothing:
          files: ["**/internal/advise/*.go", "!$test"]
          deny: [{pkg: os}, {pkg: lancekeeper/internal/engine}, {pkg: lancekeeper/internal/state}, {pkg: lancekeeper/internal/store}]
        passes-know-no-daemon:
          files: ["**/internal/pass/*.go", "!$test"]
          deny: [{pkg: lancekeeper/daemon}, {pkg: lancekeeper/triggers}, {pkg: lancekeeper/internal/plan/pick}]
        the-daemon-works-through-passes:
          files: ["**/daemon/**", "!$test"]
          deny: [{pkg: lancekeeper/actions}, {pkg: lancekeeper/internal/plan/pick}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [funlen, noctx, unparam]
      - path-except: ^internal/plan/
        linters: [funlen]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
run:
  allow-parallel-runners: true
  build-tags: [disable_grpc_modules]
