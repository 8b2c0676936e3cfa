name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The script runs the demo, the tests and every other check.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20.19'
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu keeps bubblewrap from making user namespaces.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20.19'
          cache: npm
      - run: brew install tmux lynx git-lfs gitea actionlint
      # The browser tests look for `chromium`, and the runner has Chrome.
      - name: Offer Chrome as chromium
        run: |
          mkdir "$RUNNER_TEMP/bin"
          printf '#!/bin/sh\nexec "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" "$@"\n' >"$RUNNER_TEMP/bin/chromium"
          chmod +x "$RUNNER_TEMP/bin/chromium"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: npm ci
      - run: npm run build
      - run: node dist/myco.js demo
      - run: npm run fetch-model
      # One test fails unless Seatbelt passes the probe, so the others cannot pass merely by running unconfined.
      # The fleet's tests are left to Linux, which installs Temporal.
      - run: SUITE=-fleet npm test
