/* CUPTI serves one tool at a time, and the job's own profiler comes first. The calls with which a
 * profiler takes CUPTI are redirected, so that the probe's session ends just before they run. */
#pragma once

void cupti_yield_to_the_job(void);
