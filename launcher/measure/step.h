// What the policy may ask for next.
#pragma once

#include "launcher/measure/standings.h"
#include "launcher/measure/workload.h"

namespace allocswap {

struct Play {
  Round::Purpose purpose;
  const Row* reference;
  Rows rows;
  size_t rounds = 1;  // Those after the first are played only if there is time.
};

struct Enter {
  std::vector<Spec> specs;
};

using Step = std::variant<Play, Enter, ScreenEnded, DuelEntered, Retired>;

// The specs on offer.
struct Candidates {
  std::vector<Spec> openings;  // The likeliest first.
  // Only a search has these: further specs to try, and rows worth showing beside the leader.
  std::function<std::vector<Spec>(const Comparison&, const Standings&)> neighbours = {};
  std::function<Rows(const Comparison&, const Standings&)> alternatives = {};
};

}  // namespace allocswap
