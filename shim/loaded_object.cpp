#include "shim/loaded_object.h"

#include <algorithm>
#include <cstring>

namespace allocswap::shim {

LoadedObject::LoadedObject(const dl_phdr_info& info) : path_(info.dlpi_name), base_(info.dlpi_addr) {
  for (size_t index = 0; index < info.dlpi_phnum; ++index) {
    const auto& segment = info.dlpi_phdr[index];
    const uintptr_t address = base_ + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(address);
    if (segment.p_type != PT_LOAD) continue;
    start_ = std::min(start_, address);
    end_ = std::max(end_, address + segment.p_memsz);
  }
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    // The loader relocates these entries only where the section is writable.
    const uintptr_t address = entry->d_un.d_ptr < base_ ? base_ + entry->d_un.d_ptr : entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const ElfW(Sym)*>(address);
    if (entry->d_tag == DT_STRTAB) strings_ = reinterpret_cast<const char*>(address);
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const uint32_t*>(address);
    if (entry->d_tag == DT_HASH) classic_hash_ = reinterpret_cast<const uint32_t*>(address);
    if (entry->d_tag == DT_VERSYM) versions_ = reinterpret_cast<const ElfW(Half)*>(address);
  }
}

void* LoadedObject::definition_at(uint32_t index, const char* name) const {
  constexpr ElfW(Half) kHiddenVersion = 0x8000;
  const auto& symbol = symbols_[index];
  if (symbol.st_shndx == SHN_UNDEF || std::strcmp(strings_ + symbol.st_name, name) != 0) return nullptr;
  if (versions_ != nullptr && (versions_[index] & kHiddenVersion) != 0) return nullptr;
  const uintptr_t address = base_ + symbol.st_value;
  if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) return reinterpret_cast<void* (*)()>(address)();
  return reinterpret_cast<void*>(address);
}

void* LoadedObject::find(const char* name) const {
  if (gnu_hash_ == nullptr) {
    for (uint32_t index = 1; classic_hash_ != nullptr && index < classic_hash_[1]; ++index) {
      if (void* address = definition_at(index, name)) return address;
    }
    return nullptr;
  }
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + static_cast<uint8_t>(*letter);
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  const uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  if (bucket_count == 0) return nullptr;
  for (uint32_t index = buckets[hash % bucket_count]; index != 0 && index >= first_hashed; ++index) {
    const uint32_t chained = buckets[bucket_count + index - first_hashed];
    if ((chained | 1) == (hash | 1)) {
      if (void* address = definition_at(index, name)) return address;
    }
    if ((chained & 1) != 0) break;
  }
  return nullptr;
}

bool LoadedObject::imports(const char* name) const {
  const uint32_t* table = gnu_hash_ != nullptr ? gnu_hash_ : classic_hash_;
  // In both tables the second word bounds the undefined symbols.
  for (uint32_t index = 1; table != nullptr && index < table[1]; ++index) {
    const auto& symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF && std::strcmp(strings_ + symbol.st_name, name) == 0) return true;
  }
  return false;
}

bool LoadedObject::needs(const LoadedObject& other) const {
  const char* name = other.path_;
  if (const char* slash = std::strrchr(name, '/')) name = slash + 1;
  for (const auto* entry = other.dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_SONAME) name = other.strings_ + entry->d_un.d_val;
  }
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && std::strcmp(strings_ + entry->d_un.d_val, name) == 0) return true;
  }
  return false;
}

bool LoadedObject::is_this_library() const { return contains(reinterpret_cast<void*>(&find_later)); }

void* find_earlier(const char* name) {
  void* found = nullptr;
  visit_objects([&](const LoadedObject& object) {
    return object.is_this_library() || (found = object.find(name)) != nullptr;
  });
  return found;
}

void* find_later(const char* name) {
  void* found = nullptr;
  bool passed = false;
  visit_objects([&](const LoadedObject& object) {
    if (passed) found = object.find(name);
    passed = passed || object.is_this_library();
    return found != nullptr;
  });
  return found;
}

void* find_in_libc(const char* name) {
  void* found = nullptr;
  visit_objects([&](const LoadedObject& object) {
    if (object.is_libc()) found = object.find(name);
    return found != nullptr;
  });
  return found;
}

}  // namespace allocswap::shim
