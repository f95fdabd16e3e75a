#include "launcher/backend/library.h"

#include <algorithm>

#include "launcher/backend/packages.h"
#include "launcher/system/search.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

Library inspect_library(const std::string& path) {
  const auto file = ElfFile::open(path);
  if (!file) {
    fail("cannot read the library '", path,
         "': ", access(path.c_str(), R_OK) != 0 ? std::strerror(errno) : "it is not a file",
         "; give the path of an allocator's .so file, or see 'allocswap backends'");
  }
  const auto is_whole = [&](const Elf64_Phdr& segment) {
    return segment.p_type != PT_LOAD || segment.p_offset + segment.p_filesz <= file->bytes().size();
  };
  if (!file->is_shared_library() ||
      !std::all_of(file->segments().begin(), file->segments().end(), is_whole)) {
    fail("'", path,
         "' is not a whole shared library for this processor; give the path of an allocator's .so file");
  }
  const Description* known = identify_allocator(*file);
  Library library{known != nullptr ? known : &unknown_backend(), path, real_path(path).value_or(path)};
  library.prefixed = !file->defines("malloc");
  const std::string_view prefix = library.prefixed ? library.description->prefix : "";
  for (const char* function :
       {"malloc", "free", "calloc", "realloc", "posix_memalign", "malloc_usable_size"}) {
    if (file->defines(cat(prefix, function))) continue;
    const char* cure = file->defines("scalable_malloc") ? "use libtbbmalloc_proxy.so.2, which is beside it"
                                                        : "give a library that replaces malloc";
    fail("'", path, "' is no allocator: it does not define ", function, "; ", cure);
  }
  return library;
}

}  // namespace

Version Library::version() const {
  const auto file = ElfFile::open(real_path);
  return file ? description->read_version(*file, real_path) : Version{};
}

bool Library::lacks_huge_pages() const {
  const auto file = description->huge_page_marker.empty() ? std::nullopt : ElfFile::open(real_path);
  return file && !contains(file->bytes(), description->huge_page_marker);
}

std::string Library::title() const {
  if (description == &unknown_backend()) return std::string(base_name(path));
  const Version number = version();
  return number.is_known() ? cat(description->name, " ", number.text()) : std::string(description->name);
}

const Description* identify_allocator(const ElfFile& file) {
  for (const Description* description : all_backends()) {
    if (file.defines(description->marker)) return description;
  }
  return nullptr;
}

Library library_at(const std::string& path) {
  const auto file = ElfFile::open(path);
  const Description* known = file ? identify_allocator(*file) : nullptr;
  return {known != nullptr ? known : &unknown_backend(), path, real_path(path).value_or(path)};
}

std::optional<Library> find_installed(const Description& description) {
  for (const std::string& soname : description.sonames) {
    if (const auto path = find_library(soname)) return inspect_library(*path);
  }
  return std::nullopt;
}

Library open_library(const std::string& backend) {
  for (const Description* description : all_backends()) {
    if (description->name != backend) continue;
    if (auto library = find_installed(*description)) return *library;
    fail(backend, " is not installed: ", install_hint(*description), ", or give the path of a build");
  }
  return inspect_library(backend);
}

}  // namespace allocswap
