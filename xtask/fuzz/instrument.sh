#!/bin/sh
# Wraps rustc for the workspace's own crates only, so that the dependencies need no second build.
case "$*" in
*build_script_build* | *--print* | *-vV*) exec "$@" ;;
esac
exec "$@" -Copt-level=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
  -Cllvm-args=-sanitizer-coverage-trace-compares
