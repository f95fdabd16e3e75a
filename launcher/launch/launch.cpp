#include "launcher/launch/launch.h"

#include <sys/prctl.h>

#include <cmath>

#include "launcher/backend/settings.h"
#include "launcher/launch/direct_cache.h"
#include "launcher/launch/preload.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/system/own_files.h"
#include "launcher/system/trust.h"
#include "profiler/recording/layout.h"
#include "shim/settings.h"
#include "support/error.h"

namespace allocswap {
namespace {

class LaunchBuilder {
 public:
  LaunchBuilder(const Spec& spec, const Target& target, LaunchOptions options, Environment environment)
      : spec_(spec), target_(target), options_(std::move(options)) {
    launch_.environment = std::move(environment);
    outer_words_ = split(launch_.environment.get(settings::kVariable).value_or(""), ",");
  }

  Launch build() {
    Environment& environment = launch_.environment;
    const bool changes_allocator = !spec_.changes_nothing();
    if (!changes_allocator && options_.recording.empty()) return std::move(launch_);
    if (options_.recording.empty()) join_outer_recording();
    // The inner choice wins. With no choice made, the program keeps what an outer call gave it.
    if (changes_allocator) environment.undo_changes();
    const Environment untouched = environment;
    if (changes_allocator) {
      configure_allocator();
    } else {
      words_ = outer_words_;
    }
    if (!check_target()) {
      environment = untouched;
      return std::move(launch_);
    }
    if (options_.no_children) words_.emplace_back(settings::kNoChildren);
    if (!options_.recording.empty()) environment.set(recording::kVariable, options_.recording);
    if (!words_.empty() || !outer_words_.empty()) environment.set(settings::kVariable, join(words_, ","));
    choose_preloads();
    return std::move(launch_);
  }

 private:
  void join_outer_recording() {
    options_.recording = launch_.environment.get(recording::kVariable).value_or("");
    options_.sample =
        contains(launch_.environment.get("LD_PRELOAD").value_or(""), own_library_name("profile"));
  }

  void configure_allocator() {
    const std::string own =
        target_.linked_allocator.empty() ? std::string(glibc_backend().name) : target_.linked_allocator;
    const Library& library = launch_.library.emplace(open_library(spec_.is_stock() ? own : spec_.backend));
    const Description& description = *library.description;
    if (spec_.retention != Spec::Retention::kDefault && !description.has_keep_and_lean) {
      fail(
          "+keep and +lean need glibc, tcmalloc, jemalloc or mimalloc; set this allocator's own variables "
          "instead");
    }
    Presets presets;
    if (!spec_.modifiers().empty()) {
      const Version version = library.version();
      Spec own_part = spec_;
      if (spec_.huge_pages == true && library.lacks_huge_pages()) own_part.huge_pages.reset();
      presets = description.presets(own_part, version.is_known() ? version : description.newest_known);
      if (own_part.huge_pages != spec_.huge_pages) presets.page_helper = "thp-mmap";
      launch_.notices = presets.notices;
      presets.values.insert(presets.values.end(), spec_.settings.begin(), spec_.settings.end());
      presets.values = translate_settings(presets.values, description, version, launch_.notices);
    }
    description.write(presets.values, launch_.environment);
    page_helper_ = presets.page_helper;

    if (library.prefixed) words_.push_back(cat(settings::kPrefix, "=", description.prefix));
    if (description.is_libc() && !target_.linked_allocator.empty()) words_.emplace_back(settings::kUseLibc);
    if (spec_.align16 && !description.is_libc()) words_.emplace_back(settings::kAlign16);
    if (spec_.trim_seconds && presets.release_call_works) {
      words_.push_back(cat(settings::kTrimMilliseconds, "=", std::llround(*spec_.trim_seconds * 1000)));
    }
    configure_huge_pages();
  }

  void configure_huge_pages() {
    if (spec_.huge_pages == false) {
      words_.emplace_back(settings::kNoHugePages);
    } else if (contains(outer_words_, settings::kNoHugePages) ||
               (spec_.huge_pages == true && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0)) {
      words_.emplace_back(settings::kAllowHugePages);
    }
    if (spec_.huge_pages != true) return;
    if (const std::string mode = kernel_huge_page_mode(); !offers_huge_pages(mode))
      launch_.notices.push_back({Notice::kKernelHasNoHugePages, mode});
  }

  // False if the program must run without us.
  bool check_target() {
    const bool keeps_its_allocator =
        spec_.is_stock() ||
        (!spec_.is_path() && launch_.library->description->name == target_.linked_allocator);
    if (!target_.obstacle || (target_.obstacle->kind == Obstacle::kOwnApi && keeps_its_allocator))
      return true;
    launch_.obstacle = target_.obstacle;
    if (!launch_.reaches_program()) launch_.notices.clear();
    return !target_.obstacle->is_harmful();
  }

  // The smallest shim that does the job, or none.
  [[nodiscard]] std::string_view choose_shim() const {
    if (!options_.recording.empty()) return options_.sample ? "profile" : "count";
    const Description& description = *launch_.library->description;
    if (launch_.library->prefixed || contains(words_, settings::kUseLibc) ||
        contains(words_, settings::kAlign16)) {
      return "route";
    }
    if (description.is_libc()) return words_.empty() ? "" : "gaps";
    // The backend's own operators are the fastest, and safe where the program replaces none of them.
    if (!target_.uses_standard_operators) return "cxx";
    return description.new_throws ? "gaps" : "new";
  }

  void choose_preloads() {
    Strings& preloads = launch_.preloads;
    for (const std::string_view name : {choose_shim(), page_helper_}) {
      if (!name.empty()) preloads.push_back(own_file(own_library_name(name)));
    }
    const bool swaps = !spec_.is_stock();
    if (swaps && !launch_.library->description->is_libc()) {
      const Library& library = *launch_.library;
      require_trusted(library.real_path);
      // A link is only as safe as the folder that it is in.
      const bool by_link = !spec_.is_path() && library.path.starts_with("/usr/");
      preloads.push_back(by_link ? library.path : library.real_path);
    }
    if (const auto reason =
            spec_.direct ? prepare_direct_calls(target_, launch_.environment) : std::nullopt) {
      launch_.notices.push_back({*reason});
    } else if (spec_.direct) {
      preloads.push_back(own_file(own_library_name("direct")));
    }
    set_preloads(preloads, swaps, launch_.environment, launch_.notices);
  }

  const Spec& spec_;
  const Target& target_;
  LaunchOptions options_;
  Launch launch_;
  Strings outer_words_;
  Strings words_;  // For settings::kVariable.
  std::string_view page_helper_;
};

}  // namespace

Launch prepare_launch(const Spec& spec, const Target& target, const LaunchOptions& options,
                      Environment environment) {
  return LaunchBuilder(spec, target, options, std::move(environment)).build();
}

}  // namespace allocswap
