#include "profiler/capture/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <ctime>
#include <span>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/build_id.h"
#include "profiler/capture/host.h"
#include "profiler/capture/sampling.h"
#include "profiler/capture/state.h"

namespace allocswap::capture {

constinit OnNewModule* on_new_module = nullptr;

namespace {

using Bytes = std::span<const uint8_t>;

constinit std::array<LoadedModule, kModuleLimit> modules{};
constinit uint16_t permanent_count = 0;
constinit uint16_t unloadable_count = 0;
constinit const link_map* last_startup_map = nullptr;
constinit std::array<AddressRange, 16> guests{};
constinit std::array<char, PATH_MAX>
    path_buffer{};  // Under the lock for new sites, to keep it off the stack.
constinit std::array<char, PATH_MAX> program_file{};  // A forked child may have no /proc to ask.

Bytes build_id_of(const dl_find_object& object) {
  return find_build_id(segments_of(object), object.dlfo_link_map->l_addr);
}

uint64_t fingerprint_of(const dl_find_object& object) {
  uint64_t hash = 0;
  if (const Bytes build_id = build_id_of(object); build_id.size() >= sizeof hash) {
    std::memcpy(&hash, build_id.data(), sizeof hash);
    return hash;
  }
  for (const char* letter = object.dlfo_link_map->l_name; *letter != '\0'; ++letter)
    hash = scramble(hash + *letter);
  // Another build under the same path differs in the sizes or the names at its start.
  if (segments_of(object).empty()) return hash;
  for (const uint64_t word :
       std::span(static_cast<const uint64_t*>(object.dlfo_map_start), processor::kSmallestPage / 16))
    hash = hash * 31 + word;
  return hash;
}

bool was_loaded_at_startup(const link_map* wanted) {
  const link_map* map = last_startup_map;
  while (map != nullptr && map != wanted) map = map->l_prev;
  return map != nullptr;
}

// The path as the launcher will need it, whatever its working directory.
size_t write_absolute_path(const link_map& map) {
  path_buffer[0] = '\0';
  const char* name = map.l_name;
  // Where the loader was run as a program, it is what the kernel knows of.
  if (name[0] == '\0' && getauxval(AT_BASE) == 0) name = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (name[0] == '\0') {
    if (program_file[0] == '\0') executable_path(program_file.data(), program_file.size());
    return std::copy_n(program_file.begin(), std::strlen(program_file.data()), path_buffer.begin()) -
           path_buffer.begin();
  }
  const bool relative = name[0] != '/' && std::strchr(name, '/') != nullptr;
  size_t length = 0;
  if (relative && system_call(SYS_getcwd, path_buffer.data(), path_buffer.size() - 1) > 0) {
    length = std::strlen(path_buffer.data());
    path_buffer[length++] = '/';
  }
  const size_t rest = std::min(std::strlen(name), path_buffer.size() - length);
  std::memcpy(path_buffer.data() + length, name, rest);
  return length + rest;
}

uint16_t index_of(const dl_find_object& object, uintptr_t pc, bool& is_new) {
  const uintptr_t base = object.dlfo_link_map->l_addr;
  const uint64_t fingerprint = fingerprint_of(object);
  const bool permanent = was_loaded_at_startup(object.dlfo_link_map);

  const Locked locked(process.module_lock);
  const uint16_t first = permanent ? 1 : kFirstUnloadable;
  uint16_t& count = permanent ? permanent_count : unloadable_count;
  const uint16_t end = first + count;
  for (uint16_t index = first; index < end; ++index) {
    if (modules[index].fingerprint != fingerprint) continue;
    if (modules[index].base == base && modules[index].frame_table == object.dlfo_eh_frame) return index;
    // The same file, loaded again elsewhere.
    if (permanent || is_still_loaded(index, reinterpret_cast<uintptr_t>(modules[index].frame_table)))
      continue;
    forget_rules_of(index);
    modules[index].base = base;
    modules[index].frame_table = object.dlfo_eh_frame;
    return index;
  }
  if (end == (permanent ? kFirstUnloadable : kModuleLimit)) return 0;
  const bool is_guest = std::any_of(guests.begin(), guests.end(), [&](const AddressRange& range) {
    return range.start <= pc && pc < range.end;
  });
  timespec time{};
  clock_gettime(CLOCK_REALTIME_COARSE, &time);
  modules[end] = {base, object.dlfo_eh_frame, fingerprint, time.tv_sec * 1'000'000'000 + time.tv_nsec,
                  is_guest};
  ++count;
  is_new = true;
  return end;
}

}  // namespace

std::span<const ElfW(Phdr)> segments_of(const dl_find_object& object) {
  if (object.dlfo_link_map->l_name[0] == '\0') {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  const auto* start = static_cast<const char*>(object.dlfo_map_start);
  const auto* file = reinterpret_cast<const ElfW(Ehdr)*>(start);
  if (std::memcmp(start, ELFMAG, SELFMAG) != 0) return {};
  if (file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) > processor::kSmallestPage) return {};
  return {reinterpret_cast<const ElfW(Phdr)*>(start + file->e_phoff), file->e_phnum};
}

void note_startup_modules() {
  dl_find_object self;
  permanent_count = unloadable_count = 0;
  if (header->attached != 0) {
    // Whatever comes before the loader in its list was there at start-up.
    if (_dl_find_object(reinterpret_cast<void*>(getauxval(AT_BASE)), &self) == 0)
      last_startup_map = self.dlfo_link_map;
    return;
  }
  if (_dl_find_object(&modules, &self) != 0) return;
  last_startup_map = self.dlfo_link_map;
  while (last_startup_map->l_next != nullptr) last_startup_map = last_startup_map->l_next;
  has_guests = find_guest_libraries(guests) > 0;
}

uint16_t find_module(uintptr_t pc) {
  dl_find_object object;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &object) != 0) return 0;
  const KeepErrno keep_errno;
  bool is_new = false;
  const uint16_t index = index_of(object, pc, is_new);
  if (is_new && index >= kFirstUnloadable && on_new_module != nullptr) on_new_module(object);
  return index;
}

