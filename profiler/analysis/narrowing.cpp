#include "profiler/analysis/narrowing.h"

#include <algorithm>

#include "profiler/analysis/names.h"
#include "profiler/analysis/steps.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::vector<bool> matching_locations(const Profile& profile, const Matcher& matches) {
  std::vector<bool> matching;
  for (const Location& location : profile.locations) {
    matching.push_back(
        matches && (matches(std::string(base_name(profile.modules[location.module].path))) ||
                    std::any_of(location.lines.begin(), location.lines.end(), [&](const SourceLine& line) {
                      return matches(line.function) || matches(short_name(line.function)) ||
                             (!line.file.empty() && matches(line.file));
                    })));
  }
  return matching;
}

// The sites that are left may have had their peak at another time than their process. We know what they had
// at its peak, at each moment and at the end, and the most that each had alone.
void find_own_peak(std::span<SiteFigures*> sites, size_t moments) {
  const auto take_if_higher = [&](auto bytes_of) {
    double rise = 0;
    for (const SiteFigures* site : sites) rise += bytes_of(*site).value - site->peak.value;
    for (SiteFigures* site : sites) site->peak = rise > 0 ? bytes_of(*site) : site->peak;
  };
  for (size_t moment = 0; moment < moments; ++moment)
    take_if_higher([&](const SiteFigures& site) { return site.sampled(site.bytes_at(moment)); });
  take_if_higher([](const SiteFigures& site) { return site.leaked; });
  const SiteFigures* largest = *std::max_element(
      sites.begin(), sites.end(),
      [](const auto* left, const auto* right) { return left->most_live < right->most_live; });
  take_if_higher([&](const SiteFigures& site) { return Estimate{&site == largest ? site.most_live : 0}; });
}

void find_own_peaks(Profile& profile) {
  std::vector<std::vector<SiteFigures*>> by_process(profile.summary.processes.size());
  for (Profile::Site& site : profile.sites) by_process[site.process].push_back(&site.figures);
  for (std::vector<SiteFigures*>& sites : by_process) {
    if (!sites.empty()) find_own_peak(sites, profile.moments.size());
  }
}

// Only bytes are kept for each moment. The other figures of a site are taken to follow those.
void keep_moments(SiteFigures& figures, size_t first, size_t last, const Profile::Window& window) {
  const double before = window.from > 0 ? figures.allocated_by(first) : 0;
  const double after =
      window.ends_early ? figures.allocated_by(last) : static_cast<float>(figures.bytes.value);
  // The file has them rounded.
  const double share =
      after - before > 1 ? std::min((after - before) / std::max(figures.bytes.value, 1.0), 1.0) : 0;
  for (Estimate* estimate : {&figures.allocations, &figures.bytes, &figures.temporary})
    *estimate = {estimate->value * share, estimate->variance * share};
  for (double* count : {&figures.samples, &figures.foreign_frees, &figures.small_growths}) *count *= share;
  const double kept = std::clamp((window.ends_early ? figures.bytes_at(last) : figures.leaked.value) -
                                     (window.from > 0 ? figures.bytes_at(first) : 0),
                                 0.0, figures.bytes.value);
  figures.leaked = figures.sampled(kept);
  figures.leaked_blocks = kept > 0 ? kept / figures.typical_size() : 0;
  figures.keep_lost_within_live();
  figures.referenced = figures.sampled(std::min(figures.referenced.value, kept - figures.lost.value));
  if (window.ends_early) figures.resident = figures.sampled(figures.bytes_at(last));
  figures.peak = {};
  figures.most_live = figures.timed_live_blocks = figures.live_seconds = 0;
  if (window.ends_early) figures.census.copied = figures.census.pinned = 0;
  for (std::vector<float>* list : {&figures.history, &figures.allocated}) {
    if (list->empty()) continue;
    list->resize(last + 1);
    list->erase(list->begin(), list->begin() + first);
  }
}

}  // namespace

