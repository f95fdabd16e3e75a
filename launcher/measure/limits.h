// What a row must keep to, whatever it gains.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// What its rounds so far have shown against it. Such a row is not worth a duel.
std::optional<Objection> shown_objection(const Row& row, const Comparison& comparison);
// Also what is only likely, or has not been ruled out. Such a row is not recommended.
std::optional<Objection> final_objection(const Row& row, const Comparison& comparison);

// Of a row's whole loads.
struct Tail {
  double loads = 0;
  double growth = 1;  // As a multiple of stock's.
  bool seems_over_limit = false, is_over_limit = false;
};
Tail tail_of(const Row& row, const Comparison& comparison);
// True if more whole loads could change the answer.
bool latency_is_in_doubt(const Row& row, const Comparison& comparison);

}  // namespace allocswap
