#include "launcher/target/target.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/backend/description.h"
#include "launcher/target/search.h"
#include "shim/settings.h"
#include "support/error.h"

namespace allocswap {
namespace {

using Reach = Target::Reach;

void conclude(Target& target, Reach reach, std::string finding) {
  if (target.reach != Reach::kFull) return;
  target.reach = reach;
  target.finding = std::move(finding);
}

// The program that a script's first line leads to, through env too.
std::optional<std::string> interpreter_of(const ElfFile& script, const std::string& path) {
  const std::string_view line = script.bytes().substr(2, 254);
  const Strings words = split(line.substr(0, line.find('\n')), " \t");
  if (words.empty()) return std::nullopt;
  if (access(words[0].c_str(), F_OK) != 0) {
    throw Error(
        cat("cannot run '", path, "': its interpreter '", words[0], "' does not exist; mend its #! line"),
        kExitNotFound);
  }
  if (base_name(words[0]) != "env") return words[0];
  const auto program = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
    return !word.starts_with('-') && !contains(word, "=");
  });
  return program != words.end() ? try_find_program(*program) : std::nullopt;
}

// The loader ignores a preload only when exec really raises the privileges.
void inspect_privileges(Target& target) {
  const char* path = target.binary.c_str();
  struct stat status {};
  if (stat(path, &status) != 0) return;
  const bool setuid = (status.st_mode & S_ISUID) != 0 && status.st_uid != getuid();
  const bool setgid = (status.st_mode & S_ISGID) != 0 && status.st_gid != getgid();
  const bool capable = getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0;
  if (!setuid && !setgid && !capable) return;
  if (struct statvfs mount{}; statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0) return;
  if (!capable && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) return;
  const char* kind = setuid ? "is setuid" : setgid ? "is setgid" : "has file capabilities";
  conclude(target, Reach::kIgnored, cat(kind, ", so the loader ignores preloads"));
}

void inspect_allocators(const ElfFile& file, const Strings& needed, Target& target) {
  const std::vector<std::string_view> imports = file.imports();
  for (const Description* backend : all_backends()) {
    const auto is_its_library = [&](const std::string& name) { return name.starts_with(backend->file_stem); };
    if (!backend->is_libc() && std::any_of(needed.begin(), needed.end(), is_its_library)) {
      target.linked_allocator = backend->name;
    }
    if (target.linked_allocator != backend->name) continue;
    for (const std::string_view name : imports) {
      const auto starts_it = [&](const std::string& prefix) { return name.starts_with(prefix); };
      if (std::any_of(backend->api_prefixes.begin(), backend->api_prefixes.end(), starts_it)) {
        return conclude(target, Reach::kOwnApi,
                        cat("links ", backend->name, " and calls its own API (", name, ")"));
      }
    }
  }
}

}  // namespace

void inspect_binary(const ElfFile& file, Target& target) {
  if (!file.is_elf()) return;
  if (file.is_32_bit()) return conclude(target, Reach::kHarmful, "is a 32-bit program");
  if (!file.is_native())
    return conclude(target, Reach::kHarmful, "is damaged, or built for another processor");
  const bool is_go = !file.note("Go", 4).empty();
  if (file.interpreter().empty() && !file.is_shared_library()) {
    return conclude(target, Reach::kIgnored,
                    is_go ? "is a static Go program, with Go's own heap" : "is statically linked");
  }
  if (contains(file.interpreter(), "musl")) return conclude(target, Reach::kHarmful, "uses musl, not glibc");

  const Strings needed = file.dynamic_strings(DT_NEEDED);
  const auto needs = [&](std::string_view prefix) {
    return std::any_of(needed.begin(), needed.end(),
                       [&](const std::string& name) { return name.starts_with(prefix); });
  };
  if (needs("libasan.") || needs("libtsan.") || needs("liblsan.") || needs("libclang_rt.asan") ||
      file.defines("__interceptor_malloc")) {
    return conclude(target, Reach::kHarmful, "is a sanitizer build, which must keep the sanitizer's malloc");
  }
  if (file.defines("malloc")) return conclude(target, Reach::kHarmful, "has its own malloc built in");
  inspect_allocators(file, needed, target);
  if (is_go) conclude(target, Reach::kPartial, "is a Go program, so only its C code uses malloc");
  target.uses_standard_operators =
      (needs("libstdc++.") || needs("libc++.")) &&
      std::none_of(settings::kReplaceableOperators.begin(), settings::kReplaceableOperators.end(),
                   [&](const char* name) { return file.defines(name); });
}

Target inspect_target(Strings arguments) {
  constexpr int kLongestChain = 5;  // The kernel's limit.
  Target target;
  target.path = target.binary = find_program(arguments.at(0));
  target.arguments = std::move(arguments);
  for (int step = 0; step < kLongestChain; ++step) {
    const auto file = ElfFile::open(target.binary);
    if (file && file->bytes().starts_with("#!")) {
      const auto interpreter = interpreter_of(*file, target.binary);
      if (!interpreter) break;
      target.binary = *interpreter;
      continue;
    }
    if (file) inspect_binary(*file, target);
    inspect_privileges(target);
    break;
  }
  return target;
}

}  // namespace allocswap
