#include "launcher/launch/target.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/backend/description.h"
#include "launcher/system/search.h"
#include "shim/settings.h"
#include "support/error.h"

namespace allocswap {
namespace {

// The first one found stands.
void conclude(Target& target, Obstacle::Kind kind, std::string_view symbol = "") {
  if (!target.obstacle) target.obstacle = {kind, target.binary, target.linked_allocator, std::string(symbol)};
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
  conclude(target, setuid ? Obstacle::kSetuid : setgid ? Obstacle::kSetgid : Obstacle::kCapabilities);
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
      if (std::any_of(backend->api_prefixes.begin(), backend->api_prefixes.end(), starts_it))
        return conclude(target, Obstacle::kOwnApi, name);
    }
  }
}

}  // namespace

void inspect_binary(const ElfFile& file, Target& target) {
  if (!file.is_elf()) return;
  if (file.is_32_bit()) return conclude(target, Obstacle::k32Bit);
  if (!file.is_native()) return conclude(target, Obstacle::kForeign);
  const bool is_go = !file.note("Go", 4).empty();
  if (file.interpreter().empty() && !file.is_shared_library())
    return conclude(target, is_go ? Obstacle::kStaticGo : Obstacle::kStatic);
  if (contains(file.interpreter(), "musl")) return conclude(target, Obstacle::kMusl);

  const Strings needed = file.dynamic_strings(DT_NEEDED);
  const auto needs = [&](std::string_view prefix) {
    return std::any_of(needed.begin(), needed.end(),
                       [&](const std::string& name) { return name.starts_with(prefix); });
  };
  if (needs("libasan.") || needs("libtsan.") || needs("liblsan.") || needs("libclang_rt.asan") ||
      file.defines("__interceptor_malloc")) {
    return conclude(target, Obstacle::kSanitizer);
  }
  if (file.defines("malloc")) return conclude(target, Obstacle::kOwnMalloc);
  inspect_allocators(file, needed, target);
  if (is_go) conclude(target, Obstacle::kGoWithC);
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
