#!/bin/sh
# Finds a Python in the image, and replaces this shell with the supervisor.
#
#     start.sh --FLAG=VALUE... -- COMMAND...
#
# The image may have no other program, so this uses only what is built into a POSIX shell.

# Process 1 ignores a signal that it has no handler for.
trap 'exit 143' TERM

muster_folder=${0%/*}
muster_log=
muster_own_python=
muster_in_command=
for muster_word in "$@"; do
    if [ -n "$muster_in_command" ]; then
        case ${muster_word##*/} in
            python | python3 | python3.[0-9] | python3.[0-9][0-9]) muster_own_python=$muster_word ;;
        esac
        break
    fi
    case $muster_word in
        --termination-log=*) muster_log=${muster_word#*=} ;;
        --) muster_in_command=yes ;;
    esac
done

# Fails unless $1 is Python 3.8 or later. Otherwise it records what this shell was started with.
muster_try() {
    MUSTER_INHERITANCE=$("$1" -I -S -B "$muster_folder/inheritance.py" 2>/dev/null </dev/null)
}

for muster_python in python3 python "$muster_own_python" /usr/local/bin/python3 /usr/bin/python3 \
    /opt/conda/bin/python3 /usr/libexec/platform-python; do
    command -v "$muster_python" >/dev/null 2>&1 || continue
    if [ -r /proc/self/environ ] && [ -r /proc/self/status ]; then
        muster_try "$muster_python" 8</proc/self/environ 9</proc/self/status || continue
    else
        muster_try "$muster_python" 8</dev/null 9</dev/null || continue
    fi
    export MUSTER_INHERITANCE
    exec "$muster_python" -I -S -B "$muster_folder/boot.py" "$@"
done

muster_why="its image has no Python 3.8 or later"
echo "muster: the supervisor cannot start, because $muster_why" >&2
if [ -f "$muster_log" ]; then
    echo "muster-supervisor: {\"unsupported\": \"$muster_why\"}" >"$muster_log"
fi
exit 126
