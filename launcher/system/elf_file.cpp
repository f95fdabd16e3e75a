#include "launcher/system/elf_file.h"

#include <fcntl.h>

namespace allocswap {

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  auto mapping = std::make_shared<MappedFile>(AT_FDCWD, path.c_str());
  if (!*mapping) return std::nullopt;
  mapping->close();
  ElfFile opened(mapping->bytes());
  opened.mapping_ = std::move(mapping);
  return opened;
}

Strings ElfFile::dynamic_strings(int64_t tag) const {
  Strings found;
  any_string(tag, [&](std::string_view text) { return found.emplace_back(text), false; });
  return found;
}

std::string ElfFile::build_id() const { return hexadecimal(note("GNU", NT_GNU_BUILD_ID).substr(0, 32)); }

}  // namespace allocswap
