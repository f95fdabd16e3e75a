// What a load tool says of its own work.
#pragma once

#include <cmath>
#include <string>

#include "support/text.h"

namespace allocswap {

// A figure that the tool did not print is NaN. Latencies are in seconds.
struct LoadReport {
  std::string tool = {};  // Empty if the output is of no tool that we know.
  double requests = NAN;
  double errors = 0;
  double odd_lengths = 0;  // Pages that ab found longer or shorter than the first, or did not get at all.
  double throughput = NAN;
  double mean_latency = NAN;
  double tail_latency = NAN;
  std::string tail = {};          // Which one that is, such as "p99". Empty if it is too coarse to use.
  bool has_fixed_length = false;  // It is known to run by the clock. Not all tools tell.
  bool ends_on_a_tick =
      false;  // Its time moves in steps too coarse to judge by, and so would its throughput.
};

// If the tool ran several times or several tests, they are added up, and the latencies are the highest.
LoadReport read_load_report(const std::string& output, std::string_view command = "");
Strings known_load_tools();

}  // namespace allocswap
