#include "launcher/system/search.h"

#include <cstdlib>

#include "launcher/system/elf_file.h"
#include "launcher/system/environment.h"
#include "processor/processor.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

// The places to try for a command. An empty entry of PATH is the working directory.
Strings program_candidates(const std::string& name) {
  if (name.empty() || contains(name, "/")) return {name};
  const std::string path(std::getenv("PATH") != nullptr ? inherited_variable("PATH") : "/bin:/usr/bin");
  Strings candidates = split(replace_all(cat(":", path, ":"), "::", ":.:"), ":");
  for (std::string& candidate : candidates) candidate += cat("/", name);
  return candidates;
}

bool is_native_library(const std::string& path) {
  const auto start = read_file(path, sizeof(Elf64_Ehdr));
  return processor::is_native(ElfFile::read<Elf64_Ehdr>(start.value_or(""), 0));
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
  for (std::string& folder : split(inherited_variable("LD_LIBRARY_PATH"), ":;"))
    folders.push_back(std::move(folder));
  folders.insert(folders.end(), {"/usr/local/lib", ALLOCSWAP_MULTIARCH_FOLDER, "/usr/lib64", "/usr/lib"});
  for (const std::string& folder : folders) {
    if (std::string path = cat(folder, "/", soname); is_native_library(path)) return path;
  }
  return find_in_loader_cache(soname);
}

}  // namespace allocswap
