#include "launcher/backend/library.h"

#include <algorithm>

#include "launcher/target/search.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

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
    fail("'", path, "' is not a whole 64-bit x86 shared library; give the path of an allocator's .so file");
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

std::string release_field(std::string_view name) {
  for (const std::string& line : split(read_file("/etc/os-release").value_or(""), "\n")) {
    if (line.starts_with(cat(name, "="))) return replace_all(line.substr(name.size() + 1), "\"", "");
  }
  return "";
}

bool is_distribution(std::string_view family) {
  return contains(split(cat(release_field("ID"), " ", release_field("ID_LIKE")), " "), family);
}

}  // namespace

Version Library::version() const {
  const auto file = ElfFile::open(real_path);
  return file ? description->read_version(*file, real_path) : Version{};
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

std::string allocator_title(const std::string& path) {
  const auto file = ElfFile::open(path);
  const Description* known = file ? identify_allocator(*file) : nullptr;
  return Library{known != nullptr ? known : &unknown_backend(), path, path}.title();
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
    fail(backend, " is not installed; run '", install_command(*description),
         "', or give the path of a build");
  }
  return inspect_library(backend);
}

std::string package_name(const Description& description) {
  if (is_distribution("fedora")) return std::string(description.packages.fedora);
  if (is_distribution("arch")) return std::string(description.packages.arch);
  // Later releases renamed two packages.
  const double release = to_number(release_field("VERSION_ID")).value_or(99);
  const bool is_ubuntu = is_distribution("ubuntu");
  const std::string_view package = description.packages.debian;
  if (package == "libtcmalloc-minimal4" && release >= (is_ubuntu ? 24 : 13)) return cat(package, "t64");
  if (package == "libmimalloc2.0" && release >= (is_ubuntu ? 25.1 : 13)) return "libmimalloc3";
  return std::string(package);
}

std::string install_command(const Description& description) {
  const char* installer = is_distribution("fedora") ? "dnf install"
                          : is_distribution("arch") ? "pacman -S"
                                                    : "apt install";
  return cat("sudo ", installer, " ", package_name(description));
}

std::string kernel_huge_page_mode() {
  const std::string modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  const size_t open = modes.find('[');
  return open == std::string::npos ? "unavailable" : modes.substr(open + 1, modes.find(']') - open - 1);
}

}  // namespace allocswap
