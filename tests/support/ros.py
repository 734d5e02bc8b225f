"""A stand-in for as much of rclpy and its messages as the example uses, with a clock to set."""

import sys
from types import SimpleNamespace as Bag


class Node:
    parameters = {}  # noqa: RUF012, as if from the command line

    def __init__(self, name):
        self.seconds, self.listeners, self.sent, self.errors = 0.0, {}, [], []

    def declare_parameter(self, name, default):
        return Bag(value=self.parameters.get(name, default))

    def get_logger(self):
        return Bag(info=len, error=self.errors.append)

    def get_clock(self):
        return Bag(now=lambda: Bag(nanoseconds=round(1e9 * self.seconds)))

    def create_publisher(self, kind, topic, qos):
        return Bag(publish=self.sent.append)

    def create_subscription(self, kind, topic, callback, qos):
        self.listeners[topic] = callback

    def create_timer(self, period, callback):
        self.period, self.tick = period, callback


def joint_state(seconds, **positions):
    header = Bag(stamp=Bag(sec=int(seconds), nanosec=round(1e9 * (seconds % 1))))
    return Bag(header=header, name=list(positions), position=list(positions.values()))


def install(monkeypatch):
    time = Bag(from_msg=lambda stamp: Bag(nanoseconds=stamp.sec * 10**9 + stamp.nanosec))
    modules = {
        "rclpy": Bag(),
        "rclpy.node": Bag(Node=Node),
        "rclpy.qos": Bag(qos_profile_sensor_data=None),
        "rclpy.time": Bag(Time=time),
        "sensor_msgs.msg": Bag(JointState=Bag),
        "std_msgs.msg": Bag(Bool=Bag, Float64MultiArray=Bag),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
