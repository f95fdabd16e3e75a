// What the user asked for.
#pragma once

#include <cmath>

#include "launcher/backend/description.h"

namespace allocswap {

enum class Schedule { kAuto, kLockstep, kSequential };

struct Goal {
  Knob::Aim aim = Knob::kSpeed;
  bool weighs_memory = true;  // Against speed. `tune` takes limits instead.
  double max_memory_bytes = INFINITY;
  double max_memory_growth = INFINITY;  // As a share of stock's peak.
  double max_slowdown = INFINITY;
  double precision = 0.01;

  // The gain that a modifier must bring, to be worth its place in a spec.
  [[nodiscard]] double tolerance() const { return aim == Knob::kSpeed ? precision / 2 : 0.05; }
  // A smaller gain is no reason to leave stock.
  [[nodiscard]] double least_gain() const { return aim == Knob::kSpeed ? precision : tolerance(); }
};

// How the loads of a server are to be played.
struct ServerMethod {
  enum Judge { kAuto, kCpu, kRate, kLatency, kLoadTime };

  Judge judge = kAuto;
  bool side_by_side = false;
  double soak = 0;
  double idle = 0;
  double slice = 0;  // 0 to choose one.
};

struct Method {
  Schedule schedule = Schedule::kAuto;
  double budget = 60;
  bool budget_was_given = true;  // Otherwise it may be raised to the least that is useful.
  size_t runs = 0;               // A fixed number of rounds, or 0 to adapt.
  size_t warmup = 0;
  double timeout = INFINITY;
  bool ignore_failure = false;
  bool check_output = true;
  bool has_prepare = false;
  size_t runs_afterwards = 0;  // For --profile. The budget must cover them too.
  ServerMethod server = {};
};

}  // namespace allocswap
