/* What a 32-bit program of the job's preloads in place of the wrappers, so that its loader has
 * nothing to complain of. */
typedef int nothing;
