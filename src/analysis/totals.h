/* Adds up energy without ever adding a part to a whole that contains it. */
#pragma once

#include "analysis/summary.h"

/* Sets summary->energy, and adds a note for each figure that needs one. */
void totals_add_up(struct summary *summary);

/* What energy costs. NaN where the user gave no rate: there are no built-in guesses. */
struct tariff {
    double price;  /* per kWh */
    double carbon; /* grams of CO2 per kWh */
};

double totals_at_rate(double joules, double per_kilowatt_hour);
