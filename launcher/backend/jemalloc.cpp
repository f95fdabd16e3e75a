#include <array>

#include "launcher/backend/description.h"

namespace allocswap {
namespace {

constexpr std::array kJemallocSettings{
    Setting{"abort", Setting::kBoolean},
    Setting{"abort_conf", Setting::kBoolean},
    Setting{"background_thread", Setting::kBoolean},
    Setting{"cache_oblivious", Setting::kBoolean},
    Setting{"confirm_conf", Setting::kBoolean},
    Setting{"dirty_decay_ms", Setting::kMilliseconds, -1},
    Setting{.name = "dss", .kind = Setting::kChoice, .choices = "disabled primary secondary"},
    Setting{.name = "junk", .kind = Setting::kChoice, .choices = "true false alloc free"},
    Setting{"lg_extent_max_active_fit", Setting::kInteger, 0, 64},
    Setting{"lg_prof_interval", Setting::kInteger, -1, 63},
    Setting{"lg_prof_sample", Setting::kInteger, 0, 63},
    Setting{"lg_tcache_max", Setting::kInteger, 0, 23},
    Setting{.name = "lg_tcache_nslots_mul", .least = -16, .most = 16, .since = {5, 3}},
    Setting{"max_background_threads", Setting::kInteger, 1, 4095},
    Setting{.name = "metadata_thp", .kind = Setting::kChoice, .choices = "disabled auto always"},
    Setting{"muzzy_decay_ms", Setting::kMilliseconds, -1},
    Setting{"narenas", Setting::kInteger, 1, 4094},
    Setting{"oversize_threshold", Setting::kBytes},
    Setting{.name = "percpu_arena", .kind = Setting::kChoice, .choices = "disabled percpu phycpu"},
    Setting{"prof", Setting::kBoolean},
    Setting{"prof_active", Setting::kBoolean},
    Setting{"prof_final", Setting::kBoolean},
    Setting{"prof_leak", Setting::kBoolean},
    Setting{"prof_prefix", Setting::kText},
    Setting{"retain", Setting::kBoolean},
    Setting{"stats_print", Setting::kBoolean},
    Setting{"stats_print_opts", Setting::kText},
    Setting{"tcache", Setting::kBoolean},
    Setting{.name = "tcache_gc_incr_bytes", .kind = Setting::kBytes, .least = 1024, .since = {5, 3}},
    Setting{.name = "tcache_max", .kind = Setting::kBytes, .most = 8 << 20, .since = {5, 3}},
    Setting{.name = "tcache_nslots_large", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "tcache_nslots_small_max", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "tcache_nslots_small_min", .least = 1, .most = 2048, .since = {5, 3}},
    Setting{.name = "thp", .kind = Setting::kChoice, .choices = "default always never"},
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
  if (spec.retention != Spec::Retention::kDefault) {
    const bool keep = spec.retention == Spec::Retention::kKeep;
    assign(values, "dirty_decay_ms", keep ? "-1" : "0");
    assign(values, "muzzy_decay_ms", keep ? "-1" : "0");
    if (keep)
      assign(values, "oversize_threshold", "0");  // Larger blocks are purged at once, whatever the decay.
  }
  return presets;
}

std::vector<Knob> jemalloc_knobs(Version version) {
  std::vector<Knob> knobs{
      {Knob::kSpeed, "keep"},
      {Knob::kSpeed, "lg_tcache_max=20", &Habits::large_blocks},
      {Knob::kSpeed, "percpu_arena=percpu", &Habits::threaded},
      {Knob::kMemory, "trim=1"},
      {Knob::kMemory, "lean"},
      {Knob::kMemory, "narenas=1", &Habits::threaded},
  };
  if (version >= Version{5, 3}) {
    knobs.push_back(
        {Knob::kSpeed, "tcache_nslots_small_max=2048+tcache_gc_incr_bytes=4M", &Habits::frequent_calls});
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
      .prefix = "",
      .api_prefixes = {"mallctl", "mallocx", "nallocx", "rallocx", "xallocx", "sallocx", "dallocx",
                       "sdallocx"},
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
