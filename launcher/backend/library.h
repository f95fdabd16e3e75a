// An allocator as it is installed here.
#pragma once

#include <optional>
#include <string>

#include "launcher/backend/description.h"

namespace allocswap {

struct Library {
  const Description* description = nullptr;
  std::string path;       // The soname's link where there is one, so that it outlives an upgrade.
  std::string real_path;  // With links followed.
  bool prefixed = false;  // It exports PREFIXmalloc, and no malloc.

  // Read on demand: for some allocators that means searching the file.
  [[nodiscard]] Version version() const;
  [[nodiscard]] bool lacks_huge_pages() const;
  // "mimalloc 2.0.9"
  [[nodiscard]] std::string title() const;
};

std::optional<Library> find_installed(const Description& description);
// `backend` is a name or a path. Fails, with the cure, if it is missing or no allocator.
Library open_library(const std::string& backend);
// Null if the file is none of the allocators that we know.
const Description* identify_allocator(const ElfFile& file);
// An allocator that the program runs on without us. It need not be fit to be swapped in.
Library library_at(const std::string& path);

}  // namespace allocswap
