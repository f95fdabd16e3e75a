#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace allocswap::capture {

// The build id of a loaded file, cut to 32 bytes. Empty if it has none.
inline std::span<const uint8_t> find_build_id(std::span<const ElfW(Phdr)> segments, uintptr_t base) {
  const auto padded = [](size_t size) { return (size + 3) & ~size_t{3}; };
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const uintptr_t start = base + segment.p_vaddr;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(start + at);
      const size_t content = at + sizeof *note + padded(note->n_namesz);
      at = content + padded(note->n_descsz);
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && at <= segment.p_memsz) {
        return {reinterpret_cast<const uint8_t*>(start + content), std::min<size_t>(note->n_descsz, 32)};
      }
    }
  }
  return {};
}

}  // namespace allocswap::capture
