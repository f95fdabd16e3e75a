#pragma once

#include <memory>
#include <string>

#include "shim/children/elf_view.h"
#include "support/text.h"

namespace allocswap {

// libelf would cost more to load than a whole swap.
class ElfFile : public ElfView {
 public:
  // Empty if the file cannot be read. A file that is not ELF opens, and has only bytes.
  static std::optional<ElfFile> open(const std::string& path);
  using ElfView::ElfView;

  // The strings of each dynamic entry with this tag, such as DT_NEEDED.
  [[nodiscard]] Strings dynamic_strings(int64_t tag) const;
  // In hexadecimal.
  [[nodiscard]] std::string build_id() const;

 private:
  std::shared_ptr<MappedFile> mapping_;
};

}  // namespace allocswap
