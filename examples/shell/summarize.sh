#!/bin/sh
# Prints a summary of its argument, and tries once more if the first try fails.
ask() { echo "Summarize: $1" | claude -p; }
answer=$(ask "$1") || answer=$(ask "$1") || exit 1
echo "$answer"
