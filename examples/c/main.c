/*
 * Reads one observation a line and prints the motor command, until a sensor fails.
 * In firmware, the body of the loop runs from a timer, every BALANCE_PERIOD seconds.
 */

#include <stdio.h>

#include "balance.h"

static bool sense(balance_observation *reading)
{
    return scanf("%f %f %f %f", &reading->slider_position, &reading->hinge_angle,
                 &reading->slider_velocity, &reading->hinge_velocity) == 4;
}

int main(void)
{
    balance_observation reading;
    balance_action command;
    if (!balance_self_test()) {
        puts("This build disagrees with the recorded vectors.");
        return 1;
    }
    while (sense(&reading)) {
        if (!balance_act_named(&reading, &command)) {
            puts("A sensor or the controller failed; stopping.");
            return 1;
        }
        /* The factor is in the comment at the top of balance.c. */
        printf("%.4f\n", (double)(3.0f * command.slide));
    }
    return 0;
}
