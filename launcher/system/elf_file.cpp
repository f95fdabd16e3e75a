#include "launcher/system/elf_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/file.h"

namespace allocswap {
namespace {

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

std::string_view up_to_null(std::string_view text) {
  text = text.substr(0, 4096);
  return text.substr(0, text.find('\0'));
}

}  // namespace

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const size_t size = status.st_size;
  if (size == 0) return ElfFile("");
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return std::nullopt;
  ElfFile opened({static_cast<const char*>(start), size});
  opened.mapping_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
  return opened;
}

ElfFile::ElfFile(std::string_view bytes) : bytes_(bytes) {
  constexpr size_t kMostEntries = 4096;
  const auto header = read<Elf64_Ehdr>(0);
  if (!is_elf() || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) return;
  const std::string_view headers = slice(bytes_, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t index = 0; index < std::min(headers.size() / sizeof(Elf64_Phdr), kMostEntries); ++index) {
    const Elf64_Phdr& segment = segments_.emplace_back(read<Elf64_Phdr>(headers, index * sizeof(Elf64_Phdr)));
    while (segment.p_type == PT_DYNAMIC && dynamic_.size() < kMostEntries) {
      const auto entry = read<Elf64_Dyn>(content(segment), dynamic_.size() * sizeof(Elf64_Dyn));
      if (entry.d_tag == DT_NULL) break;
      dynamic_.push_back(entry);
    }
  }
  strings_ = table(DT_STRTAB);
  symbols_ = table(DT_SYMTAB);
  gnu_hash_ = table(DT_GNU_HASH);
}

bool ElfFile::is_shared_library() const {
  return read<Elf64_Ehdr>(0).e_type == ET_DYN && !dynamic_.empty() &&
         (dynamic_value(DT_FLAGS_1) & DF_1_PIE) == 0;
}

std::string_view ElfFile::content(const Elf64_Phdr& segment) const {
  return slice(bytes_, segment.p_offset, segment.p_filesz);
}

std::string_view ElfFile::at_address(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return slice(content(segment), address - segment.p_vaddr);
    }
  }
  return {};
}

std::string_view ElfFile::interpreter() const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_INTERP) return up_to_null(content(segment));
  }
  return {};
}

uint64_t ElfFile::dynamic_value(int64_t tag) const {
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return 0;
}

std::string_view ElfFile::table(int64_t tag) const {
  const uint64_t address = dynamic_value(tag);
  return address != 0 ? at_address(address) : std::string_view();
}

std::string_view ElfFile::string_at(uint64_t offset) const { return up_to_null(slice(strings_, offset)); }

Strings ElfFile::dynamic_strings(int64_t tag) const {
  Strings strings;
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) strings.emplace_back(string_at(entry.d_un.d_val));
  }
  return strings;
}

std::string_view ElfFile::note(std::string_view owner, uint32_t type) const {
  const auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t{3}; };
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    for (std::string_view rest = content(segment).substr(0, 4096); rest.size() >= sizeof(Elf64_Nhdr);) {
      const auto header = read<Elf64_Nhdr>(rest, 0);
      const uint64_t value_offset = sizeof header + padded(header.n_namesz);
      if (header.n_type == type && up_to_null(slice(rest, sizeof header, header.n_namesz)) == owner) {
        return slice(rest, value_offset, header.n_descsz);
      }
      rest = slice(rest, value_offset + padded(header.n_descsz));
    }
  }
  return {};
}

std::string ElfFile::build_id() const { return hexadecimal(note("GNU", NT_GNU_BUILD_ID).substr(0, 32)); }

Elf64_Sym ElfFile::symbol_at(uint64_t index) const {
  return read<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
}

// The second word of either hash table. GNU's leaves out the symbols below it; the classic one has all.
uint64_t ElfFile::unhashed_symbols() const {
  const uint64_t count = read<uint32_t>(gnu_hash_.empty() ? table(DT_HASH) : gnu_hash_, 4);
  return std::min<uint64_t>(count, symbols_.size() / sizeof(Elf64_Sym));
}

std::optional<Elf64_Sym> ElfFile::find_symbol(std::string_view name) const {
  const auto word = [&](uint64_t index) { return read<uint32_t>(gnu_hash_, index * 4); };
  const auto matches = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && string_at(symbol.st_name) == name;
  };
  if (word(0) == 0) {
    for (uint64_t index = 1, count = unhashed_symbols(); index < count; ++index) {
      if (matches(symbol_at(index))) return symbol_at(index);
    }
    return std::nullopt;
  }
  uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  const uint64_t buckets = 4 + 2 * uint64_t{word(2)};
  for (uint64_t index = word(buckets + hash % word(0)); index != 0 && index >= word(1); ++index) {
    const uint32_t chained = word(buckets + word(0) + index - word(1));
    if ((chained | 1) == (hash | 1) && matches(symbol_at(index))) return symbol_at(index);
    if (chained == 0 || (chained & 1) != 0) break;
  }
  return std::nullopt;
}

bool ElfFile::defines(std::string_view name) const { return find_symbol(name).has_value(); }

std::vector<std::string_view> ElfFile::imports() const {
  std::vector<std::string_view> names;
  for (uint64_t index = 1, count = unhashed_symbols(); index < count; ++index) {
    const Elf64_Sym symbol = symbol_at(index);
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_WEAK) {
      names.push_back(string_at(symbol.st_name));
    }
  }
  return names;
}

}  // namespace allocswap
