// What is settled before a comparison's first run: what the user asked for, and on what machine.
#pragma once

#include <cmath>

#include "launcher/backend/description.h"
#include "launcher/backend/notice.h"
#include "launcher/measure/parameters.h"

namespace allocswap {

enum class Schedule { kAuto, kLockstep, kSequential };

struct Goal {
  Knob::Aim aim = Knob::kSpeed;
  bool weighs_memory = true;  // Against speed. `tune` takes limits instead.
  double max_memory_bytes = INFINITY;
  double max_memory_growth = INFINITY;  // As a share of stock's peak.
  double max_slowdown = INFINITY;
  double max_latency_seconds = INFINITY;
  double max_latency_growth = parameters::kMostLatencyGrowth;  // As a share of stock's.
  double precision = 0.01;

  // The gain that a modifier must bring, to be worth its place in a spec.
  [[nodiscard]] double tolerance() const {
    return aim == Knob::kSpeed ? precision / 2 : parameters::kToleranceOfMemory;
  }
  // A smaller gain is no reason to leave stock.
  [[nodiscard]] double least_gain() const { return aim == Knob::kSpeed ? precision : tolerance(); }
};

struct Method {
  Schedule schedule = Schedule::kAuto;
  double budget = 60;
  bool budget_was_given = true;  // Otherwise it may be raised to the least that is useful.
  size_t runs = 0;               // A fixed number of rounds, or 0 to adapt.
  size_t warmup = 0;
  double timeout = INFINITY;
  std::optional<double> rest = {};  // Before each run of the real job, if the user has said.
  bool ignore_failure = false;
  bool check_output = true;
  bool has_prepare = false, has_check = false;
  size_t runs_afterwards = 0;  // For --profile. The budget must cover them too.
};

struct HugePages {
  std::string mode = {};           // The kernel's.
  Strings backends_that_ask = {};  // Without being told to.
  bool go_back_to_host = false;    // When they are free.

  // True if the spec is on the other side from stock, and so meets the swinging cost of fresh huge pages.
  [[nodiscard]] bool differ_for(const Spec& spec) const {
    return mode == "always" ? spec.huge_pages == false
                            : spec.huge_pages.value_or(contains(backends_that_ask, spec.backend));
  }
};

// The value of each name that -L gave.
using Input = Values;

inline std::string name_of_input(const Input& input) {
  Strings parts;
  for (const auto& [name, value] : input) parts.push_back(cat(name, "=", value));
  return join(parts, ", ");
}

struct Setup {
  Goal goal = {};
  Method method = {};
  bool is_search = false;  // As in `tune`. Otherwise all the specs are there from the start.
  bool chose_its_own_specs = false;
  HugePages huge_pages = {};
  std::vector<Input> inputs = {};  // Empty without -L.
  // These are only for the report.
  bool left_a_pipe_unread = false;
  std::string input_file = {};      // "-" for one that has no name.
  std::string soak_line = {};       // The same comparison as a soak, if it can be one.
  std::string file_to_resume = {};  // Where it will be saved.
  std::vector<const Description*> missing_backends = {};
  Notices notices = {};
};

}  // namespace allocswap
