# Each night, runs your scripted tests on the newest release of the real CLI. It needs no secret and costs no tokens.
name: Real CLI
on:
  schedule:
    - cron: "43 4 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  real-cli:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install . pytest git+https://github.com/OWNER/claude-cassette
      - name: Fetch the newest release, so that no test waits for it
        run: |
          release=$(npm view @anthropic-ai/claude-code version)
          claude-cassette fetch "$release"
          echo "CLAUDE_CASSETTE_REAL=$release" >> "$GITHUB_ENV"
      - name: Run the tests, with no network but loopback
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          offline() {
            unshare --map-root-user --net sh -c 'ip link set lo up && exec unshare --map-user=1000 "$@"' sh "$@"
          }
          offline pytest    # or: npm test, cargo test --offline
