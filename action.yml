name: claude-cassette conform
description: Judge a program that spawns the Claude Code CLI, with a job summary and a JUnit file.

inputs:
  command:
    description: The host, as bash would read it, such as `my-app {prompt}`.
    required: true
  options:
    description: Options of `conform`, as bash would read them, such as `--black-box`.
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
    - name: Download claude-cassette
      id: download
      shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: source "$GITHUB_ACTION_PATH/.github/action/download.sh"
    - name: Restore an earlier build
      id: restore
      if: steps.download.outputs.cache-key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/claude-cassette/bin
        key: ${{ steps.download.outputs.cache-key }}
    - name: Build claude-cassette
      id: build
      if: steps.download.outputs.cache-key != '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      # Elsewhere, the project's rust-toolchain.toml and Cargo settings would apply.
      working-directory: ${{ runner.temp }}
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root claude-cassette
    # `actions/cache` would save only after a job that passes.
    - name: Save the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/claude-cassette/bin
        key: ${{ steps.download.outputs.cache-key }}
    - name: Run the suite
      shell: bash
      env:
        CASSETTE_ACTION_COMMAND: ${{ inputs.command }}
        CASSETTE_ACTION_OPTIONS: ${{ inputs.options }}
        CASSETTE_ACTION_SHARD: ${{ inputs.shard }}
        CASSETTE_ACTION_REPORTS: ${{ inputs.reports }}
      run: source "$GITHUB_ACTION_PATH/.github/action/conform.sh"
