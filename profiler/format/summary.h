// What every recorded run yields, with or without call stacks.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiler/recording/snapshot.h"

namespace allocswap {

// Of a whole process tree.
struct ResourceUse {
  double seconds = 0, user_seconds = 0, system_seconds = 0;
  double minor_faults = 0, major_faults = 0;
  double peak_resident_bytes = 0;
  std::optional<double> huge_page_share;  // Of anonymous memory. Empty if it was not sampled.
  // At one moment near the peak: memory that is no file's, and the part of it in glibc's heaps. Not saved.
  double private_bytes = 0, glibc_heap_bytes = 0;
  bool turns_huge_pages_off = false;  // Its largest process does. Not saved.

  [[nodiscard]] double cpu_seconds() const { return user_seconds + system_seconds; }
  [[nodiscard]] double faults() const { return minor_faults + major_faults; }
};

// What reports need to know of a spec, which only the launcher can read. It is not saved.
struct SpecTraits {
  bool is_glibc = false, is_direct = false;
  // The spec with that modifier. Empty if it has it already, or cannot take it.
  std::string with_keep = {}, with_lean = {}, with_trim = {};
};

struct RunSummary {
  std::string command;
  std::string spec;
  SpecTraits traits;
  double start_time = 0;         // Seconds since 1970, or 0 if unknown.
  std::optional<int> exit_code;  // Empty while it runs.
  bool was_stopped = false;      // By a signal, and not by the end of its work.
  bool is_attached = false;      // It was running already, and its earlier blocks are unseen.
  bool is_partial = false;       // A checkpoint.
  ResourceUse use;
  std::vector<ProcessSummary> processes;
  std::map<std::string, std::string> allocator_titles;  // By ProcessSummary::allocator.
  Losses losses;
  Binding binding;
  std::vector<LeftOutProgram> left_out;
  // A lower bound, where that is most of the private memory. Otherwise 0.
  double outside_malloc_bytes = 0;
  std::vector<std::string> notes;
};

}  // namespace allocswap
