#!/bin/sh
# Tunes the constants of each hand-written law for its robot: NAME.txt becomes NAME.json.
set -eu
cd "$(dirname "$0")"
for robot in ${*:-furuta quadrotor balancer}; do
    gpcompile import "$robot.txt" --task "../$robot.toml" -o idea.json
    # A policy finds its task file from its own folder, so the run lies as deep as this one.
    gpcompile evolve "../$robot.toml" --from idea.json --keep-structure --minutes 0.5 --out ../run
    cp ../run/policy.json "$robot.json"
    rm -r idea.json ../run
done
