// The loaded files that stacks pass through. A forked child inherits this table, and it stays true.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <span>

#include "profiler/recording/layout.h"

namespace allocswap::capture {

struct LoadedModule {
  uintptr_t base;
  const void* frame_table;
  uint64_t fingerprint;  // Of its build id, or else of its path and its first bytes.
  int64_t seen_at;       // As in recording::Module.
  bool is_guest;         // Loaded only because of us.
};

// Indexes below kFirstUnloadable are files loaded at start-up. Code in no file has index 0.
inline constexpr uint16_t kFirstUnloadable = 1024;
inline constexpr uint16_t kModuleLimit = 4096;

// Told of each file that was not loaded at start-up, when a stack first passes through it. It may be null.
using OnNewModule = void(const dl_find_object& object);
[[gnu::visibility("hidden")]] extern constinit OnNewModule* on_new_module;

// Call it first. Unless the recording was attached, that must be before the program can have called dlopen.
void note_startup_modules();
// The index of the file that holds `pc` now.
uint16_t find_module(uintptr_t pc);
// Adds that file to this process's part of the recording, unless it is there. Its id is its index. Call it
// under the lock for new sites.
void record_module(uint16_t index, uintptr_t pc);
// False once the file at `pc` has been unloaded, or replaced by another.
bool is_still_loaded(uint16_t index, uintptr_t pc);
const LoadedModule& module_at(uint16_t index);
std::span<const ElfW(Phdr)> segments_of(const dl_find_object& object);
// Writes the executable's path, cut to fit and terminated.
void executable_path(char* buffer, size_t size);

}  // namespace allocswap::capture
