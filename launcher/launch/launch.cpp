#include "launcher/launch/launch.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cmath>

#include "launcher/backend/settings.h"
#include "launcher/launch/direct_cache.h"
#include "launcher/launch/preload.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/system/own_files.h"
#include "launcher/system/trust.h"
#include "processor/processor.h"
#include "shim/children/child_environment.h"
#include "shim/children/examine.h"
#include "shim/loader/settings.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

// Nothing in the file tells, so it is tried.
void require_page_size(const Library& library) {
  if (!library.description->has_fixed_page_size || processor::page_size() == processor::kSmallestPage) return;
  const Command trial{
      own_file("allocswap-probe"), {"allocswap-probe", "start"}, {"LD_PRELOAD=" + library.real_path}};
  const pid_t child = start_child([&] {
    prctl(PR_SET_DUMPABLE, 0);
    close(STDERR_FILENO);
    execute(trial);
  });
  if (wait_for(child) == 0) return;
  fail("'", library.path, "' does not start on this kernel's pages of ", processor::page_size() >> 10,
       " KiB; use a jemalloc that was configured with --with-lg-page=16, or another backend");
}

class LaunchBuilder {
 public:
  LaunchBuilder(const Spec& spec, Target target, LaunchOptions options, Environment environment)
      : spec_(spec), target_(std::move(target)), options_(std::move(options)) {
    launch_.environment = std::move(environment);
  }

  Launch build() {
    Environment& environment = launch_.environment;
    const bool changes_allocator = !spec_.changes_nothing();
    if (!changes_allocator && options_.recording.empty()) return std::move(launch_);
    // What an outer --only keeps for its matches would overrule this call.
    if (environment.get(cat(settings::kPatternPrefix, 1))) environment.undo_changes();
    outer_words_ = split(environment.get(settings::kVariable).value_or(""), ",");
    if (options_.recording.empty()) join_outer_recording();
    // The inner choice wins. With no choice made, the program keeps what an outer call gave it.
    if (changes_allocator) environment.undo_changes();
    const Environment untouched = environment;
    if (!options_.only.empty()) match_command();
    if (changes_allocator) {
      configure_allocator();
    } else {
      words_ = outer_words_;
    }
    check_target();
    if (launch_.obstacle && Obstacle::is_harmful(launch_.obstacle->kind) &&
        (options_.only.empty() || Obstacle::takes_no_preload(launch_.obstacle->kind))) {
      environment = untouched;
      return std::move(launch_);
    }
    if (options_.no_children) words_.emplace_back(settings::kNoChildren);
    if (!options_.recording.empty()) environment.set(recording::kVariable, options_.recording);
    choose_preloads();
    if (added_allocator().empty() && !launch_.preloads.empty() && !keeps_outer_swap(untouched))
      words_.emplace_back(settings::kNoAllocator);
    if (!words_.empty() || !outer_words_.empty()) environment.set(settings::kVariable, join(words_, ","));
    const std::string ours = set_preloads(launch_.preloads, !spec_.is_stock(), environment, launch_.notices);
    if (!options_.only.empty()) keep_for_matches(untouched, ours);
    return std::move(launch_);
  }

 private:
  [[nodiscard]] bool keeps_outer_swap(const Environment& environment) const {
    return spec_.is_stock() && shim::any_item(environment.get("LD_PRELOAD").value_or(""),
                                              settings::kPreloadSeparators, settings::is_shim);
  }

  void match_command() {
    const Strings paths{target_.path, target_.binary, target_.real_binary};
    for (const std::string& pattern : options_.only) {
      for (const std::string& path : paths)
        launch_.is_match |= shim::matches_pattern(pattern.c_str(), path.c_str());
    }
    if (launch_.is_match) return;
    target_.linked_allocator.clear();
    target_.found = {};
    if (!target_.obstacle) return;
    if (target_.obstacle->is_partial() || Obstacle::takes_no_preload(target_.obstacle->kind)) {
      launch_.notices.push_back({Notice::kOnlyCannotSee, target_.binary});
    }
    if (!Obstacle::takes_no_preload(target_.obstacle->kind)) target_.obstacle.reset();
  }

