"""A control loop around a vendored controller. It needs only NumPy."""

import balance
import numpy as np


class CartPole:
    """Stands in for the robot. Put your sensor and motor drivers in its place."""

    def __init__(self):
        self.state = dict.fromkeys(balance.OBSERVATIONS, 0.0) | {"hinge_angle": 0.15}

    def sense(self):
        return self.state

    def drive(self, command, seconds):
        cart, pole, arm, inertia, gear, substeps = 10.5, 5.0, 0.3, 0.64, 100.0, 20
        state, step = self.state, seconds / substeps
        for _ in range(substeps):
            angle, spin = state["hinge_angle"], state["hinge_velocity"]
            coupling, lever = pole * arm * np.cos(angle), pole * arm * np.sin(angle)
            masses = [[cart + pole, coupling], [coupling, inertia]]
            accelerations = np.linalg.solve(
                masses, [gear * command + lever * spin**2, 9.81 * lever]
            )
            state["slider_velocity"] += step * accelerations[0]
            state["hinge_velocity"] += step * accelerations[1]
            state["slider_position"] += step * state["slider_velocity"]
            state["hinge_angle"] += step * state["hinge_velocity"]


def main():
    balance.self_test()  # once at start-up, on the machine that will run it
    robot = CartPole()
    for _ in range(round(10 / balance.PERIOD)):
        actions, ok = balance.act_named(**robot.sense())
        if not ok:
            raise SystemExit("A sensor or the controller failed; stopping.")
        robot.drive(3 * actions["slide"], balance.PERIOD)  # the factor is in its docstring
    print(f"After 10 s the pole leans {robot.sense()['hinge_angle']:.4f} rad.")


if __name__ == "__main__":
    main()
