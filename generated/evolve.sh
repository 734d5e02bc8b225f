#!/bin/sh
# Makes the gallery, or only the folders that are named. Run it from the repository's root.
set -eu
chosen=" $* "

gallery() {
    case $chosen in "  " | *" $1 "*) ;; *) return ;; esac
    folder=generated/$1
    run=$folder.run # as deep as the folder, since a policy finds its task file from where it lies
    shift
    gpcompile "$@" --out "$run"
    mkdir -p "$folder"
    cp "$run/policy.json" "$run/controller.py" "$folder/"
    case $2 in *.toml | playground:*) gpcompile replay "$folder" -o "$folder/replay.html" ;; esac
    rm -r "$run"
}

gallery furuta evolve examples/robots/furuta.toml --steps 600000000 --max-operations 50
gallery quadrotor evolve examples/robots/quadrotor.toml --steps 400000000 --max-operations 120
gallery balancer evolve examples/robots/balancer.toml --steps 120000000 --max-operations 50
gallery pendulum_swingup evolve playground:PendulumSwingup --steps 1500000000 --max-operations 20
gallery cartpole_swingup evolve playground:CartpoleSwingup --steps 600000000 --max-operations 30
gallery acrobot_swingup evolve playground:AcrobotSwingup --steps 6000000000 --max-operations 50
gallery ball_in_cup evolve playground:BallInCup --steps 100000000 --max-operations 20
gallery reacher_hard evolve playground:ReacherHard --steps 2000000000 --max-operations 40
gallery finger_spin evolve playground:FingerSpin --steps 1000000000 --max-operations 30
gallery cheetah_run evolve playground:CheetahRun --steps 300000000 --max-operations 100
gallery walker_walk evolve playground:WalkerWalk --steps 200000000 --max-operations 120
gallery hopper_hop evolve playground:HopperHop --steps 600000000 --max-operations 80
gallery go1 evolve playground:Go1JoystickFlatTerrain --steps 120000000 --max-operations 300 --sketch generated/sketches/trot.txt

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
gallery ant_robust evolve ant --steps 300000000 --max-operations 100 --conditions generated/conditions/50ms.toml
