#include <array>

#include "launcher/backend/description.h"
#include "processor/processor.h"

namespace allocswap {
namespace {

constexpr Version kRenamed{2, 1, 2};  // When "decommit" became "purge".
constexpr Version kPurgesHugePages{2, 1, 8};
constexpr Version kPurgesWholeHugePages{3, 6};
constexpr Version kAdvisesArenaAgain{3, 3};  // From 3.0, no option made it ask for huge pages.

constexpr std::array kMimallocSettings{
    Setting{.name = "abandoned_page_purge",
            .kind = Setting::kBoolean,
            .since = kRenamed,
            .earlier_name = "abandoned_page_decommit",
            .heeded_until = {3}},
    Setting{.name = "allow_decommit", .kind = Setting::kBoolean, .until = kRenamed},
    Setting{.name = "allow_large_os_pages", .most = 2, .since = kRenamed, .earlier_name = "large_os_pages"},
    Setting{.name = "allow_thp", .most = 2, .since = {2, 2, 6}},
    Setting{.name = "arena_eager_commit", .most = 2, .since = kRenamed},
    Setting{.name = "arena_is_numa_local", .kind = Setting::kBoolean, .since = {3, 3}},
    Setting{.name = "arena_max_object_size", .kind = Setting::kBytes, .since = {3, 2}},
    Setting{.name = "arena_purge_immediate_size", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{.name = "arena_purge_min_size", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{.name = "arena_purge_mult", .since = kRenamed},
    Setting{.name = "arena_reserve", .kind = Setting::kBytes, .since = kRenamed},
    Setting{.name = "decommit_extend_delay", .kind = Setting::kMilliseconds, .until = kRenamed},
    Setting{"destroy_on_exit", Setting::kBoolean},
    Setting{.name = "disallow_arena_alloc", .kind = Setting::kBoolean, .since = {2, 1, 4}},
    Setting{.name = "disallow_os_alloc",
            .kind = Setting::kBoolean,
            .since = {2, 1, 4},
            .earlier_name = "limit_os_alloc"},
    Setting{.name = "eager_commit", .kind = Setting::kBoolean, .heeded_until = {3}},
    Setting{.name = "eager_commit_delay", .heeded_until = {3}},
    Setting{.name = "generic_collect", .least = 1, .since = {2, 2}},
    Setting{.name = "guarded_max", .since = {2, 1, 8}},
    Setting{.name = "guarded_min", .since = {2, 1, 8}},
    Setting{.name = "guarded_precise", .kind = Setting::kBoolean, .since = {2, 1, 8}, .until = {3, 6}},
    Setting{.name = "guarded_sample_rate", .since = {2, 1, 8}},
    Setting{.name = "guarded_sample_seed", .since = {2, 1, 8}},
    Setting{"max_errors"},
    Setting{.name = "max_segment_reclaim", .until = {3}},
    Setting{.name = "max_vabits", .since = {3}},
    Setting{"max_warnings"},
    Setting{.name = "minimal_purge_size", .kind = Setting::kBytes, .since = {3, 2}},
    Setting{"os_tag"},
    Setting{.name = "page_commit_on_demand", .most = 2, .since = {3}},
    Setting{.name = "page_cross_thread_max_reclaim", .least = -1, .since = {3, 1}},
    Setting{.name = "page_full_retain", .least = -1, .since = {3}},
    Setting{.name = "page_max_candidates", .since = {3}},
    Setting{.name = "page_max_reclaim", .least = -1, .since = {3, 1}},
    Setting{.name = "page_reclaim_on_free", .least = -1, .most = 1, .since = {3}, .heeded_since = {3, 0, 2}},
    Setting{.name = "page_reset", .kind = Setting::kBoolean, .until = kRenamed},
    Setting{.name = "pagemap_commit", .kind = Setting::kBoolean, .since = {3}},
    Setting{.name = "profile_alloc_interval", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{.name = "profile_inuse_interval", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{.name = "profile_sample_rate", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{.name = "profile_time_interval", .since = {3, 6}},
    Setting{.name = "purge_decommits", .kind = Setting::kBoolean, .since = kRenamed},
    Setting{.name = "purge_delay",
            .kind = Setting::kMilliseconds,
            .least = -1,
            .since = kRenamed,
            .earlier_name = "decommit_delay"},
    Setting{.name = "reclaim_on_free", .kind = Setting::kBoolean, .since = {3}, .until = {3, 0, 2}},
    Setting{"reserve_huge_os_pages"},
    Setting{"reserve_huge_os_pages_at", Setting::kInteger, -1},
    Setting{"reserve_os_memory", Setting::kBytes},
    Setting{.name = "retry_on_oom", .kind = Setting::kMilliseconds, .since = {2, 1, 6}},
    Setting{.name = "segment_decommit_delay", .kind = Setting::kMilliseconds, .until = kRenamed},
    Setting{"show_errors", Setting::kBoolean},
    Setting{"show_stats", Setting::kBoolean},
    Setting{.name = "stats_merge_on_collect", .kind = Setting::kBoolean, .since = {3, 6}},
    Setting{.name = "stats_merge_threshold", .kind = Setting::kBytes, .since = {3, 6}},
    Setting{"use_numa_nodes"},
    Setting{"verbose"},
    Setting{.name = "visit_abandoned", .kind = Setting::kBoolean, .since = {2, 1, 8}, .until = {3, 6}},
};

// mi_version only returns N, so the number can be read without loading the library.
// N has had three forms: 209, 3208 and 30401.
Version read_mimalloc_version(const ElfFile& file, const std::string& path) {
  const auto symbol = file.find_symbol("mi_version");
  const std::string_view code = symbol ? file.at_address(symbol->st_value).substr(0, 16) : "";
  const int number = processor::returned_constant(code).value_or(0);
  if (number < 100 || number > 99999)
    return contains(path, ".so.") ? Version::parse(path.substr(path.rfind(".so.") + 4)) : Version{};
  if (number < 1000) return {number / 100, number / 10 % 10, number % 10};
  if (number < 10000) return {number / 1000, number / 100 % 10, number % 100};
  return {number / 10000, number / 100 % 100, number % 100};
}

PageHabit mimalloc_page_habit(Version version) {
  if (version >= Version{2, 1, 4} && version < kPurgesHugePages) return PageHabit::kTurnsThemOff;
  const bool asks = version.major == 2 ? version >= kPurgesHugePages : version >= kAdvisesArenaAgain;
  return asks ? PageHabit::kAsksForThem : PageHabit::kFollowsKernel;
}

Presets mimalloc_presets(const Spec& spec, Version version) {
  Presets presets;
  Values& values = presets.values;
  const bool before_purging = version < kRenamed;
  if (spec.huge_pages == true) {
    if (version >= Version{3, 1, 6} || (version.major == 2 && version >= Version{2, 2, 6})) {
      values = {{"allow_thp", version >= kPurgesWholeHugePages ? "2" : "1"}};
    } else {
      values = {{"allow_large_os_pages", version >= Version{2, 1, 9} ? "2" : "1"}};
      // Without this, a worker thread's first segment stays on small pages.
      if (version.major < 3) assign(values, "eager_commit_delay", "0");
    }
    if (version.major == 3 && version < kAdvisesArenaAgain) presets.page_helper = "thp-mmap";
  }
  if (spec.retention == Spec::Retention::kKeep) {
    // Before arenas became the default, a huge block outside one was unmapped when freed.
    if (before_purging) assign(values, "reserve_os_memory", "1G");
    assign(values, before_purging ? "allow_decommit" : "purge_delay", before_purging ? "0" : "-1");
  }
  // mi_collect reaches only the calling thread's heap, so on a timer thread it releases nothing.
  presets.release_call_works = false;
  if (spec.trim_seconds) presets.notices.push_back({Notice::kTrimActsAsLean});
  if (spec.retention == Spec::Retention::kLean || spec.trim_seconds) {
    assign(values, "purge_delay", "0");
    if (version.major < 3) assign(values, "abandoned_page_purge", "1");
    if (before_purging) assign(values, "segment_decommit_delay", "0");
    if (version < kPurgesHugePages && spec.huge_pages == true)
      presets.notices.push_back({Notice::kHugePagesStayPinned});
  }
  return presets;
}

std::vector<Knob> mimalloc_knobs(Version version) {
  if (version < kRenamed) {
    return {{Knob::kSpeed, "keep"},
            {Knob::kSpeed, "allow_decommit=0"},
            {Knob::kSpeed, "eager_commit_delay=0", &AllocationPattern::threaded},
            {Knob::kMemory, "lean"}};
  }
  return {{Knob::kSpeed, "keep"},
          {Knob::kSpeed, "arena_eager_commit=1"},
          {Knob::kSpeed, "purge_decommits=0"},
          {Knob::kMemory, "lean"},
          {Knob::kMemory, "arena_eager_commit=0"}};
}

}  // namespace

const Description& mimalloc_backend() {
  static const Description description{
      .name = "mimalloc",
      .sonames = {"libmimalloc.so.3", "libmimalloc.so.2"},
      .packages = {"libmimalloc2.0", "mimalloc", "mimalloc"},
      .marker = "mi_version",
      .prefix = "mi_",
      .maps_ahead = true,
      .newest_known = {3, 6},
      .read_version = read_mimalloc_version,
      .settings = kMimallocSettings,
      .setting_prefix = "mimalloc_",
      .presets = mimalloc_presets,
      .write = [](const Values& values,
                  Environment& environment) { write_each(values, "MIMALLOC_", environment); },
      .knobs = mimalloc_knobs,
      .page_habit = mimalloc_page_habit,
  };
  return description;
}

}  // namespace allocswap
