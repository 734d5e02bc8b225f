#!/bin/sh
# Makes the gallery, or only the folders that are named. Run it from the repository's root.
set -eu
chosen=" $* "

gallery() {
    case $chosen in "  " | *" $1 "*) ;; *) return ;; esac
    run=$(mktemp -d)
    folder=generated/$1
    shift
    gpcompile "$@" --out "$run"
    mkdir -p "$folder"
    cp "$run/policy.json" "$run/controller.py" "$folder/"
    rm -r "$run"
}

gallery inverted_pendulum evolve inverted_pendulum --minutes 0.25 --max-operations 5
gallery inverted_double_pendulum evolve inverted_double_pendulum --minutes 0.25 --max-operations 12
gallery reacher evolve reacher --minutes 1 --max-operations 30 --seed 1
gallery swimmer evolve swimmer --minutes 0.5 --max-operations 10
gallery hopper evolve hopper --minutes 1 --max-operations 30
gallery walker2d evolve walker2d --minutes 2.5 --max-operations 60
gallery halfcheetah evolve halfcheetah --minutes 5 --max-operations 60
gallery ant evolve ant --minutes 2 --max-operations 100
gallery bipedal_walker learn gymnasium:BipedalWalker-v3 --prototypes 10 --steps 2990000 --seed 1
gallery hopper_robust evolve hopper --minutes 2 --max-operations 30 --conditions generated/conditions/8ms.toml
gallery walker2d_robust evolve walker2d --minutes 4 --max-operations 60 --conditions generated/conditions/8ms.toml
gallery ant_robust evolve ant --minutes 2.5 --max-operations 100 --conditions generated/conditions/50ms.toml
