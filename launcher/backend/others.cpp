// oneTBB's allocator, and any that we know nothing about.
#include <array>

#include "launcher/backend/description.h"

namespace allocswap {
namespace {

constexpr std::array kTbbSettings{
    Setting{"set_huge_size_threshold", Setting::kBytes},
    Setting{"use_huge_pages", Setting::kBoolean},
};

// TBB's own switch does nothing while the kernel's mode is madvise.
Presets generic_presets(const Spec& spec, Version /*version*/) {
  Presets presets;
  if (spec.huge_pages == true) presets.page_helper = "thp-mmap";
  return presets;
}

Presets unknown_presets(const Spec& spec, Version version) {
  Presets presets = generic_presets(spec, version);
  if (spec.trim_seconds) presets.notices.push_back({Notice::kTrimNeedsMallocTrim});
  return presets;
}

Version read_tbb_version(const ElfFile& /*proxy*/, const std::string& path) {
  const auto core = ElfFile::open(cat(directory_of(path), "/libtbbmalloc.so.2"));
  return core ? Version::after(*core, "TBBmalloc: VERSION\t\t") : Version{};
}

std::vector<Knob> no_knobs(Version /*version*/) { return {}; }

}  // namespace

const Description& tbbmalloc_backend() {
  static const Description description{
      .name = "tbbmalloc",
      .sonames = {"libtbbmalloc_proxy.so.2"},
      .packages = {"libtbbmalloc2", "tbb", "onetbb"},
      .compared_by_default = false,
      .marker = "__TBB_malloc_proxy",
      .prefix = "",
      .has_keep_and_lean = false,
      .newest_known = {2022, 3},
      .read_version = read_tbb_version,
      .settings = kTbbSettings,
      .setting_prefix = "tbb_malloc_",
      .presets = generic_presets,
      .write = [](const Values& values,
                  Environment& environment) { write_each(values, "TBB_MALLOC_", environment); },
      .knobs = no_knobs,
  };
  return description;
}

const Description& unknown_backend() {
  static const Description description{
      .name = "allocator",
      .sonames = {},
      .packages = {},
      .marker = "malloc",
      .prefix = "",
      .has_keep_and_lean = false,
      .newest_known = {},
      .read_version = [](const ElfFile&, const std::string&) { return Version{}; },
      .settings = {},
      .setting_prefix = "",
      .presets = unknown_presets,
      .write = [](const Values&, Environment&) {},
      .knobs = no_knobs,
  };
  return description;
}

}  // namespace allocswap
