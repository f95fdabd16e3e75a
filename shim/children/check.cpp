#include "shim/children/check.h"

#include <fcntl.h>
#include <paths.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <span>

#include "kernel/system_call.h"
#include "shim/children/examine.h"
#include "shim/loader/settings.h"

namespace allocswap::shim {
namespace {

using enum ObstacleKinds::Kind;

constinit recording::Header* listed_in = nullptr;
constinit bool is_env_of_match = false;

void list_left_out(std::string_view path, ObstacleKinds::Kind kind) {
  if (listed_in == nullptr) return;
  uint64_t key = kind;
  for (const unsigned char letter : path) key = (key + letter) * 0x9e3779b97f4a7c15;
  for (recording::LeftOut& entry : listed_in->left_out) {
    uint64_t held = 0;
    if (entry.key.compare_exchange_strong(held, key | 1)) {
      entry.kind = kind;
      path.remove_prefix(path.size() - std::min(path.size(), entry.program.size() - 1));
      std::copy(path.begin(), path.end(), entry.program.begin());
    } else if (held != (key | 1)) {
      continue;
    }
    ++entry.runs;
    return;
  }
}

// After chroot, setuid or a change of mounts, the loader might not find our files, and would say so.
[[gnu::noinline]] bool is_out_of_reach(std::string_view preloads, std::string_view allocator) {
  return any_item(preloads, settings::kPreloadSeparators, [&](std::string_view entry) {
    if (!entry.starts_with('/') || (entry != allocator && !recording::is_own_library(entry))) return false;
    ShortPath path;
    path.assign({entry});
    return *path.c_str() != '\0' && is_refused(AT_FDCWD, path.c_str(), R_OK);
  });
}

class ChildCheck {
 public:
  explicit ChildCheck(Variables variables, bool trusts_unreadable = false)
      : variables_(variables), trusts_unreadable_(trusts_unreadable) {
    any_item(value_of("LD_PRELOAD"), settings::kPreloadSeparators, [&](std::string_view entry) {
      if (settings::is_shim(entry)) shim_ = entry;
      return !shim_.empty();
    });
    has_patterns_ = !value_of("LD_PRELOAD", settings::kForMatchPrefix).empty();
  }

  Change follow(int folder, const char* path, char* const* arguments) {
    if (shim_.empty() && listed_in == nullptr) return Change::kNone;
    // ldd would list our libraries.
    if (!shim_.empty() && find_variable("LD_TRACE_LOADED_OBJECTS", variables_) != nullptr)
      return Change::kTakeOut;
    if (is_refused(folder, path, X_OK)) return Change::kNone;
    Change change = Change::kNone;
    follow_to_binary(folder, path, arguments, [&](const char* name, const MappedFile& file, bool is_binary) {
      find_real_path(file, name);
      matches_ = matches_ || matches(name) || matches(real_path_.data());
      if (is_binary) change = decide(ElfView(file.bytes()), static_cast<bool>(file));
    });
    return change;
  }

  Change leave_out(const char* name, ObstacleKind obstacle) const {
    if (shim_.empty()) return Change::kNone;
    if (!has_patterns_ || matches(name)) list_left_out(name, obstacle);
    return Change::kTakeOut;
  }

 private:
  [[nodiscard]] std::string_view value_of(std::string_view name, std::string_view prefix = "") const {
    return or_empty(find_variable(name, variables_, prefix));
  }

  void find_real_path(const MappedFile& file, const char* path) {
    const auto link = path_of_descriptor(file.descriptor());
    long length =
        system_call(SYS_readlinkat, AT_FDCWD, link.data(), real_path_.data(), real_path_.size() - 1);
    if (length < 0)
      length = std::copy_n(path, strnlen(path, real_path_.size() - 1), real_path_.data()) - real_path_.data();
    real_path_[length] = '\0';
  }

  [[nodiscard]] bool matches(const char* path) const {
    if (!has_patterns_) return false;
    const std::span entries(variables_, count_variables(variables_));
    return std::any_of(entries.begin(), entries.end(), [&](const char* entry) {
      const char* equals = std::strchr(entry, '=');
      return std::string_view(entry).starts_with(settings::kPatternPrefix) && equals != nullptr &&
             matches_pattern(equals + 1, path);
    });
  }

