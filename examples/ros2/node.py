"""A ROS 2 node for the gallery's rotary pendulum. furuta.py beside it comes from:

gpcompile export generated/furuta -o examples/ros2/furuta.py --target numpy \\
    --mapping examples/ros2/mapping.toml

It starts disabled. After any fault it sends no torque until it is enabled again, and it sends
no torque as it exits.

With `--ros-args -p log:=run.csv` it writes each call to that new file, for:

gpcompile check generated/furuta --log run.csv --mapping examples/ros2/mapping.toml
"""

import signal
import time

import furuta
import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray

JOINTS = ("arm_joint", "pole_joint")
# The policy was trained with up to one period of delay. The sensor's clock is not this node's, so
# now and then a reading is older than that, but none may be twice as old.
OLDEST = 2 * furuta.PERIOD
MOST_LATE = 3  # calls in a row
JITTER = 0.25 * furuta.PERIOD  # a rate is a change over the period, so a late call skews it


class Controller(Node):
    def __init__(self):
        super().__init__("furuta_controller")
        furuta.self_test()
        self.get_logger().info(f"policy {furuta.POLICY_HASH}")
        self.enabled, self.state, self.last_call, self.reading = False, None, None, None
        self.late_calls = 0
        self.efforts = self.create_publisher(Float64MultiArray, "effort_controller/commands", 1)
        self.create_subscription(JointState, "joint_states", self.sense, qos_profile_sensor_data)
        self.create_subscription(Bool, "~/enable", self.enable, 1)
        self.create_timer(furuta.PERIOD, self.control)
        self.log = None
        if path := self.declare_parameter("log", "").value:
            self.log = open(path, "x", buffering=1)  # noqa: SIM115, since it stays open to the end
            # The mapping has arm_joint as a reading too, so its command has this ending.
            print("time_s", *JOINTS, "arm_joint_command", sep=",", file=self.log)

    def sense(self, message):
        """Other drivers may publish other joints on the same topic."""
        positions = dict(zip(message.name, message.position, strict=False))
        if all(name in positions for name in JOINTS):
            stamp = Time.from_msg(message.header.stamp).nanoseconds / 1e9
            self.reading = stamp, {name: positions[name] for name in JOINTS}

    def enable(self, message):
        if message.data and not self.enabled:
            self.state, self.last_call = furuta.initial_state(), None
            self.late_calls = 0
        self.enabled = message.data

    def control(self):
        now, torque = self.get_clock().now().nanoseconds / 1e9, 0.0
        if self.enabled and not (fault := self.fault(now)):
            actions, self.state, ok = furuta.step_named(self.state, **self.reading[1])
            torque, fault = float(actions["arm_joint"]), not ok and "the equations failed"
        if self.enabled and fault:
            self.enabled = False
            self.get_logger().error(f"disabled: {fault}")
        self.last_call = now
        self.send(torque)
        if self.log and self.enabled:
            readings = self.reading[1].values()
            print(f"{now:.6f}", *readings, torque, sep=",", file=self.log)

    def send(self, torque):
        self.efforts.publish(Float64MultiArray(data=[torque]))

    def fault(self, now):
        age = abs(now - self.reading[0]) if self.reading else float("inf")
        self.late_calls = self.late_calls + 1 if age > furuta.PERIOD + JITTER else 0
        if age > OLDEST or self.late_calls > MOST_LATE:
            return "the reading is stale"
        if self.last_call is not None and abs(now - self.last_call - furuta.PERIOD) > JITTER:
            return f"the period was {now - self.last_call:.4f} s"
        if not furuta.in_envelope_named(**self.reading[1]):
            return f"{self.reading[1]} is far from all that the policy was tested on"
        return None


def main():
    rclpy.init()
    # rclpy's own handlers would shut the node down before it could send anything.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    node = Controller()
    try:
        rclpy.spin(node)
    except KeyboardInterrupt:
        pass
    finally:
        node.send(0.0)  # the effort controller holds its last command
        time.sleep(0.1)  # for the message to leave
        rclpy.shutdown()


if __name__ == "__main__":
    main()
