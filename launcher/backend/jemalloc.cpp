#include <array>

#include "launcher/backend/description.h"
#include "processor/processor.h"

namespace allocswap {
namespace {

constexpr std::array kJemallocSettings{
    Setting{"abort", Setting::kBoolean},
    Setting{"abort_conf", Setting::kBoolean},
    Setting{"background_thread", Setting::kBoolean},
    Setting{"bin_shards", Setting::kText},
    Setting{.name = "cache_oblivious", .kind = Setting::kBoolean, .heeded_since = {5, 3, 1}},
    Setting{.name = "calloc_madvise_threshold", .kind = Setting::kBytes, .since = {5, 3, 1}},
    Setting{"confirm_conf", Setting::kBoolean},
    Setting{.name = "debug_double_free_max_scan", .since = {5, 3, 1}},
    Setting{"dirty_decay_ms", Setting::kMilliseconds, -1},
    Setting{.name = "disable_large_size_classes", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "dss", .kind = Setting::kChoice, .choices = "disabled primary secondary"},
    Setting{.name = "experimental_hpa_enforce_hugify", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "experimental_hpa_max_purge_nhp", .least = -1, .since = {5, 3, 1}},
    Setting{
        .name = "experimental_hpa_start_huge_if_thp_always", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "experimental_infallible_new", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{.name = "experimental_tcache_gc", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "hpa", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{.name = "hpa_dirty_mult", .kind = Setting::kText, .since = {5, 3}},
    Setting{.name = "hpa_hugification_threshold", .kind = Setting::kBytes, .since = {5, 3}},
    Setting{.name = "hpa_hugification_threshold_ratio", .kind = Setting::kText, .since = {5, 3}},
    Setting{.name = "hpa_hugify_delay_ms", .kind = Setting::kMilliseconds, .since = {5, 3}},
    Setting{.name = "hpa_hugify_style", .kind = Setting::kText, .since = {5, 3, 1}},
    Setting{.name = "hpa_hugify_sync", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "hpa_min_purge_delay_ms", .kind = Setting::kMilliseconds, .since = {5, 3, 1}},
    Setting{.name = "hpa_min_purge_interval_ms", .kind = Setting::kMilliseconds, .since = {5, 3}},
    Setting{.name = "hpa_purge_threshold", .kind = Setting::kBytes, .since = {5, 3, 1}},
    Setting{.name = "hpa_purge_threshold_ratio", .kind = Setting::kText, .since = {5, 3, 1}},
    Setting{.name = "hpa_sec_batch_fill_extra", .since = {5, 3}},
    Setting{
        .name = "hpa_sec_bytes_after_flush", .kind = Setting::kBytes, .since = {5, 3}, .until = {5, 3, 1}},
    Setting{.name = "hpa_sec_max_alloc", .kind = Setting::kBytes, .since = {5, 3}},
    Setting{.name = "hpa_sec_max_bytes", .kind = Setting::kBytes, .since = {5, 3}},
    Setting{.name = "hpa_sec_nshards", .since = {5, 3}},
    Setting{.name = "hpa_slab_max_alloc", .kind = Setting::kBytes, .since = {5, 3}},
    Setting{.name = "huge_arena_pac_thp", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{.name = "junk", .kind = Setting::kChoice, .choices = "true false alloc free"},
    Setting{"lg_extent_max_active_fit", Setting::kInteger, 0, 64},
    Setting{"lg_prof_interval", Setting::kInteger, -1, 63},
    Setting{"lg_prof_sample", Setting::kInteger, 0, 63},
    Setting{.name = "lg_san_uaf_align", .least = -1, .since = {5, 3}},
    Setting{.name = "lg_tcache_flush_large_div", .since = {5, 3}},
    Setting{.name = "lg_tcache_flush_small_div", .since = {5, 3}},
    Setting{"lg_tcache_max", Setting::kInteger, 0, 23},
    Setting{.name = "lg_tcache_nslots_mul", .least = -16, .most = 16, .since = {5, 3}},
    Setting{"max_background_threads", Setting::kInteger, 1, 4095},
    Setting{.name = "metadata_thp", .kind = Setting::kChoice, .choices = "disabled auto always"},
    Setting{.name = "mutex_max_spin", .least = -1, .since = {5, 3}},
    Setting{"muzzy_decay_ms", Setting::kMilliseconds, -1},
    Setting{"narenas", Setting::kInteger, 1, 4094},
    Setting{.name = "narenas_ratio", .kind = Setting::kText, .since = {5, 3}},
    Setting{"oversize_threshold", Setting::kBytes},
    Setting{.name = "percpu_arena", .kind = Setting::kChoice, .choices = "disabled percpu phycpu"},
    Setting{.name = "process_madvise_max_batch", .since = {5, 3, 1}},
    Setting{"prof", Setting::kBoolean},
    Setting{"prof_accum", Setting::kBoolean},
    Setting{"prof_active", Setting::kBoolean},
    Setting{.name = "prof_bt_max", .since = {5, 3, 1}},
    Setting{"prof_final", Setting::kBoolean},
    Setting{"prof_gdump", Setting::kBoolean},
    Setting{"prof_leak", Setting::kBoolean},
    Setting{.name = "prof_leak_error", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{"prof_log", Setting::kBoolean},
    Setting{.name = "prof_pid_namespace", .kind = Setting::kBoolean, .since = {5, 3, 1}},
    Setting{"prof_prefix", Setting::kText},
    Setting{.name = "prof_recent_alloc_max", .least = -1, .since = {5, 3}},
    Setting{.name = "prof_stats", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{.name = "prof_sys_thread_name", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{"prof_thread_active_init", Setting::kBoolean},
    Setting{.name = "prof_time_resolution", .kind = Setting::kText, .since = {5, 3}},
    Setting{.name = "prof_unbias", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{"retain", Setting::kBoolean},
    Setting{.name = "san_guard_large", .since = {5, 3}},
    Setting{.name = "san_guard_small", .since = {5, 3}},
    Setting{"slab_sizes", Setting::kText},
    Setting{.name = "stats_interval", .least = -1, .since = {5, 3}},
    Setting{.name = "stats_interval_opts", .kind = Setting::kText, .since = {5, 3}},
    Setting{"stats_print", Setting::kBoolean},
    Setting{"stats_print_opts", Setting::kText},
    Setting{"tcache", Setting::kBoolean},
    Setting{.name = "tcache_gc_delay_bytes", .kind = Setting::kBytes, .since = {5, 3}},
    Setting{.name = "tcache_gc_incr_bytes", .kind = Setting::kBytes, .least = 1024, .since = {5, 3}},
    Setting{.name = "tcache_max", .kind = Setting::kBytes, .most = 8 << 20, .since = {5, 3}},
    Setting{.name = "tcache_ncached_max", .kind = Setting::kText, .since = {5, 3, 1}},
    Setting{.name = "tcache_nslots_large", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "tcache_nslots_small_max", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "tcache_nslots_small_min", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "thp", .kind = Setting::kChoice, .choices = "default always never"},
    Setting{.name = "trust_madvise", .kind = Setting::kBoolean, .since = {5, 3}},
    Setting{"utrace", Setting::kBoolean},
    Setting{"xmalloc", Setting::kBoolean},
    Setting{"zero", Setting::kBoolean},
    Setting{.name = "zero_realloc", .kind = Setting::kChoice, .choices = "alloc free abort", .since = {5, 3}},
};

// The version string looks like "5.3.0-0-g54eaed1d", and has no marker in front.
Version read_jemalloc_version(const ElfFile& file, const std::string& /*path*/) {
  const std::string_view bytes = file.bytes();
  for (const char* found = bytes.data();
       (found = static_cast<const char*>(memmem(found, bytes.end() - found, "-g", 2))) != nullptr;
       found += 2) {
    const size_t start = bytes.rfind('\0', found - bytes.data()) + 1;
    const Version version = Version::parse(bytes.substr(start, 20));
    if (version.major >= 3 && bytes[start + 1] == '.') return version;
  }
  return {};
}

Presets jemalloc_presets(const Spec& spec, Version /*version*/) {
  Presets presets;
  Values& values = presets.values;
  if (spec.huge_pages == true) values = {{"thp", "always"}, {"metadata_thp", "auto"}};
  // It grows in steps that are too small to hold a larger huge page.
  if (spec.huge_pages == true && processor::page_size() > processor::kSmallestPage)
    presets.page_helper = "thp-mmap";
  if (spec.retention != Spec::Retention::kDefault) {
    const bool keep = spec.retention == Spec::Retention::kKeep;
    assign(values, "dirty_decay_ms", keep ? "-1" : "0");
    assign(values, "muzzy_decay_ms", keep ? "-1" : "0");
    if (keep)
      assign(values, "oversize_threshold", "0");  // Larger blocks are purged at once, whatever the decay.
  }
  // Unless it is told how many arenas it may have, jemalloc turns this off under taskset or a cpuset.
  for (const auto& [key, value] : spec.settings) {
    if (key.ends_with("percpu_arena") && lower_case(value) != "disabled") assign(values, "narenas", "1024");
  }
  return presets;
}

std::vector<Knob> jemalloc_knobs(Version version) {
  std::vector<Knob> knobs{
      {Knob::kSpeed, "keep"},
      {Knob::kSpeed, "lg_tcache_max=20", &AllocationPattern::large_blocks},
      {Knob::kSpeed, "percpu_arena=percpu", &AllocationPattern::threaded},
      {Knob::kMemory, "trim=1"},
      {Knob::kMemory, "lean"},
      {Knob::kMemory, "narenas=1", &AllocationPattern::threaded},
  };
  if (version >= Version{5, 3}) {
    knobs.push_back({Knob::kSpeed, "tcache_nslots_small_max=2048+tcache_gc_incr_bytes=4M",
                     &AllocationPattern::frequent_calls});
  }
  return knobs;
}

}  // namespace

const Description& jemalloc_backend() {
  static const Description description{
      .name = "jemalloc",
      .sonames = {"libjemalloc.so.2"},
      .packages = {"libjemalloc2", "jemalloc", "jemalloc"},
      .marker = "mallctl",
      .huge_page_marker = "transparent_hugepage",
      .prefix = "",
      .has_fixed_page_size = true,
      .maps_ahead = true,
      .newest_known = {5, 3, 1},
      .read_version = read_jemalloc_version,
      .settings = kJemallocSettings,
      .setting_prefix = "opt.",
      .true_word = "true",
      .false_word = "false",
      .presets = jemalloc_presets,
      .write =
          [](const Values& values, Environment& environment) {
            write_list(values, {"MALLOC_CONF", "", ":", ","}, environment);
          },
      .knobs = jemalloc_knobs,
  };
  return description;
}

}  // namespace allocswap
