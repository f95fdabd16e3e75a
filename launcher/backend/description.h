// All that allocswap knows of one allocator. To add one, describe it and list it in description.cpp.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/backend/notice.h"
#include "launcher/backend/spec.h"
#include "launcher/system/elf_file.h"
#include "launcher/system/environment.h"

namespace allocswap {

struct Version {
  int major = 0, minor = 0, patch = 0;

  // Reads "2.10" or "5.3.0-0-g..." from the start of `text`.
  static Version parse(std::string_view text);
  // The version that follows `marker` somewhere in the file, or 0.0.0.
  static Version after(const ElfFile& file, std::string_view marker);
  [[nodiscard]] bool is_known() const { return major > 0; }
  [[nodiscard]] std::string text() const;
  friend auto operator<=>(const Version&, const Version&) = default;  // NOLINT(modernize-use-nullptr)
};

// One of the allocator's own settings.
struct Setting {
  enum Kind { kBoolean, kInteger, kBytes, kMilliseconds, kNumber, kChoice, kText };

  std::string_view name;
  Kind kind = kInteger;
  int64_t least = 0;
  int64_t most = INT64_MAX / 2;
  std::string_view choices = {};  // Separated by spaces.
  Version since = {};
  Version until = {10000};
  std::string_view earlier_name = {};  // What it was called before `since`.
  // Outside these versions it is accepted, and has no effect.
  Version heeded_since = {};
  Version heeded_until = {10000};
  int64_t highest_heeded = most;  // A value from here to `most` is lowered, or it would be ignored.
};

// What a spec's modifiers mean for one version of an allocator.
struct Presets {
  Values values;
  std::string_view page_helper;  // One of our libraries, for an allocator that needs help with +thp.
  bool release_call_works = true;
  Notices notices;
};

// What an allocator does about huge pages when it is given no setting.
enum class PageHabit { kFollowsKernel, kAsksForThem, kTurnsThemOff };

// What the allocation summary tells `tune` about a program.
struct AllocationPattern {
  bool threaded = false;
  bool large_blocks = false;
  bool frequent_calls = false;
};

// A step for `tune` to try: modifiers that go together, and when they could matter.
struct Knob {
  enum Aim { kSpeed, kMemory };
  Aim aim;
  std::string_view modifiers;
  bool AllocationPattern::*needs = nullptr;
  bool opens = false;  // The backend has no chance without it, so it is turned from the first round.
};

struct Description {
  struct Packages {
    std::string_view debian, fedora, arch;
  };

  std::string_view name;
  Strings sonames;  // Newest first.
  Packages packages;
  bool compared_by_default = true;
  std::string_view marker;                 // A symbol by which to know any build of it.
  std::string_view huge_page_marker = {};  // Text that a build lacks if it was made without huge pages.
  std::string_view prefix;                 // For a build that exports only PREFIXmalloc and so on.
  bool has_fixed_page_size = false;        // A build refuses to start on larger pages than it was made for.
  bool has_keep_and_lean = true;
  bool maps_ahead = false;  // It maps its heap in large steps, which +prefault needs.
  Version newest_known;
  Version (*read_version)(const ElfFile& file, const std::string& path);
  std::span<const Setting> settings;
  std::string_view setting_prefix;  // In the allocator's own spelling of a setting, which users may keep.
  std::string_view true_word = "1", false_word = "0";
  Presets (*presets)(const Spec& spec, Version version);
  void (*write)(const Values& values, Environment& environment);
  std::vector<Knob> (*knobs)(Version version);
  PageHabit (*page_habit)(Version version) = [](Version) { return PageHabit::kFollowsKernel; };

  [[nodiscard]] bool is_libc() const;
  // Those of "thp" and "nothp" that change something for this version, under the kernel's `mode`.
  [[nodiscard]] Strings page_modifiers(Version version, std::string_view mode) const;
};

const Description& glibc_backend();
const Description& tcmalloc_backend();
const Description& jemalloc_backend();
const Description& mimalloc_backend();
const Description& tbbmalloc_backend();
// For any other malloc library. It is not among all_backends().
const Description& unknown_backend();
const std::vector<const Description*>& all_backends();

// For `write`: one variable for each setting, or all in one list that keeps the user's other items.
void write_each(const Values& values, std::string_view prefix, Environment& environment);
struct ListSyntax {
  std::string_view variable, key_prefix, between_key_and_value, between_items;
};
void write_list(const Values& values, const ListSyntax& syntax, Environment& environment);

}  // namespace allocswap
