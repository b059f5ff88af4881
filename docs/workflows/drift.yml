# Each day, measures the newest release and plays your cassettes to it. It needs no secret and costs no tokens.
name: Drift
on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git https://github.com/OWNER/claude-cassette
      - name: Fetch the newest release
        run: |
          release=$(npm view @anthropic-ai/claude-code version)
          claude-cassette fetch "$release"
          # A failure that changes is tried on the release that recorded it too.
          jq -r '.cli // empty' tests/cassettes/*.jsonl | sort -u | xargs -rn1 claude-cassette fetch
          echo "RELEASE=$release" >> "$GITHUB_ENV"
      - name: Probe it and look for drift, with no network but loopback
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          offline() {
            unshare --map-root-user --net sh -c 'ip link set lo up && exec unshare --map-user=1000 "$@"' sh "$@"
          }
          offline claude-cassette probe --release "$RELEASE"
          offline claude-cassette drift tests/cassettes/*.jsonl --release "$RELEASE"