void filter_sites(Profile& profile, const Matcher& focus, const Matcher& ignore) {
  if (!focus && !ignore) return;
  const std::vector<bool> focused = matching_locations(profile, focus),
                          ignored = matching_locations(profile, ignore);
  const auto is_left_out = [&](const Profile::Site& site) {
    const auto passes = [&](const std::vector<bool>& marks) {
      return std::any_of(site.stack.begin(), site.stack.end(),
                         [&](uint32_t location) { return marks[location]; });
    };
    return (focus && !passes(focused)) || passes(ignored);
  };
  profile.known_wrappers = find_unnamed_wrappers(profile);
  std::erase_if(profile.sites, is_left_out);
  std::erase_if(profile.mappings, is_left_out);
  profile.lacks_sites = true;
  find_own_peaks(profile);
}

void keep_processes(Profile& profile, const std::function<bool(const ProcessSummary&)>& is_wanted) {
  profile.known_wrappers = find_unnamed_wrappers(profile);
  std::vector<ProcessSummary> kept;
  std::vector<size_t> new_index;
  for (ProcessSummary& process : profile.summary.processes) {
    new_index.push_back(is_wanted(process) ? kept.size() : SIZE_MAX);
    if (new_index.back() != SIZE_MAX) kept.push_back(std::move(process));
  }
  profile.lacks_processes = kept.size() < new_index.size();
  profile.summary.processes = std::move(kept);
  for (std::vector<Profile::Site>* sites : {&profile.sites, &profile.mappings}) {
    for (Profile::Site& site : *sites) site.process = new_index[site.process];
    std::erase_if(*sites, [](const Profile::Site& site) { return site.process == SIZE_MAX; });
  }
}

void keep_time(Profile& profile, double from, double to) {
  std::vector<MemorySample>& moments = profile.moments;
  ResourceUse& use = profile.summary.use;
  if (!profile.has_allocation_history)
    fail(
        "--from and --to need to know when each site allocated, which this older profile does not; make a "
        "new one");
  const size_t first = moment_at(moments, from), end = moment_at(moments, std::nextafter(to, INFINITY));
  if (end < first + 2) {
    fail("--from and --to leave under two of the ", moments.size(), " moments that were kept of this run of ",
         format_duration(use.seconds), "; give a longer time within it");
  }
  const double start = from > 0 ? moments[first].seconds : 0;
  const bool ends_early = to < use.seconds;
  const Profile::Window window{start, (ends_early ? moments[end - 1].seconds : use.seconds) - start,
                               ends_early};
  // A census from before it says nothing of this time.
  for (ProcessSummary& process : profile.summary.processes) {
    if (process.census.seconds < start) process.census = {};
    if (ends_early) process.census.free = process.census.returnable = 0;
  }
  for (std::vector<Profile::Site>* sites : {&profile.sites, &profile.mappings}) {
    for (Profile::Site& site : *sites) {
      if (!profile.summary.processes[site.process].census.is_examined()) {
        site.figures.lost = site.figures.referenced = {};
        site.figures.census.pinned = 0;
      }
      keep_moments(site.figures, first, end - 1, window);
    }
  }
  moments = {moments.begin() + first, moments.begin() + end};
  use.peak_resident_bytes = 0;
  for (MemorySample& moment : moments) {
    moment.seconds -= window.from;
    use.peak_resident_bytes = std::max(use.peak_resident_bytes, moment.resident());
  }
  for (TimelinePoint& point : profile.timeline) point.seconds -= window.from;
  std::erase_if(profile.timeline, [&](const TimelinePoint& point) {
    return point.seconds < 0 || point.seconds > window.seconds;
  });
  for (const TimelinePoint& point : profile.timeline)
    use.peak_resident_bytes = std::max(use.peak_resident_bytes, point.resident_bytes);
  profile.window = window;
  find_own_peaks(profile);
}

}  // namespace allocswap
