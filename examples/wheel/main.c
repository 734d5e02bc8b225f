#include <stdio.h>

#include "wheel.h"

int main(void)
{
    float observation[WHEEL_OBSERVATIONS] = {0.0f};
    float action[WHEEL_ACTIONS];

    observation[WHEEL_OBSERVATION_LEAN] = 0.05f;
    if (!wheel_self_test() || !wheel_act(observation, action)) {
        return 1;
    }
    printf("Leaning 0.05 rad, the command is %.3f\n", (double)action[WHEEL_ACTION_TORQUE]);
    return 0;
}
