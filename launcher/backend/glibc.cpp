#include <gnu/libc-version.h>

#include <algorithm>
#include <array>

#include "launcher/backend/description.h"

namespace allocswap {
namespace {

constexpr Version kLargeThreadCache{2, 42};
constexpr Version kFastBinsRemoved{2, 43};

constexpr std::array kGlibcSettings{
    Setting{"arena_max", Setting::kInteger, 1, 65536},
    Setting{"arena_test", Setting::kInteger, 1, 65536},
    Setting{"hugetlb", Setting::kBytes},
    Setting{"mmap_max", Setting::kInteger, 0, INT32_MAX},
    Setting{"mmap_threshold", Setting::kBytes},
    Setting{.name = "mxfast", .kind = Setting::kBytes, .most = 160, .heeded_until = kFastBinsRemoved},
    Setting{"perturb", Setting::kInteger, 0, 255},
    Setting{"tcache_count", Setting::kInteger, 0, 65535},
    Setting{.name = "tcache_max", .kind = Setting::kBytes, .most = 1032, .until = kLargeThreadCache},
    Setting{.name = "tcache_max",
            .kind = Setting::kBytes,
            .most = 4 << 20,
            .since = kLargeThreadCache,
            .highest_heeded = 4194280},
    Setting{"tcache_unsorted_limit"},
    Setting{"top_pad", Setting::kBytes},
    Setting{"trim_threshold", Setting::kBytes},
};

Presets glibc_presets(const Spec& spec, Version version) {
  Presets presets;
  Values& values = presets.values;
  if (spec.huge_pages == true) {
    // A thread's arena gets huge pages only if it grows in large steps.
    values = {{"hugetlb", "1"}, {"top_pad", "64M"}, {"trim_threshold", "128M"}};
    if (version < Version{2, 38}) presets.page_helper = "thp-glibc";
  }
  if (spec.retention == Spec::Retention::kKeep) {
    assign(values, "mmap_max", "0");
    assign(values, "top_pad", "64M");
    assign(values, "trim_threshold", "1T");
  }
  // Setting either of these stops the mmap threshold from adapting, and leaves it at 128 KiB.
  const auto freezes = [](const auto& item) {
    return item.first.ends_with("top_pad") || item.first.ends_with("trim_threshold");
  };
  if (!values.empty() || std::any_of(spec.settings.begin(), spec.settings.end(), freezes)) {
    assign(values, "mmap_threshold", "32M");
  }
  if (spec.retention == Spec::Retention::kLean) {
    assign(values, "arena_max", "2");
    assign(values, "mmap_threshold", "64K");
    assign(values, "trim_threshold", "128K");
    if (version < kFastBinsRemoved) assign(values, "mxfast", "0");
  }
  return presets;
}

std::vector<Knob> glibc_knobs(Version version) {
  std::vector<Knob> knobs{
      {Knob::kSpeed, "keep"},
      {Knob::kSpeed, "tcache_count=1024", &AllocationPattern::frequent_calls},
      {Knob::kSpeed, "tcache_count=65535", &AllocationPattern::frequent_calls, true},
      {Knob::kMemory, "trim=1"},
      {Knob::kMemory, "lean"},
      {Knob::kMemory, "arena_max=1", &AllocationPattern::threaded},
      {Knob::kMemory, "mmap_threshold=128K", &AllocationPattern::large_blocks},
  };
  if (version < kFastBinsRemoved)
    knobs.push_back({Knob::kSpeed, "mxfast=0", &AllocationPattern::frequent_calls});
  if (version >= kLargeThreadCache)
    knobs.push_back({Knob::kSpeed, "tcache_max=256K", &AllocationPattern::frequent_calls});
  return knobs;
}

}  // namespace

const Description& glibc_backend() {
  static const Description description{
      .name = "glibc",
      .sonames = {"libc.so.6"},
      .packages = {"libc6", "glibc", "glibc"},
      .marker = "gnu_get_libc_version",
      .prefix = "",
      .maps_ahead = true,
      .newest_known = {2, 43},
      .read_version = [](const ElfFile&,
                         const std::string&) { return Version::parse(gnu_get_libc_version()); },
      .settings = kGlibcSettings,
      .setting_prefix = "glibc.malloc.",
      .presets = glibc_presets,
      .write =
          [](const Values& values, Environment& environment) {
            write_list(values, {"GLIBC_TUNABLES", "glibc.malloc.", "=", ":"}, environment);
          },
      .knobs = glibc_knobs,
  };
  return description;
}

}  // namespace allocswap
