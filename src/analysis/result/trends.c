#include "analysis/result/trends.h"

void trends_free(struct trends *trends)
{
    (void)trends;
}
