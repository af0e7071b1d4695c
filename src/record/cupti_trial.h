/* Loads a CUPTI library in a process that can afford to crash, before the job does. */
#pragma once

/* The first argument with which gpuwhy runs itself for this. */
#define CUPTI_TRIAL_ARGUMENT "--try-cupti"

/* The trial answers the probe on `connection` by itself. Nobody waits for it. */
void cupti_trial_start(int connection, const char *path);

int cupti_trial_main(const char *path);
