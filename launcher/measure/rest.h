// Rounds that follow a rest. A run that follows another reuses its huge pages, where a job that starts on an
// idle machine may have to wait for each. So a row that brings huge pages goes by the lower of its two
// figures.
#pragma once

#include "launcher/measure/workload.h"

namespace allocswap {

// False where the kernel gives them to all, since stock then meets the same cost.
bool brings_huge_pages(const Spec& spec, const Comparison& comparison);
// 0 if there are to be no rests.
double length_of_rest(const Comparison& comparison);
bool needs_rest(const Row& row, const Comparison& comparison);

// Gains in speed over stock, as logarithms. The first is NaN for a row with no rested round.
double rested_gain(const Row& row, const Comparison& comparison);
double gain_back_to_back(const Spec& spec, const Comparison& comparison);
std::optional<Ratio> rested_speedup(const Row& row, const Comparison& comparison);
// What it loses by a rest. A spec that has had none is taken to lose as the others did.
double price_of_rest(const Spec& spec, const Comparison& comparison);
// What the row must gain after a rest: as much as stock, and as its own allocator without huge pages.
double bar_after_rest(const Row& row, const Comparison& comparison);

// The rounds that it must yet play before it can be recommended.
size_t rests_owed(const Row& row, const Comparison& comparison);
double resting_in_a_round(const Comparison& comparison);
double cost_of_rested_round(const Row& row, const Comparison& comparison, const Costs& costs);
double cost_of_rests_owed(const Row& row, const Comparison& comparison, const Costs& costs);

}  // namespace allocswap
