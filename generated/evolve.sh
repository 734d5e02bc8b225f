#!/bin/sh
# Evolves the gallery, or only the tasks that are named. Run it from the repository's root.
set -eu
chosen=" $* "

gallery() {
    case $chosen in "  " | *" $1 "*) ;; *) return ;; esac
    run=$(mktemp -d)
    gpcompile evolve "$@" --out "$run"
    mkdir -p "generated/$1"
    cp "$run/policy.json" "$run/controller.py" "generated/$1/"
    rm -r "$run"
}

gallery inverted_pendulum --minutes 0.25 --max-operations 5
gallery inverted_double_pendulum --minutes 0.25 --max-operations 12
gallery reacher --minutes 1 --max-operations 30
gallery swimmer --minutes 0.5 --max-operations 10
gallery hopper --minutes 1 --max-operations 30
gallery walker2d --minutes 2.5 --max-operations 60
gallery halfcheetah --minutes 5 --max-operations 60
gallery ant --minutes 2 --max-operations 100
