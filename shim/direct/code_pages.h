// Changing the protection of code.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdint>

namespace allocswap::direct {

inline constexpr uintptr_t kCodePage = 4096;

// Not through libc, whose own code may be the part that is not executable just now.
inline bool page_call(long number, uintptr_t start, uintptr_t size, long argument) {
  long result = number;
  asm volatile("syscall" : "+a"(result) : "D"(start), "S"(size), "d"(argument) : "rcx", "r11", "memory");
  return result == 0;
}

// Tries the whole sequence on a spare page of this file. Finding out on real code would be too late:
// a system may let a page become writable, and then refuse to make it executable again.
inline bool may_change_code() {
  alignas(kCodePage) static volatile char spare[kCodePage] = {1};  // NOLINT(modernize-avoid-c-arrays)
  const auto start = reinterpret_cast<uintptr_t>(spare);
  spare[0] = 2;
  const bool allowed = page_call(SYS_mprotect, start, kCodePage, PROT_READ | PROT_EXEC);
  page_call(SYS_mprotect, start, kCodePage, PROT_READ | PROT_WRITE);
  return allowed;
}

}  // namespace allocswap::direct
