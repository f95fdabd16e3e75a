#include "shim/children/elf_view.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "kernel/system_call.h"
#include "processor/processor.h"

namespace allocswap {
namespace {

constinit std::atomic<uint64_t> locked_file{UINT64_MAX};

uint64_t identity_of(const struct stat& file) { return file.st_ino ^ file.st_dev << 40; }

std::string_view up_to_null(std::string_view text) {
  text = slice(text, 0, 4096);
  return slice(text, 0, text.find('\0'));
}

template <typename T>
std::span<const T> items_in(std::string_view bytes) {
  constexpr size_t kMostItems = 4096;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(T) != 0) return {};
  return {reinterpret_cast<const T*>(bytes.data()), std::min(bytes.size() / sizeof(T), kMostItems)};
}

}  // namespace

MappedFile::MappedFile(int folder, const char* path) {
  // Opening a device could have effects.
  struct stat status {};
  if (system_call(SYS_newfstatat, folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
      identity_of(status) == locked_file)
    return;
  identity_ = identity_of(status);
  file_ = static_cast<int>(system_call(SYS_openat, folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file_ < 0 || system_call(SYS_newfstatat, file_, "", &status, AT_EMPTY_PATH) != 0 || status.st_size == 0)
    return;
  const long start = system_call(SYS_mmap, nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file_, 0L);
  if (start == -1) {
    close();
  } else {
    bytes_ = {reinterpret_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  }
}

MappedFile::~MappedFile() {
  close();
  if (!bytes_.empty()) system_call(SYS_munmap, bytes_.data(), bytes_.size());
}

void MappedFile::close() {
  // Closing any descriptor of a file drops the locks that the program holds on it. Such a file is opened
  // once.
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0
  };
  if (file_ < 0) return;
  if (system_call(SYS_fcntl, file_, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
      lock.l_pid == getpid()) {
    locked_file = identity_;
  } else {
    system_call(SYS_close, file_);
  }
  file_ = -1;
}

ElfView::ElfView(std::string_view bytes) : bytes_(bytes) {
  const auto header = read<Elf64_Ehdr>(bytes_, 0);
  if (!is_elf() || !processor::is_native(header)) return;
  segments_ = items_in<Elf64_Phdr>(slice(bytes_, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_DYNAMIC) dynamic_ = items_in<Elf64_Dyn>(content(segment));
  }
  const auto is_end = [](const Elf64_Dyn& entry) { return entry.d_tag == DT_NULL; };
  dynamic_ = {dynamic_.begin(), std::find_if(dynamic_.begin(), dynamic_.end(), is_end)};
  strings_ = table(DT_STRTAB);
  symbols_ = table(DT_SYMTAB);
  gnu_hash_ = table(DT_GNU_HASH);
}

bool ElfView::is_shared_library() const {
  return read<Elf64_Ehdr>(bytes_, 0).e_type == ET_DYN && !dynamic_.empty() &&
         (dynamic_value(DT_FLAGS_1) & DF_1_PIE) == 0;
}

std::string_view ElfView::content(const Elf64_Phdr& segment) const {
  return slice(bytes_, segment.p_offset, segment.p_filesz);
}

std::string_view ElfView::at_address(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return slice(content(segment), address - segment.p_vaddr);
    }
  }
  return {};
}

std::string_view ElfView::interpreter() const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_INTERP) return up_to_null(content(segment));
  }
  return {};
}

uint64_t ElfView::dynamic_value(int64_t tag) const {
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return 0;
}

std::string_view ElfView::table(int64_t tag) const {
  const uint64_t address = dynamic_value(tag);
  return address != 0 ? at_address(address) : std::string_view();
}

std::string_view ElfView::string_at(uint64_t offset) const { return up_to_null(slice(strings_, offset)); }

std::string_view ElfView::note(std::string_view owner, uint32_t type) const {
  const auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t{3}; };
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    for (std::string_view rest = slice(content(segment), 0, 4096); rest.size() >= sizeof(Elf64_Nhdr);) {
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

Elf64_Sym ElfView::symbol_at(uint64_t index) const {
  return read<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
}

// The second word of either hash table. GNU's leaves out the symbols below it; the classic one has all.
uint64_t ElfView::unhashed_symbols() const {
  const uint64_t count = read<uint32_t>(gnu_hash_.empty() ? table(DT_HASH) : gnu_hash_, 4);
  return std::min<uint64_t>(count, symbols_.size() / sizeof(Elf64_Sym));
}

std::optional<Elf64_Sym> ElfView::find_symbol(std::string_view name) const {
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

}  // namespace allocswap