  // For the swap that the variables with this prefix ask for.
  [[nodiscard]] ObstacleKind obstacle_to(std::string_view prefix, const ElfView& file,
                                         const Examination& found) const {
    const std::string_view preloads = value_of("LD_PRELOAD", prefix);
    const char* words = find_variable(settings::kVariable, variables_, prefix);
    const std::string_view allocator = added_allocator(preloads, words);
    const ObstacleKind obstacle = judge(file, real_path_.data(), found, {allocator, words, variables_});
    if (ObstacleKinds::is_harmful(obstacle) && ObstacleKinds::takes_no_preload(obstacle)) return obstacle;
    if (is_out_of_reach(preloads, allocator)) return kFilesOutOfReach;
    // This only adds to the report, since the loader sees to it.
    return obstacle != kNone || listed_in == nullptr ? obstacle : examine_privileges(real_path_.data());
  }

  Change decide(const ElfView& file, bool is_readable) {
    const Examination found = examine_binary(file, real_path_.data(), variables_);
    const bool only_checks_children = has_patterns_ && shim_.ends_with(settings::kChildrenOnlyLibrary);
    const bool is_wanted = !has_patterns_ || matches_ || is_env_of_match;
    ObstacleKind obstacle = is_readable ? obstacle_to("", file, found) : kUnreadable;
    if (only_checks_children && !ObstacleKinds::takes_no_preload(obstacle)) obstacle = kNone;
    if (shim_.empty() && !ObstacleKinds::is_left_out(obstacle)) obstacle = kEnvironmentCleared;
    if (obstacle == kUnreadable && trusts_unreadable_) return Change::kNone;
    if (ObstacleKinds::is_left_out(obstacle)) {
      if (is_wanted) list_left_out(real_path_.data(), obstacle);
      return ObstacleKinds::is_harmful(obstacle) && !shim_.empty() ? Change::kTakeOut : Change::kNone;
    }
    if (has_patterns_ && is_wanted) {
      obstacle = obstacle_to(settings::kForMatchPrefix, file, found);
      if (!ObstacleKinds::is_left_out(obstacle)) return Change::kForMatch;
      list_left_out(real_path_.data(), obstacle);
    }
    return Change::kNone;
  }

  Variables variables_;
  bool trusts_unreadable_;
  std::string_view shim_;
  bool has_patterns_ = false;
  bool matches_ = false;
  std::array<char, 512> real_path_;
};

}  // namespace

void start_checking_children(recording::Header* recording) {
  const bool leaves_children_alone = find_setting(settings::kNoChildren) != nullptr;
  // A script may name env as its interpreter, and means the program that env starts.
  const bool is_env =
      std::string_view(program_invocation_short_name) == "env" &&
      !std::string_view(reinterpret_cast<const char*>(getauxval(AT_EXECFN))).ends_with("/env");
  is_env_of_match = end_match() && is_env;
  if (is_env || !leaves_children_alone) {
    listed_in = recording;
  } else {
    take_out_of_own_environment();
  }
}

// Any other error is a filter's, which says nothing about the file.
bool is_refused(int folder, const char* path, int access) {
  return system_call(SYS_faccessat, folder, path, access) != 0 && errno != EPERM && errno != ENOSYS;
}

bool can_check_children() {
  return would_survive(calls_of_new_program()) && would_survive(calls_of_recorder()) &&
         would_survive(calls_of_threads());
}

Change leave_out_of_sandbox(const char* name, Variables variables) {
  return ChildCheck(variables).leave_out(name != nullptr ? name : "", kSandbox);
}

// A lack of descriptors or of memory passes, and must not cost every later child its preload.
Change check_shell() { return ChildCheck(environ, true).follow(AT_FDCWD, _PATH_BSHELL, nullptr); }

Change check_child(int folder, const char* path, char* const* arguments, Variables variables) {
  return path != nullptr ? ChildCheck(variables).follow(folder, path, arguments) : Change::kNone;
}

}  // namespace allocswap::shim
