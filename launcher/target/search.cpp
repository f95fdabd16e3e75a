#include "launcher/target/search.h"

#include <sys/stat.h>

#include <cstdlib>

#include "launcher/target/elf_file.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The places to try for a command. An empty entry of PATH is the working directory.
Strings program_candidates(const std::string& name) {
  if (name.empty() || contains(name, "/")) return {name};
  const std::string path(std::getenv("PATH") != nullptr ? variable("PATH") : "/bin:/usr/bin");
  Strings candidates = split(replace_all(cat(":", path, ":"), "::", ":.:"), ":");
  for (std::string& candidate : candidates) candidate += cat("/", name);
  return candidates;
}

bool is_native_library(const std::string& path) {
  const auto start = read_file(path, sizeof(Elf64_Ehdr));
  const auto header = ElfFile::read<Elf64_Ehdr>(start.value_or(""), 0);
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_X86_64;
}

// The cache holds each library's full path as a string, which is all that we need of its format.
std::optional<std::string> find_in_loader_cache(std::string_view soname) {
  static const std::optional<ElfFile> cache = ElfFile::open("/etc/ld.so.cache");
  const std::string_view bytes = cache ? cache->bytes() : "";
  const std::string ending = cat("/", soname) + '\0';
  for (size_t at = bytes.find(ending); at != std::string_view::npos; at = bytes.find(ending, at + 1)) {
    const size_t start = bytes.find('/', bytes.rfind('\0', at) + 1);
    std::string path(bytes.substr(start, at + ending.size() - 1 - start));
    if (is_native_library(path)) return path;
  }
  return std::nullopt;
}

const std::string& own_program() {
  static const std::string path = read_link("/proc/self/exe");
  return path;
}

// Whoever owns the running allocswap, or ran sudo, can already act as us.
bool is_trusted_user(uid_t user) {
  if (user == 0 || user == geteuid() || cat(user) == variable("SUDO_UID")) return true;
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
    // A user's private group has that user's number. In a sticky folder only an owner can replace a file.
    const bool shared_group =
        (status.st_mode & S_IWGRP) != 0 && status.st_gid != status.st_uid && status.st_gid != 0;
    const bool sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
    if (!sticky && (shared_group || (status.st_mode & S_IWOTH) != 0)) {
      return cat("other users can write to '", part, "'");
    }
    if (part == "/" || part == ".") return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> try_find_program(const std::string& name) {
  for (std::string& candidate : program_candidates(name)) {
    if (access(candidate.c_str(), X_OK) == 0 && is_regular_file(candidate)) return std::move(candidate);
  }
  return std::nullopt;
}

std::string find_program(const std::string& name) {
  if (auto path = try_find_program(name)) return *path;
  for (const std::string& candidate : program_candidates(name)) {
    if (access(candidate.c_str(), F_OK) != 0) continue;
    const char* cause =
        is_regular_file(candidate) ? "it is not executable; try chmod +x" : "it is not a file";
    throw Error(cat("cannot run '", candidate, "': ", cause), kExitCannotRun);
  }
  const std::string cure = contains(name, " ") ? "COMMAND gets no shell, so leave out the quotes or use sh -c"
                           : contains(name, "=")   ? "to set a variable, put env in front"
                           : contains(name, "/")   ? "check the path"
                           : is_regular_file(name) ? cat("did you mean ./", name, "?")
                                                   : "check the spelling and PATH";
  throw Error(cat("command '", name, "' not found; ", cure), kExitNotFound);
}

std::optional<std::string> find_library(std::string_view soname, const Strings& first) {
  Strings folders = first;
  for (std::string& folder : split(variable("LD_LIBRARY_PATH"), ":;")) folders.push_back(std::move(folder));
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"});
  for (const std::string& folder : folders) {
    if (std::string path = cat(folder, "/", soname); is_native_library(path)) return path;
  }
  return find_in_loader_cache(soname);
}

void require_trusted(const std::string& path) {
  if (const auto reason = distrust(path)) {
    fail("will not load '", path, "': ", *reason, "; copy it to a folder that only you or root can change");
  }
}

std::string own_file(std::string_view name) {
  const std::string folder = directory_of(own_program());
  // The build tree, the tools program's own folder, and the installed place as seen from bindir.
  for (const char* relative : {"/shim/", "/", "/" ALLOCSWAP_PRIVATE_DIR_FROM_BINDIR "/"}) {
    const std::string path = cat(folder, relative, name);
    if (access(path.c_str(), F_OK) == 0)
      return contains(path, "/../") ? real_path(path).value_or(path) : path;
  }
  fail("cannot find ", name, " near '", folder, "'; build or install allocswap again, and mount /proc");
}

std::optional<std::string> cache_folder(std::string_view name) {
  const Strings parents{std::string(variable("XDG_CACHE_HOME")),
                        variable("HOME").empty() ? "" : cat(variable("HOME"), "/.cache")};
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