  // The tree gets only the check of children, which gives the changed variables to each match.
  void keep_for_matches(Environment outside_matches, const std::string& our_preloads) {
    if (!keeps_outer_swap(outside_matches)) {
      Notices given_already;
      set_preloads({own_file(own_library_name(settings::kShimForChildren))}, !spec_.is_stock(),
                   outside_matches, given_already);
      outside_matches.set(settings::kVariable, settings::kNoAllocator);
    }
    for (const std::string& name : launch_.environment.changed_names()) {
      if (const auto value = launch_.environment.get(name); value && value != outside_matches.get(name))
        outside_matches.set(cat(settings::kForMatchPrefix, name), *value);
    }
    outside_matches.set(cat(settings::kForMatchPrefix, "LD_PRELOAD"), our_preloads);
    outside_matches.set(cat(settings::kForMatchPrefix, settings::kVariable), join(words_, ","));
    for (size_t index = 0; index < options_.only.size(); ++index)
      outside_matches.set(cat(settings::kPatternPrefix, index + 1), options_.only[index]);
    launch_.environment = std::move(outside_matches);
    launch_.is_match = launch_.is_match && launch_.reaches_program();
  }

  void join_outer_recording() {
    options_.recording = launch_.environment.get(recording::kVariable).value_or("");
    options_.sample =
        contains(launch_.environment.get("LD_PRELOAD").value_or(""), own_library_name("profile"));
  }

  void configure_allocator() {
    const std::string backend =
        spec_.is_stock() ? stock_backend(target_, launch_.environment) : spec_.backend;
    const Library& library = launch_.library.emplace(
        spec_.is_stock() && contains(backend, "/") ? library_at(backend) : open_library(backend));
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
      launch_.notices.insert(launch_.notices.end(), presets.notices.begin(), presets.notices.end());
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
    const auto asks_for_threads = [&](const auto& setting) {
      return setting.first == settings::kBackgroundThreads && setting.second == description.true_word;
    };
    if (std::any_of(presets.values.begin(), presets.values.end(), asks_for_threads))
      words_.emplace_back(settings::kBackgroundThreads);
    configure_huge_pages();
    if (spec_.prefault) configure_prefault(description);
  }

  void configure_prefault(const Description& description) {
    if (!description.maps_ahead) return launch_.notices.push_back({Notice::kPrefaultNeedsOtherBackend});
    if (!kernel_can_prefault()) return launch_.notices.push_back({Notice::kPrefaultNeedsOtherKernel});
    words_.emplace_back(settings::kPrefault);
  }

  void configure_huge_pages() {
    if (spec_.huge_pages == false) {
      words_.emplace_back(settings::kNoHugePages);
    } else if (contains(outer_words_, settings::kNoHugePages) ||
               (spec_.huge_pages == true && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0)) {
      words_.emplace_back(settings::kAllowHugePages);
    }
    if (spec_.huge_pages != true) return;
    launch_.wants_huge_pages = true;
    if (const std::string mode = kernel_huge_page_mode(); !offers_huge_pages(mode))
      return launch_.notices.push_back({Notice::kKernelHasNoHugePages, mode});
    if (const size_t mebibytes = processor::huge_page_size() >> 20; mebibytes > 32)
      launch_.notices.push_back({Notice::kHugePagesAreVast, cat(mebibytes, " MiB")});
  }

  // Empty if we preload none.
  [[nodiscard]] std::string added_allocator() const {
    if (spec_.is_stock() || launch_.library->description->is_libc()) return "";
    // A link is only as safe as the folder that it is in.
    const bool by_link = !spec_.is_path() && launch_.library->path.starts_with("/usr/");
    return by_link ? launch_.library->path : launch_.library->real_path;
  }

