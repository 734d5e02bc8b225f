#!/bin/sh
# Makes the gallery, or only the folders that are named. Run it from the repository's root.
# With --files it skips the searches, and only writes the controllers and the replays again.
set -eu
searches=true
[ "${1:-}" != --files ] || { searches=false && shift; }
chosen=" $* "

search() {
    build=$(PYTHONPATH=benchmarks python -c 'import measure; print(measure.find_build())')
    run=$folder.run # as deep as the folder, since a policy finds its task file from where it lies
    began=$(date +%s)
    gpcompile "$@" --out "$run"
    seconds=$(($(date +%s) - began))
    mkdir -p "$folder"
    printf 'build = "%s"\ncores = %s\nseconds = %s\n' "$build" "$(nproc)" $seconds >"$folder/run.toml"
    cp "$run/policy.json" "$folder/"
    rm -r "$run"
    [ "$1" != learn ] || gpcompile explain "$folder" --save
}

# Takes the entry's name, and then the arguments of its search.
gallery() {
    case $chosen in "  " | *" $1 "*) ;; *) return ;; esac
    folder=generated/$1
    shift
    if $searches; then search "$@"; fi
    gpcompile export "$folder" -o "$folder/controller.py"
    case $2 in *.toml | playground:*) gpcompile replay "$folder" -o "$folder/replay.html" ;; esac
}

gallery furuta evolve examples/robots/furuta.toml --steps 400000000
gallery quadrotor evolve examples/robots/quadrotor.toml --steps 200000000
gallery balancer evolve examples/robots/balancer.toml --steps 60000000
gallery beam evolve examples/robots/beam.toml --steps 100000000
gallery arm evolve examples/robots/arm.toml --steps 80000000
gallery quadruped evolve examples/robots/quadruped.toml --steps 40000000
gallery acrobot evolve examples/robots/acrobot.toml --steps 800000000
gallery pendubot evolve examples/robots/pendubot.toml --steps 500000000

gallery pendulum_swingup evolve playground:PendulumSwingup --steps 300000000
gallery cartpole_swingup evolve playground:CartpoleSwingup --steps 400000000
gallery acrobot_swingup evolve playground:AcrobotSwingup --steps 1000000000
gallery ball_in_cup evolve playground:BallInCup --steps 100000000
gallery reacher_hard evolve playground:ReacherHard --steps 120000000
gallery finger_spin evolve playground:FingerSpin --steps 400000000 --max-operations 60
gallery cheetah_run evolve playground:CheetahRun --steps 400000000 --max-operations 250
gallery walker_walk evolve playground:WalkerWalk --steps 300000000 --max-operations 150
gallery hopper_hop evolve playground:HopperHop --steps 600000000 --max-operations 150
gallery go1 evolve playground:Go1JoystickFlatTerrain --steps 100000000
gallery humanoid evolve playground:BerkeleyHumanoidJoystickFlatTerrain --steps 100000000

gallery inverted_pendulum evolve inverted_pendulum --steps 20000000
gallery inverted_double_pendulum evolve inverted_double_pendulum --steps 40000000
gallery reacher evolve reacher --steps 300000000
gallery swimmer evolve swimmer --steps 30000000
gallery hopper evolve hopper --steps 500000000
gallery walker2d evolve walker2d --steps 30000000
gallery halfcheetah evolve halfcheetah --steps 40000000
gallery ant evolve ant --steps 300000000
gallery bipedal_walker learn gymnasium:BipedalWalker-v3 --prototypes 10 --steps 2990000 --seed 1
gallery hopper_robust evolve hopper --steps 100000000 --conditions generated/conditions/8ms.toml
gallery walker2d_robust evolve walker2d --steps 20000000 --conditions generated/conditions/8ms.toml
gallery ant_robust evolve ant --steps 60000000 --conditions generated/conditions/50ms.toml