void record_module(uint16_t index, uintptr_t pc) {
  dl_find_object object;
  if (process.recorded_modules[index] || _dl_find_object(reinterpret_cast<void*>(pc), &object) != 0) return;
  const KeepErrno keep_errno;
  const size_t length = write_absolute_path(*object.dlfo_link_map);
  const Bytes build_id = build_id_of(object);
  process.recorded_modules[index] = true;
  process.writer.append<recording::Module>(length, ChunkWriter::Priority::kEssential, [&](auto& record) {
    record.id = index;
    record.seen_at = modules[index].seen_at;
    record.build_id_size = build_id.size();
    record.path_size = length;
    std::copy(build_id.begin(), build_id.end(), record.build_id.begin());
    std::memcpy(reinterpret_cast<char*>(&record + 1), path_buffer.data(), length);
  });
}

// Inlined, it would add to the deepest use that a sample makes of the program's stack.
[[gnu::noinline]] bool is_still_loaded(uint16_t index, uintptr_t pc) {
  dl_find_object object;
  return _dl_find_object(reinterpret_cast<void*>(pc), &object) == 0 &&
         object.dlfo_eh_frame == modules[index].frame_table &&
         fingerprint_of(object) == modules[index].fingerprint;
}

const LoadedModule& module_at(uint16_t index) { return modules[index]; }

void executable_path(char* buffer, size_t size) {
  ssize_t length = system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", buffer, size - 1);
  if (const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN)); length < 0) {
    length = started_as != nullptr ? static_cast<ssize_t>(strnlen(started_as, size - 1)) : 0;
    std::copy_n(started_as, length, buffer);
  }
  buffer[length] = '\0';
}

}  // namespace allocswap::capture
