#!/bin/sh
# A CI step. It fails, with a diff, if a vendored controller was edited or its policy has changed.
set -e
cd "$(dirname "$0")"
gpcompile export policy.json -o python/balance.py --target numpy --check
gpcompile export policy.json -o c/balance.c --check
gpcompile verify policy.json c/balance.c
