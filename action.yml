name: claude-cassette conform
description: Judge a program that spawns the Claude Code CLI, with a job summary and a JUnit file.

inputs:
  command:
    description: The host, as a shell would read it, such as `my-app {prompt}`.
    required: true
  options:
    description: Options of `conform`, as a shell would read them, such as `--black-box`.
    default: ""
  shard:
    description: One part of the cases, as I/N.
    default: 1/1
  reports:
    description: The folder for junit.xml, report.json and report.html.
    default: claude-cassette-reports

runs:
  using: composite
  steps:
    - name: Install claude-cassette
      shell: bash
      run: |
        if ! command -v claude-cassette; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/claude-cassette"
          echo "$RUNNER_TEMP/claude-cassette/bin" >> "$GITHUB_PATH"
        fi
    - name: Run the suite
      shell: bash
      env:
        HOST: ${{ inputs.command }}
        OPTIONS: ${{ inputs.options }}
        SHARD: ${{ inputs.shard }}
        REPORTS: ${{ inputs.reports }}
      run: |
        eval "options=($OPTIONS) host=($HOST)"
        status=0
        claude-cassette conform --shard "$SHARD" "${options[@]}" \
          --report "$REPORTS/junit.xml" --report "$REPORTS/report.json" \
          --report "$REPORTS/report.html" --report "$REPORTS/summary.md" -- "${host[@]}" || status=$?
        if [ -f "$REPORTS/summary.md" ]; then cat "$REPORTS/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
