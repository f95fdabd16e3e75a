// What a spec costs, beside its gain. A price is the gain on the goal's metric, as a logarithm, that makes up
// for it.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

double price_of_length(const Spec& spec, const Goal& goal);
double price_of_memory(const Row& row, const Comparison& comparison);
// What its own rounds show, less the price of its memory. Without a verdict, that is its worst case. If it
// needs a rest, it is the lower of its two figures.
double shown_gain(const Row& row, const Comparison& comparison);

// The bytes that are weighed against speed.
double weighed_memory(const Row& row, const Comparison& comparison);
// A few megabytes more count for little, however small the program is.
double growth_of_memory(double bytes, double stocks_bytes);
// As a multiple of stock's, or 1 where memory is not weighed.
double growth_of_memory(const Row& row, const Comparison& comparison);
bool fits_in_memory(const Row& row, const Comparison& comparison);

}  // namespace allocswap
