# shellcheck shell=bash
# Runs `conform`. The host gets the job's environment as it is: the inputs are taken out of it, and
# every variable here has a prefix, since assigning to one that the job has set would change it.

export -n CASSETTE_ACTION_COMMAND CASSETTE_ACTION_OPTIONS CASSETTE_ACTION_SHARD CASSETTE_ACTION_REPORTS

# The line breaks end a comment in an input.
eval "CASSETTE_ACTION_ARGS=(
$CASSETTE_ACTION_OPTIONS
--
$CASSETTE_ACTION_COMMAND
)"

CASSETTE_ACTION_STATUS=0
claude-cassette conform --shard "$CASSETTE_ACTION_SHARD" \
  --report "$CASSETTE_ACTION_REPORTS/junit.xml" \
  --report "$CASSETTE_ACTION_REPORTS/report.json" \
  --report "$CASSETTE_ACTION_REPORTS/report.html" \
  --report "$CASSETTE_ACTION_REPORTS/summary.md" \
  "${CASSETTE_ACTION_ARGS[@]}" || CASSETTE_ACTION_STATUS=$?
if [ -f "$CASSETTE_ACTION_REPORTS/summary.md" ]; then
  cat "$CASSETTE_ACTION_REPORTS/summary.md" >>"$GITHUB_STEP_SUMMARY"
fi
exit "$CASSETTE_ACTION_STATUS"
