/* Tries a CUPTI library in a throwaway process before the job loads it, in case loading it crashes.
 */
#pragma once

/* The first argument with which gpuwhy runs itself for this. */
#define CUPTI_TRIAL_ARGUMENT "--try-cupti"

/* Starts the trial process, and returns at once. That process writes the library's version, or 0,
 * to the probe on `connection`. */
void cupti_trial_start(int connection, const char *path);

int cupti_trial_main(const char *path);
