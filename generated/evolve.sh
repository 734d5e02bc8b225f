#!/bin/sh
# Makes the gallery, or only the folders that are named. Run it from the repository's root.
# With --from-policies it skips the searches. With --evidence it only measures each policy again, and
# with --files it only writes the controllers and the replays.
set -eu
mode=
case ${1:-} in --*) mode=$1 && shift ;; esac
chosen=" $* "
build=$(git log -1 --format=%h -- analysis compiler runtime search src templates)

# Its name, the steps of each further pass of tidying, and its search.
gallery() {
    case $chosen in "  " | *" $1 "*) ;; *) return ;; esac
    folder=generated/$1 steps=$2
    run=$folder.run # as deep as the folder, since a policy finds its task file from where it lies
    shift 2
    if [ -z "$mode" ]; then
        began=$(date +%s)
        gpcompile "$@" --out "$run"
        mkdir -p "$folder"
        printf 'build = "%s"\ncores = %s\nseconds = %s\n' "$build" "$(nproc)" $(($(date +%s) - began)) >"$folder/run.toml"
        cp "$run/policy.json" "$folder/"
        rm -r "$run"
    fi
    case $mode$1 in
        --files*) ;;
        --evidence* | *learn) gpcompile explain "$folder" --save ;;
        *evolve)
            for pass in $(echo "$steps" | tr , ' '); do
                [ "$pass" = 0 ] || gpcompile tidy "$folder" -o "$folder/policy.json" --steps "$pass"
            done ;;
    esac
    gpcompile export "$folder" -o "$folder/controller.py"
    case $2 in *.toml | playground:*) gpcompile replay "$folder" -o "$folder/replay.html" ;; esac
}

gallery furuta 0 evolve examples/robots/furuta.toml --steps 400000000
gallery quadrotor 0 evolve examples/robots/quadrotor.toml --steps 200000000
gallery balancer 0 evolve examples/robots/balancer.toml --steps 60000000
gallery beam 0 evolve examples/robots/beam.toml --steps 100000000
gallery arm 0 evolve examples/robots/arm.toml --steps 80000000
gallery quadruped 0 evolve examples/robots/quadruped.toml --steps 20000000
gallery acrobot 0 evolve examples/robots/acrobot.toml --steps 800000000
gallery pendubot 0 evolve examples/robots/pendubot.toml --steps 1500000000
gallery pendulum_swingup 300000000 evolve playground:PendulumSwingup --steps 1500000000 --max-operations 20
gallery cartpole_swingup 100000000 evolve playground:CartpoleSwingup --steps 600000000 --max-operations 30
gallery acrobot_swingup 600000000 evolve playground:AcrobotSwingup --steps 6000000000 --max-operations 50
gallery ball_in_cup 30000000,5000000 evolve playground:BallInCup --steps 100000000 --max-operations 20
gallery reacher_hard 0 evolve playground:ReacherHard --steps 120000000
gallery finger_spin 60000000 evolve playground:FingerSpin --steps 1000000000 --max-operations 30
gallery cheetah_run 0 evolve playground:CheetahRun --steps 400000000 --max-operations 250
gallery walker_walk 25000000 evolve playground:WalkerWalk --steps 200000000 --max-operations 120
gallery hopper_hop 50000000 evolve playground:HopperHop --steps 600000000 --max-operations 80
gallery go1 0 evolve playground:Go1JoystickFlatTerrain --steps 70000000

gallery inverted_pendulum 10000000 evolve inverted_pendulum --minutes 0.25 --max-operations 5
gallery inverted_double_pendulum 10000000 evolve inverted_double_pendulum --minutes 0.25 --max-operations 12
gallery reacher 100000000 evolve reacher --minutes 1 --max-operations 30 --seed 1
gallery swimmer 10000000 evolve swimmer --minutes 0.5 --max-operations 10
gallery hopper 10000000 evolve hopper --minutes 1 --max-operations 30
gallery walker2d 6000000 evolve walker2d --minutes 2.5 --max-operations 60
gallery halfcheetah 8000000 evolve halfcheetah --minutes 5 --max-operations 60
gallery ant 20000000 evolve ant --minutes 2 --max-operations 100
gallery bipedal_walker 0 learn gymnasium:BipedalWalker-v3 --prototypes 10 --steps 2990000 --seed 1
gallery hopper_robust 20000000 evolve hopper --minutes 2 --max-operations 30 --conditions generated/conditions/8ms.toml
gallery walker2d_robust 6000000 evolve walker2d --minutes 4 --max-operations 60 --conditions generated/conditions/8ms.toml
gallery ant_robust 15000000 evolve ant --steps 300000000 --max-operations 100 --conditions generated/conditions/50ms.toml
