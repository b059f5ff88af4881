# Runs the suite in four shards. Put the repository that you get claude-cassette from in `uses`.
name: Conformance
on: [pull_request]
permissions:
  contents: read
jobs:
  conform:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/claude-cassette@main
        with:
          command: ./my-app {prompt}
          options: --black-box --known-failing known-failing.txt
          shard: ${{ matrix.shard }}/4
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: conformance-${{ matrix.shard }}
          path: claude-cassette-reports
