#include "launcher/cli/checkpoints.h"

#include <malloc.h>

#include <algorithm>

#include "launcher/run/run_summary.h"
#include "profiler/analysis/raw_profile.h"
#include "profiler/format/profile_file.h"

namespace allocswap {

bool Checkpoints::has_left_symbolizer() {
  if (work_.valid() && work_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) await_last();
  return !work_.valid();
}

// One that fails, as for want of memory, must not end the run.
void Checkpoints::await_last() {
  if (reading_.valid()) reading_.wait();
  try {
    if (work_.valid()) last_costs_ = {work_.get(), last_costs_[0]};
  } catch (const std::exception&) {
    last_costs_ = {};
  }
}

// Symbols are read once, so one costly checkpoint does not delay the next.
void Checkpoints::look(const Recording& recording, const Snapshot& processes) {
  constexpr double kFirstInterval = 2, kUsualInterval = 10, kShareOfTime = 0.009;
  if (!has_left_symbolizer()) return;
  symbolizer_.hold_files(processes);
  if (reading_.valid() && reading_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
  // A run that ends before its first checkpoint then finds its symbols read.
  if (now() < started_ + kFirstInterval && symbolizer_.has_new_files()) {
    reading_ = std::async(symbolizer_.reader_of_new_files());
    return;  // A checkpoint may have come due meanwhile, and would use the same symbols.
  }
  const double interval = std::max(std::clamp(last_begun_ - started_, kFirstInterval, kUsualInterval),
                                   std::min(last_costs_[0], last_costs_[1]) / kShareOfTime);
  if (now() < last_begun_ + interval || !home_.takes_checkpoints()) return;
  const bool is_first = std::exchange(last_begun_, now()) == started_;
  const double used = cpu_time();
  Snapshot snapshot = recording.read(Detail::kSites);
  auto work = [this, is_first, reading = cpu_time() - used, taken = std::move(snapshot)]() mutable {
    return reading + save(std::move(taken), is_first);
  };
  try {
    work_ = std::async(std::launch::async, std::move(work));
  } catch (const std::system_error&) {
    // There may be room for a thread next time.
  }
}

double Checkpoints::save(Snapshot snapshot, bool is_first) {
  {
    RunSummary summary = summarise(snapshot);
    summary.is_partial = true;
    Profile profile = make_raw_profile(std::move(snapshot), std::move(summary), symbolizer_.perf_maps());
    const std::string sites = encode_sites(profile);
    if (is_first) home_.save(encode_profile(profile, sites), ProfileHome::kCheckpoint);
    symbolizer_.be_frugal(true);
    symbolizer_.add_names(profile);
    home_.save(encode_profile(profile, sites), ProfileHome::kCheckpoint);
  }
  malloc_trim(0);  // We share the program's limit on memory.
  return cpu_time();
}

}  // namespace allocswap