  void check_target() {
    std::optional<Obstacle>& obstacle = launch_.obstacle = target_.obstacle;
    const std::string allocator = options_.only.empty() || launch_.is_match ? added_allocator() : "";
    if (const auto file = ElfFile::open(target_.binary);
        file && !(obstacle && Obstacle::takes_no_preload(obstacle->kind))) {
      const auto kind = shim::judge(
          *file, target_.real_binary, target_.found,
          {allocator, join(words_, ",").c_str(), to_pointers(launch_.environment.entries()).data()});
      if (kind == Obstacle::kNone) obstacle.reset();
      if (kind != Obstacle::kNone && kind != target_.found.obstacle) obstacle.emplace(kind, target_.binary);
    }
    if (!launch_.reaches_program() && options_.only.empty()) launch_.notices.clear();
  }

  // The smallest shim that does the job, or none.
  [[nodiscard]] std::string_view choose_shim() const {
    if (!options_.recording.empty()) return options_.sample ? "profile" : "count";
    const Description& description = *launch_.library->description;
    if (launch_.library->prefixed || contains(words_, settings::kUseLibc) ||
        contains(words_, settings::kAlign16)) {
      return settings::kShimThatRoutes;
    }
    if (description.is_libc() && !words_.empty()) return settings::kShimOnLibc;
    // Any library of ours needs the check of children.
    if (description.is_libc())
      return page_helper_.empty() && !spec_.is_direct() && options_.only.empty() ? ""
                                                                                 : settings::kShimForChildren;
    return settings::kShimOnOthers;
  }

  void choose_preloads() {
    Strings& preloads = launch_.preloads;
    for (const std::string_view name : {choose_shim(), page_helper_}) {
      if (!name.empty()) preloads.push_back(own_file(own_library_name(name)));
    }
    if (const std::string allocator = added_allocator(); !allocator.empty()) {
      require_trusted(launch_.library->real_path);
      require_page_size(*launch_.library);
      preloads.push_back(allocator);
    }
    if (!spec_.is_direct()) return;
    std::optional reason = Notice::kDirectNeedsZydis;
    if constexpr (kHasZydis)
      reason = prepare_direct_calls(target_, spec_.direct == Spec::Direct::kEverywhere, launch_.environment);
    if (reason) return launch_.notices.push_back({*reason});
    preloads.push_back(own_file(own_library_name("direct")));
  }

  const Spec& spec_;
  Target target_;
  LaunchOptions options_;
  Launch launch_;
  Strings outer_words_;
  Strings words_;  // For settings::kVariable.
  std::string_view page_helper_;
};

}  // namespace

Command Launch::command(const Target& target) const {
  const Strings entries = environment.entries();
  return shim::with_change(
      is_match ? shim::Change::kForMatch : shim::Change::kNone, to_pointers(entries).data(),
      [&](shim::Variables changed) -> Command {
        return {target.path, target.arguments, {changed, changed + shim::count_variables(changed)}};
      });
}

std::string stock_backend(const Target& target, const Environment& environment) {
  std::string path = preloaded_allocator(environment);
  if (path.empty())
    return target.linked_allocator.empty() ? std::string(glibc_backend().name) : target.linked_allocator;
  const Library preloaded = library_at(path);
  const std::optional<Library> installed = find_installed(*preloaded.description);
  return installed && installed->real_path == preloaded.real_path ? std::string(preloaded.description->name)
                                                                  : path;
}

Launch prepare_launch(const Spec& spec, const Target& target, const LaunchOptions& options,
                      Environment environment) {
  return LaunchBuilder(spec, target, options, std::move(environment)).build();
}

Spec without_idle_modifiers(Spec spec, const Notices& notices) {
  for (const Notice& notice : notices) {
    const auto is = [&](auto... kinds) { return ((notice.kind == kinds) || ...); };
    if (is(Notice::kSettingIgnored))
      std::erase_if(spec.settings, [&](const auto& setting) { return setting.first == notice.subject; });
    if (is(Notice::kKernelHasNoHugePages)) spec.huge_pages.reset();
    if (is(Notice::kKernelHasNoHugePages, Notice::kPrefaultNeedsOtherBackend,
           Notice::kPrefaultNeedsOtherKernel))
      spec.prefault = false;
    if (is(Notice::kDirectNeedsZydis, Notice::kDirectForbidden, Notice::kDirectUnderAudit,
           Notice::kDirectNeedsCache))
      spec.direct = Spec::Direct::kNo;
  }
  return spec;
}

}  // namespace allocswap
