#include "profiler/analysis/selection.h"

#include <algorithm>
#include <utility>

#include "profiler/analysis/names.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

bool is_kept_by_runtime(const Profile& profile, const Profile::Site& site) {
  // Any more is a leak through these functions, such as of files that are never closed.
  constexpr double kMostBytes = 128.0 * kKiB, kMostStreams = 3;
  static const Strings keepers = split(
      "setlocale textdomain gettext tzset localtime gmtime mktime strftime getpwnam getpwuid getgrnam "
      "getgrgid "
      "dlopen _dl_allocate_tls tls_get_addr atexit sync_with_stdio",
      " ");
  if (site.figures.leaked.value == 0 || site.figures.leaked.value > kMostBytes || site.figures.lost.value > 0)
    return false;
  for (const uint32_t index : site.stack) {
    const Location& location = profile.locations[index];
    if (!is_runtime_library(profile.modules[location.module].path)) return false;
    for (const SourceLine& line : location.lines) {
      if (line.function.ends_with("file_doallocate")) return site.figures.leaked_blocks <= kMostStreams;
      if (std::any_of(keepers.begin(), keepers.end(),
                      [&](const std::string& name) { return contains(line.function, name); }))
        return true;
    }
  }
  return true;  // The runtime's own start-up.
}

// Moves the sites of `more`, with the code that they refer to.
void take_sites(Profile& profile, Profile& more) {
  const size_t first_module = profile.modules.size();
  const size_t first_location = profile.locations.size();
  profile.modules.insert(profile.modules.end(), more.modules.begin(), more.modules.end());
  for (Location& location : more.locations) {
    if (location.module != 0) location.module += first_module;
    profile.locations.push_back(std::move(location));
  }
  for (const auto list : {&Profile::sites, &Profile::mappings}) {
    for (Profile::Site& site : more.*list) {
      for (uint32_t& location : site.stack) location += first_location;
      if (site.holder != 0) site.holder += profile.holders.size();
      (profile.*list).push_back(std::move(site));
    }
  }
  profile.known_wrappers.merge(more.known_wrappers);
  profile.holders.insert(profile.holders.end(), more.holders.begin(), more.holders.end());
}

void add_run(RunSummary& sum, const RunSummary& more) {
  sum.processes.insert(sum.processes.end(), more.processes.begin(), more.processes.end());
  sum.left_out.insert(sum.left_out.end(), more.left_out.begin(), more.left_out.end());
  sum.allocator_titles.insert(more.allocator_titles.begin(), more.allocator_titles.end());
  for (const std::string& note : more.notes) {
    if (!contains(sum.notes, note)) sum.notes.push_back(note);
  }
  if (!contains(split(sum.spec, ", "), more.spec)) sum.spec += cat(", ", more.spec);
  if (sum.exit_code == 0) sum.exit_code = more.exit_code;
  for (const auto amount :
       {&ResourceUse::seconds, &ResourceUse::user_seconds, &ResourceUse::system_seconds,
        &ResourceUse::minor_faults, &ResourceUse::major_faults, &ResourceUse::peak_resident_bytes})
    sum.use.*amount += more.use.*amount;
  sum.use.huge_page_share.reset();
  sum.is_partial = sum.is_partial || more.is_partial;
  sum.outside_malloc_bytes += more.outside_malloc_bytes;
  for (const auto amount :
       {&Losses::processes, &Losses::threads, &Losses::samples, &Losses::damaged_records, &Losses::sandboxed})
    sum.losses.*amount += more.losses.*amount;
  for (const auto amount : {&Binding::bound_calls, &Binding::inlined_calls, &Binding::private_pages})
    sum.binding.*amount += more.binding.*amount;
}

}  // namespace

void set_aside_runtime(Profile& profile) {
  for (Profile::Site& site : profile.sites) {
    if (!is_kept_by_runtime(profile, site)) continue;
    const double bytes = std::exchange(site.figures.leaked, {}).value;
    site.figures.leaked_blocks = 0;
    profile.kept_by_runtime += bytes;
    Estimate& live = profile.summary.processes[site.process].live;
    live.value = std::max(live.value - bytes, 0.0);
  }
}

void merge(Profile& sum, Profile more) {
  for (const auto list : {&Profile::sites, &Profile::mappings}) {
    for (Profile::Site& site : more.*list) site.process += sum.summary.processes.size();
  }
  take_sites(sum, more);
  add_run(sum.summary, more.summary);
  sum.exact = sum.exact && more.exact;
  sum.runs += more.runs;
  sum.lacks_processes = sum.lacks_processes || more.lacks_processes;
  sum.kept_by_runtime += more.kept_by_runtime;
  sum.timeline.clear();
  sum.moments.clear();
}

Profile with_base(Profile newer, Profile base) {
  for (std::vector<Profile::Site>* sites : {&base.sites, &base.mappings}) {
    for (Profile::Site& site : *sites) {
      site.process = 0;
      site.is_base = true;
    }
  }
  take_sites(newer, base);
  return newer;
}

}  // namespace allocswap
