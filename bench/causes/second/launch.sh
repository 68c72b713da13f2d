#!/bin/bash
# Run a program with a scratch folder, say how it ended, and pass on its exit code.
scratch=$(mktemp -d)
echo "starting $1"
SCRATCH=$scratch python "$@"
status=$?
echo "training ended with status $status, removing the scratch folder"
rm -rf "$scratch"
exit $status
