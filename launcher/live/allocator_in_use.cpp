#include "launcher/live/allocator_in_use.h"

#include <algorithm>
#include <functional>
#include <set>

#include "launcher/backend/library.h"
#include "shim/attach/visit.h"
#include "shim/loader/settings.h"
#include "support/file.h"

namespace allocswap {
namespace {

// A link, the soname and the file itself differ only after this.
std::string stem_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return std::string(name.substr(0, name.find(".so")));
}

const Description* known_by_name(std::string_view path) {
  for (const Description* description : all_backends()) {
    for (const std::string& soname : description->sonames) {
      if (stem_of(soname) == stem_of(path)) return description;
    }
  }
  return nullptr;
}

// Empty if a server has written its title over it.
std::optional<Strings> read_environment(pid_t pid) {
  const std::optional<std::string> text = read_file(cat("/proc/", pid, "/environ"));
  if (!text || text->empty()) return text ? std::optional(Strings()) : std::nullopt;
  const size_t end = text->find_first_of({"= \0", 3});
  if (end == 0 || end == std::string::npos || (*text)[end] != '=') return std::nullopt;
  Strings entries;
  for (const std::string& entry : split(*text, {"\0", 1})) {
    // glibc 2.36 cuts this variable at each colon.
    if (entry.starts_with("glibc.") && !entries.empty() && entries.back().starts_with("GLIBC_TUNABLES=")) {
      entries.back() += ":" + entry;
    } else {
      entries.push_back(entry);
    }
  }
  return entries;
}

// Other variables may hold secrets, even those with a name such as MALLOC_PASSWORD.
bool is_setting_of(const Description& allocator, std::string_view entry) {
  const std::string name = lower_case(entry.substr(0, entry.find('=')));
  if (name == lower_case(settings::kVariable)) return !entry.ends_with(cat("=", settings::kNoAllocator));
  if (&allocator == &jemalloc_backend()) return name == "malloc_conf";
  if (allocator.is_libc() && name == "glibc_tunables") return true;
  const std::string_view prefix = allocator.is_libc() ? "malloc_" : allocator.setting_prefix;
  return std::any_of(allocator.settings.begin(), allocator.settings.end(), [&](const Setting& setting) {
    const auto is = [&](std::string_view key) {
      return name == cat(prefix, key) || name == cat(prefix, key, "_");
    };
    return is(setting.name) || is(setting.earlier_name);
  });
}

class Lookup {
 public:
  Lookup(pid_t pid, const std::vector<LoadedFile>& files)
      : files_(files),
        entries_(read_environment(pid)),
        environment_(entries_.value_or(Strings())),
        jemalloc_link_(read_link(cat("/proc/", pid, "/root/etc/malloc.conf"))) {
    preloads_ = split(cat(environment_.get("LD_PRELOAD").value_or(""), " ",
                          read_file(cat("/proc/", pid, "/root/etc/ld.so.preload")).value_or("")),
                      " :\n\t");
  }

  AllocatorInUse find() {
    const auto program = std::find_if(files_.begin(), files_.end(), std::mem_fn(&LoadedFile::is_program));
    const auto libc = std::find_if(files_.rbegin(), files_.rend(), std::mem_fn(&LoadedFile::is_libc));
    const LoadedFile& first = program != files_.end() ? *program : files_[0];
    if (libc == files_.rend()) {
      const auto musl = std::find_if(files_.begin(), files_.end(), [](const LoadedFile& file) {
        return contains(base_name(file.path), "musl") || base_name(file.path) == "libc.so";
      });
      return musl != files_.end() ? describe(*musl, AllocatorInUse::kStock)
                                  : describe(first, AllocatorInUse::kStatic);
    }
    if (defines_malloc(first)) return describe(first, AllocatorInUse::kBuiltIn);
    if (const LoadedFile* preloaded = find_preloaded(*libc))
      return describe(*preloaded, is_swapped() ? AllocatorInUse::kSwap : AllocatorInUse::kPreload);
    const LoadedFile* linked = has_word(settings::kUseLibc) ? nullptr : find_linked(first);
    if (linked != nullptr && !linked->is_libc()) return describe(*linked, AllocatorInUse::kLinked);
    const bool is_tuned = contains(environment_.changed_names(), "GLIBC_TUNABLES");
    return describe(
        *libc, is_tuned || has_word(settings::kUseLibc) ? AllocatorInUse::kSwap : AllocatorInUse::kStock);
  }

 private:
  [[nodiscard]] bool has_word(std::string_view word) const {
    return contains(split(environment_.get(settings::kVariable).value_or(""), ","), word);
  }

