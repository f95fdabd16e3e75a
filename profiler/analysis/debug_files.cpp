#include "profiler/analysis/debug_files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "shim/children/elf_view.h"
#include "support/clock.h"
#include "support/file.h"

namespace allocswap {
namespace {

// A stripped copy has the same build id.
bool has_symbols(const std::string& path) {
  const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_SYMTAB)
      return true;
  }
  return false;
}

}  // namespace

std::string build_id_of(const std::string& path) {
  return hexadecimal(
      slice(ElfView(MappedFile(AT_FDCWD, path.c_str()).bytes()).note("GNU", NT_GNU_BUILD_ID), 0, 32));
}

DebugFiles::DebugFiles(Strings folders) : folders_(folders), unlisted_(std::move(folders)) {
  folders_.emplace_back("/usr/lib/debug");
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  asks_servers_ = servers != nullptr && *servers != '\0';
}

std::optional<std::string> DebugFiles::find(const ModuleFile& module, const std::string& link) {
  const std::string& id = module.build_id;
  const std::string name(base_name(module.path));
  const std::string home = directory_of(real_path(module.path).value_or(module.path));
  const std::string linked = link.empty() ? cat(name, ".debug") : link;
  Strings places{cat(home, "/", linked), cat(home, "/.debug/", linked),
                 cat("/usr/lib/debug", home, "/", linked)};
  // The user chose the other folders, but anyone may have put a file beside a program in /tmp.
  struct stat code {};
  stat(module.path.c_str(), &code);
  std::erase_if(places, [&](const std::string& place) {
    struct stat found {};
    return stat(place.c_str(), &found) != 0 || !is_written_only_by(found, code.st_uid);
  });
  if (id.size() >= 4) {
    for (const std::string& folder : folders_) {
      places.insert(places.end(), {cat(folder, "/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug"),
                                   cat(folder, "/", linked), cat(folder, "/", name)});
    }
  } else if (link.empty()) {
    return std::nullopt;
  }
  for (const std::string& place : places) {
    if (is_regular_file(place) && build_id_of(place) == id) return place;
  }
  if (auto found = id.size() >= 4 ? find_under_any_name(id) : std::nullopt) return found;
  return asks_servers() && id.size() >= 4 ? download(id) : std::nullopt;
}

std::optional<std::string> DebugFiles::find_under_any_name(const std::string& build_id) {
  namespace fs = std::filesystem;
  constexpr size_t kMostFiles = 50'000;
  for (const std::string& folder : std::exchange(unlisted_, {})) {
    std::error_code failure;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, failure);
    for (size_t count = 0; entry != end(entry) && count < kMostFiles; entry.increment(failure), ++count) {
      if (is_regular_file(entry->path())) by_build_id_.emplace(build_id_of(entry->path()), entry->path());
    }
  }
  for (auto [file, last] = by_build_id_.equal_range(build_id); file != last; ++file) {
    if (has_symbols(file->second)) return file->second;
  }
  return std::nullopt;
}

// The client is optional, and loading it with libcurl costs more than a report.
std::optional<std::string> DebugFiles::download(const std::string& build_id) {
  constexpr int kPatienceSeconds = 10;
  setenv("DEBUGINFOD_TIMEOUT", cat(kPatienceSeconds).c_str(), 0);
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
  if (library == nullptr) return std::nullopt;
  static void* const client = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"))();
  auto* ask =
      reinterpret_cast<int (*)(void*, const char*, int, char**)>(dlsym(library, "debuginfod_find_debuginfo"));
  const double started = now();
  char* path = nullptr;
  const Descriptor file(client != nullptr ? ask(client, build_id.c_str(), 0, &path) : -1);
  const std::unique_ptr<char, void (*)(void*)> owned(path, std::free);
  // A server that was silent once would be so for every file.
  if (!file && now() - started > 0.9 * kPatienceSeconds) asks_servers_ = false;
  return file && build_id_of(path) == build_id ? std::optional<std::string>(path) : std::nullopt;
}

}  // namespace allocswap
