#include "launcher/system/trust.h"

#include <sys/stat.h>

#include "launcher/system/environment.h"
#include "launcher/system/own_files.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

// Whoever owns the running allocswap, or ran sudo, can already act as us.
bool is_trusted_user(uid_t user) {
  if (user == 0 || user == geteuid() || cat(user) == inherited_variable("SUDO_UID")) return true;
  struct stat program {};
  if (stat(own_program().c_str(), &program) == 0 && program.st_uid == user) return true;
  // In a user namespace, the real root's files belong to nobody.
  struct stat root {};
  return stat("/", &root) == 0 && root.st_uid == user;
}

std::optional<std::string> distrust(const std::string& path) {
  for (std::string part = path;; part = directory_of(part)) {
    struct stat status {};
    if (stat(part.c_str(), &status) != 0) return cat("'", part, "' cannot be checked");
    if (!is_trusted_user(status.st_uid)) return cat("'", part, "' belongs to user ", status.st_uid);
    // In a sticky folder only an owner can replace a file.
    const bool sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
    if (!sticky && others_can_write(status)) {
      return cat("other users can write to '", part, "'");
    }
    if (part == "/" || part == ".") return std::nullopt;
  }
}

}  // namespace

void require_trusted(const std::string& path) {
  if (const auto reason = distrust(path)) {
    fail("will not load '", path, "': ", *reason, "; copy it to a folder that only you or root can change");
  }
}

std::optional<std::string> cache_folder(std::string_view name) {
  const Strings parents{std::string(inherited_variable("XDG_CACHE_HOME")),
                        inherited_variable("HOME").empty() ? "" : cat(inherited_variable("HOME"), "/.cache")};
  for (const std::string& parent : parents) {
    const std::string folder = cat(parent, "/allocswap/", name);
    if (!parent.starts_with('/') || !make_directories(folder)) continue;
    auto resolved = real_path(folder);
    struct stat status {};
    if (resolved && stat(resolved->c_str(), &status) == 0 && status.st_uid == geteuid() &&
        !distrust(*resolved)) {
      return resolved;
    }
  }
  return std::nullopt;
}

}  // namespace allocswap
