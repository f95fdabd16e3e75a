#pragma once

#include <elf.h>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace allocswap {

// Reads what the loader would: program headers and dynamic symbols. Every read is checked against the
// file's size, so a damaged file gives empty answers. libelf would cost more to load than a whole swap.
class ElfFile {
 public:
  // Empty if the file cannot be read. A file that is not ELF opens, and has only bytes.
  static std::optional<ElfFile> open(const std::string& path);
  // `bytes` must outlive the object.
  explicit ElfFile(std::string_view bytes);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool is_elf() const { return bytes_.starts_with(ELFMAG); }
  [[nodiscard]] bool is_32_bit() const { return is_elf() && read<uint8_t>(EI_CLASS) == ELFCLASS32; }
  // 64-bit x86. The rest of this class answers only for such files.
  [[nodiscard]] bool is_native() const { return !segments_.empty(); }
  [[nodiscard]] bool is_shared_library() const;
  [[nodiscard]] const std::vector<Elf64_Phdr>& segments() const { return segments_; }

  [[nodiscard]] std::string_view interpreter() const;
  [[nodiscard]] uint64_t dynamic_value(int64_t tag) const;
  // The strings of each dynamic entry with this tag, such as DT_NEEDED.
  [[nodiscard]] Strings dynamic_strings(int64_t tag) const;
  [[nodiscard]] std::string_view note(std::string_view owner, uint32_t type) const;
  // In hexadecimal.
  [[nodiscard]] std::string build_id() const;

  [[nodiscard]] std::optional<Elf64_Sym> find_symbol(std::string_view name) const;
  [[nodiscard]] bool defines(std::string_view name) const;
  // The symbols that must come from elsewhere. Weak references are left out.
  [[nodiscard]] std::vector<std::string_view> imports() const;
  // From a virtual address to the end of its segment.
  [[nodiscard]] std::string_view at_address(uint64_t address) const;

  template <typename T>
  static T read(std::string_view bytes, uint64_t offset) {
    T value{};
    if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
      std::memcpy(&value, bytes.data() + offset, sizeof value);
    }
    return value;
  }

 private:
  template <typename T>
  [[nodiscard]] T read(uint64_t offset) const {
    return read<T>(bytes_, offset);
  }
  [[nodiscard]] std::string_view content(const Elf64_Phdr& segment) const;
  [[nodiscard]] std::string_view table(int64_t tag) const;
  [[nodiscard]] std::string_view string_at(uint64_t offset) const;
  [[nodiscard]] Elf64_Sym symbol_at(uint64_t index) const;
  [[nodiscard]] uint64_t unhashed_symbols() const;

  std::shared_ptr<void> mapping_;
  std::string_view bytes_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> dynamic_;
  std::string_view strings_, symbols_, gnu_hash_;
};

}  // namespace allocswap
