#include <stdio.h>

#include "wheel.h"

int main(void)
{
    const wheel_observation reading = {.lean = 0.05f, .lean_rate = 0.0f, .wheel_speed = 0.0f};
    wheel_action command;

    if (!wheel_self_test() || !wheel_in_envelope_named(&reading) || !wheel_act_named(&reading, &command)) {
        return 1;
    }
    printf("Leaning 0.05 rad, the command is %.3f\n", (double)command.torque);
    return 0;
}