  [[nodiscard]] bool is_swapped() const {
    return !has_word(settings::kNoAllocator) &&
           (contains(environment_.changed_names(), "LD_PRELOAD") ||
            std::any_of(files_.begin(), files_.end(), [](const LoadedFile& file) {
              return settings::is_shim(file.path) && base_name(file.path) != kVisitorLibrary;
            }));
  }

  [[nodiscard]] bool defines_malloc(const LoadedFile& file) const {
    if (recording::is_own_library(file.path) || file.is_loader()) return false;
    const std::optional<ElfFile> content = file.open();
    if (!content) return known_by_name(file.path) != nullptr;
    // A wrapper, such as a tracer, hands the call on. Our shim also reaches a build with a prefix.
    return content->defines("malloc")
               ? content->defines("malloc_usable_size") || file.is_program
               : !file.is_program && is_swapped() && identify_allocator(*content) != nullptr;
  }

  [[nodiscard]] const LoadedFile* named(std::string_view name) const {
    const auto file = std::find_if(files_.rbegin(), files_.rend(), [&](const LoadedFile& each) {
      return stem_of(each.path) == stem_of(name);
    });
    return file != files_.rend() ? &*file : nullptr;
  }

  static Strings needs_of(const LoadedFile& file) {
    const std::optional<ElfFile> content = file.open();
    return content ? content->dynamic_strings(DT_NEEDED) : Strings();
  }

  // The loader maps preloads before libc, and so above it. That tells them where their names do not.
  [[nodiscard]] const LoadedFile* find_preloaded(const LoadedFile& libc) const {
    bool are_all_named = entries_.has_value();
    for (const std::string& name : preloads_) {
      const LoadedFile* file = named(name);
      if (file != nullptr && !file->is_libc() && defines_malloc(*file)) return file;
      are_all_named = are_all_named && file != nullptr;
    }
    if (are_all_named) return nullptr;
    std::set<std::string> needed;
    for (const LoadedFile& file : files_) {
      for (const std::string& name : needs_of(file)) needed.insert(stem_of(name));
    }
    for (auto file = files_.rbegin(); file->start > libc.start; ++file) {
      if (!needed.contains(stem_of(file->path)) && defines_malloc(*file)) return &*file;
    }
    return nullptr;
  }

  // Breadth first, as the loader searches.
  [[nodiscard]] const LoadedFile* find_linked(const LoadedFile& program) const {
    std::vector queue{&program};
    for (size_t index = 0; index < queue.size(); ++index) {
      if (queue[index]->is_libc() || defines_malloc(*queue[index])) return queue[index];
      for (const std::string& name : needs_of(*queue[index])) {
        const LoadedFile* file = named(name);
        if (file != nullptr && std::find(queue.begin(), queue.end(), file) == queue.end())
          queue.push_back(file);
      }
    }
    return nullptr;
  }

  [[nodiscard]] AllocatorInUse describe(const LoadedFile& file, AllocatorInUse::Route route) const {
    AllocatorInUse found;
    found.route = route;
    found.path = file.path;
    found.title = base_name(file.path);
    found.is_outdated = file.is_deleted;
    const std::optional<ElfFile> content = file.open();
    if (const Description* known = content ? identify_allocator(*content) : known_by_name(file.path)) {
      // It may be another glibc than ours.
      const Version version = !content           ? Version{}
                              : known->is_libc() ? Version::after(*content, "release version ")
                                                 : known->read_version(*content, file.path);
      found.description = known;
      found.title = cat(known->name, version.is_known() ? " " + version.text() : "");
    }
    if (entries_) {
      std::copy_if(entries_->begin(), entries_->end(), std::back_inserter(found.settings.emplace()),
                   [&](const std::string& entry) { return is_setting_of(*found.description, entry); });
      if (found.description == &jemalloc_backend() && !jemalloc_link_.empty())
        found.settings->push_back(cat("/etc/malloc.conf=", jemalloc_link_));
    }
    for (const std::string& name : preloads_) {
      const Description* known = known_by_name(name);
      if (known != nullptr && (known != found.description || route == AllocatorInUse::kBuiltIn))
        found.idle_preloads.push_back(name);
      const LoadedFile* loaded = named(name);
      if (known == nullptr && loaded != nullptr && !recording::is_own_library(name) && !loaded->open())
        found.unreadable_preloads.push_back(name);
    }
    found.has_page_helper = std::any_of(files_.begin(), files_.end(), [](const LoadedFile& each) {
      return base_name(each.path).starts_with(cat(recording::kOwnLibraryPrefix, "thp-"));
    });
    return found;
  }

  const std::vector<LoadedFile>& files_;
  std::optional<Strings> entries_;
  Environment environment_;
  std::string jemalloc_link_;
  Strings preloads_;
};

}  // namespace

AllocatorInUse find_allocator_in_use(pid_t pid, const std::vector<LoadedFile>& files) {
  return Lookup(pid, files).find();
}

}  // namespace allocswap
