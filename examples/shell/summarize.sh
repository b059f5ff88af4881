#!/bin/sh
# Prints a summary of its argument, and tries once more if the first try fails.
ask() { printf 'Summarize: %s\n' "$1" | claude -p; }
answer=$(ask "$1") || answer=$(ask "$1") || exit 1
printf '%s\n' "$answer"
