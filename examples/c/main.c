/*
 * Reads one observation a line and prints the motor command, until a sensor fails.
 * In firmware, the body of the loop runs from a timer, every BALANCE_PERIOD seconds.
 */

#include <stdio.h>

#include "balance.h"

static bool sense(float observation[])
{
    return scanf("%f %f %f %f",
                 &observation[BALANCE_OBSERVATION_SLIDER_POSITION],
                 &observation[BALANCE_OBSERVATION_HINGE_ANGLE],
                 &observation[BALANCE_OBSERVATION_SLIDER_VELOCITY],
                 &observation[BALANCE_OBSERVATION_HINGE_VELOCITY]) == BALANCE_OBSERVATIONS;
}

int main(void)
{
    float observation[BALANCE_OBSERVATIONS], action[BALANCE_ACTIONS];
    if (!balance_self_test()) {
        puts("This build disagrees with the recorded vectors.");
        return 1;
    }
    while (sense(observation)) {
        if (!balance_act(observation, action)) {
            puts("A sensor or the controller failed; stopping.");
            return 1;
        }
        /* The factor is in the comment at the top of balance.c. */
        printf("%.4f\n", (double)(3.0f * action[BALANCE_ACTION_SLIDE]));
    }
    return 0;
}
