// gperftools' tcmalloc.
#include <array>

#include "launcher/backend/description.h"
#include "processor/processor.h"

namespace allocswap {
namespace {

constexpr std::array kTcmallocSettings{
    Setting{"aggressive_decommit", Setting::kBoolean},
    Setting{.name = "devmem_limit", .until = {2, 16}},
    Setting{.name = "devmem_start", .until = {2, 16}},
    Setting{"disable_memory_release", Setting::kBoolean},
    Setting{"heap_limit_mb"},
    Setting{"large_alloc_report_threshold", Setting::kBytes},
    Setting{"max_total_thread_cache_bytes", Setting::kBytes},
    Setting{"memfs_abort_on_fail", Setting::kBoolean},
    Setting{"memfs_disable_fallback", Setting::kBoolean},
    Setting{"memfs_ignore_mmap_fail", Setting::kBoolean},
    Setting{"memfs_limit_mb"},
    Setting{"memfs_malloc_path", Setting::kText},
    Setting{"memfs_map_private", Setting::kBoolean},
    Setting{.name = "override_pagesize", .kind = Setting::kBytes, .since = {2, 11}},
    Setting{"release_rate", Setting::kNumber},
    Setting{"sample_parameter", Setting::kBytes},
    Setting{"skip_mmap", Setting::kBoolean},
    Setting{"skip_sbrk", Setting::kBoolean},
    Setting{"transfer_num_obj", Setting::kInteger, 2, 32768},
};

Presets tcmalloc_presets(const Spec& spec, Version version) {
  Presets presets;
  if (spec.huge_pages == true) presets.page_helper = "thp-tcmalloc";
  if (spec.retention == Spec::Retention::kKeep) presets.values = {{"release_rate", "0"}};
  if (spec.retention == Spec::Retention::kLean) presets.values = {{"aggressive_decommit", "1"}};
  // It gives up at the first free span that holds no whole page of the kernel's.
  if (spec.trim_seconds && version < Version{2, 11} && processor::page_size() > 8 << 10)
    presets.notices.push_back({Notice::kTrimNeedsSmallPages});
  return presets;
}

void write_tcmalloc_settings(const Values& values, Environment& environment) {
  // By default it prints a line on the program's stderr for each block over 1 GiB.
  const char* threshold = "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD";
  if (!environment.get(threshold)) environment.set(threshold, "1125899906842624");
  write_each(values, "TCMALLOC_", environment);
}

std::vector<Knob> tcmalloc_knobs(Version /*version*/) {
  return {
      {Knob::kSpeed, "keep"},
      {Knob::kSpeed, "transfer_num_obj=512", &AllocationPattern::frequent_calls},
      {Knob::kSpeed, "max_total_thread_cache_bytes=256M", &AllocationPattern::threaded},
      {Knob::kMemory, "trim=1"},
      {Knob::kMemory, "lean"},
      {Knob::kMemory, "release_rate=10"},
  };
}

}  // namespace

const Description& tcmalloc_backend() {
  static const Description description{
      .name = "tcmalloc",
      .sonames = {"libtcmalloc_minimal.so.4"},
      .packages = {"libtcmalloc-minimal4", "gperftools-libs", "gperftools"},
      .marker = "tc_version",
      .prefix = "tc_",
      .newest_known = {2, 18, 1},
      .read_version = [](const ElfFile& file,
                         const std::string&) { return Version::after(file, "gperftools "); },
      .settings = kTcmallocSettings,
      .setting_prefix = "tcmalloc_",
      .presets = tcmalloc_presets,
      .write = write_tcmalloc_settings,
      .knobs = tcmalloc_knobs,
  };
  return description;
}

}  // namespace allocswap
