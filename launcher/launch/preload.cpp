#include "launcher/launch/preload.h"

#include <functional>

#include "launcher/backend/library.h"
#include "launcher/system/search.h"
#include "launcher/system/trust.h"
#include "shim/loader/settings.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

using recording::is_own_library;
using settings::is_shim;

std::string path_of(const std::string& entry) {
  return contains(entry, "/") ? entry : find_library(entry).value_or("");
}

bool is_allocator(const std::string& entry) {
  const auto file = ElfFile::open(path_of(entry));
  return file && identify_allocator(*file) != nullptr && file->defines("malloc");
}

// The loader splits LD_PRELOAD at spaces and colons, expands "$LIB" and the like, and has no escape.
std::string preloadable(const std::string& path, Environment& environment) {
  constexpr std::string_view kSpecial = " :$";
  if (path.find_first_of(kSpecial) == std::string::npos) return path;
  // LD_LIBRARY_PATH may hold spaces, and needs no file to be written.
  const std::string folder = directory_of(path);
  if (is_own_library(path) && folder.find_first_of(":;$") == std::string::npos) {
    const std::string folders = environment.get("LD_LIBRARY_PATH").value_or("");
    if (!contains(split(folders, ":"), folder)) {
      environment.set("LD_LIBRARY_PATH", folders.empty() ? folder : cat(folders, ":", folder));
    }
    return std::string(base_name(path));
  }
  // Linking the folder keeps a library's $ORIGIN working.
  if (const auto links = cache_folder("links")) {
    const std::string link = cat(*links, "/", std::hash<std::string>()(folder));
    std::string linked = cat(link, "/", base_name(path));
    const bool in_place = symlink(folder.c_str(), link.c_str()) == 0 || read_link(link) == folder;
    if (in_place && linked.find_first_of(kSpecial) == std::string::npos) return linked;
  }
  fail("the loader cannot preload '", path, "', as it has a space, a colon or a $; move or rename it");
}

}  // namespace

std::string own_library_name(std::string_view job) { return cat(recording::kOwnLibraryPrefix, job, ".so"); }

std::string preloaded_allocator(const Environment& environment) {
  for (const std::string& entry :
       split(environment.get("LD_PRELOAD").value_or(""), settings::kPreloadSeparators)) {
    if (!is_own_library(entry) && is_allocator(entry)) return path_of(entry);
  }
  return "";
}

std::string set_preloads(const Strings& paths, bool swaps, Environment& environment, Notices& notices) {
  Strings entries;
  for (const std::string& path : paths) {
    if (is_own_library(path)) require_trusted(path);
    entries.push_back(preloadable(path, environment));
  }
  std::string ours = join(entries, ":");
  const Strings earlier = split(environment.get("LD_PRELOAD").value_or(""), settings::kPreloadSeparators);
  for (const std::string& entry : earlier) {
    if (contains(entries, entry) || (swaps ? is_own_library(entry) : is_shim(entry))) continue;
    if (swaps && is_allocator(entry)) {
      notices.push_back({Notice::kPreloadLeftOut, entry});
    } else {
      entries.push_back(entry);
    }
  }
  if (entries != earlier) environment.set("LD_PRELOAD", join(entries, ":"));
  return ours;
}

}  // namespace allocswap
