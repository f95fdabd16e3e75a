// What the rest must know of the processor. Each one's file defines the same names, and x86_64.h explains
// them. Injected code includes this too. What only attaching needs is in launcher/attach/.
#pragma once

#include <elf.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace allocswap::processor {

// All that the fast unwinder follows.
struct Registers {
  uintptr_t pc, stack, frame;
};

// From the stack pointer at the code to which a signal handler returns.
struct SignalOffsets {
  size_t pc, stack, frame, link;
};

inline constexpr size_t kSmallestPage = 4096;

}  // namespace allocswap::processor

#if defined(__x86_64__)
#include "processor/x86_64.h"
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include "processor/aarch64.h"
#else
#include "processor/other.h"
#endif

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's name.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace allocswap::processor {

inline constexpr bool kHasFastUnwinder = kStackPointer != UINT64_MAX;

inline size_t page_size() { return kLargestPage == kSmallestPage ? kSmallestPage : getpagesize(); }
inline size_t whole_pages(size_t size) { return (size + page_size() - 1) & -page_size(); }
// What one entry of the second level of page tables maps.
inline size_t huge_page_size() { return page_size() * (page_size() / sizeof(uint64_t)); }

inline bool is_native(const Elf64_Ehdr& header) {
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == __ehdr_start.e_machine;
}

}  // namespace allocswap::processor
