// A preload that walks the stack at each malloc or realloc twice: as the recorder does, and with libunwind as
// anyone would use it. At the exit it appends "SAME DIFFERENT" to the file that ORACLE_FILE names, after the
// first few differences. It stops after ORACLE_STACKS, and takes every ORACLE_STRIDE'th call.
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "profiler/capture/modules.h"
#include "profiler/capture/observer.h"

extern "C" void* glibc_malloc(size_t size) asm("__libc_malloc");
extern "C" void* glibc_realloc(void* block, size_t size) asm("__libc_realloc");

namespace allocswap::capture {
namespace {

constinit std::atomic<long> calls{0}, same{0}, different{0};
constinit long most_stacks = 0, stride = 1;

long number_in(const char* variable, long otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::atol(text) : otherwise;
}

template <typename... Values>
void report(const char* format, Values... values) {
  const int file = open(std::getenv("ORACLE_FILE"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  dprintf(file, format, values...);
  close(file);
}

uintptr_t address_at(const Stack& stack, size_t level) {
  const uint16_t module = stack.module(level);
  return stack.address(level) + (module >= kFirstUnloadable ? module_at(module).base : 0);
}

void compare_walks(const Registers& caller) {
  // Below the cut that the recorder makes in a deeper stack.
  constexpr size_t kMostCompared = 95;
  std::array<unw_word_t, kMostCompared + 8> theirs{};
  ucontext_t context;
  unw_cursor_t cursor;
  getcontext(&context);
  unw_init_local(&cursor, reinterpret_cast<unw_context_t*>(&context));
  auto* end = theirs.begin();
  while (end != theirs.end() && unw_step(&cursor) > 0) unw_get_reg(&cursor, UNW_REG_IP, end++);
  auto* frame = std::find(theirs.begin(), end, caller.pc);
  const Stack* ours = walk_stack(caller);
  size_t level = 0;
  // We count from just after an instruction that a signal interrupted.
  while (level < ours->depth && frame != end && address_at(*ours, level) - *frame <= 1) ++level, ++frame;
  if (level >= kMostCompared || (level == ours->depth && frame == end)) return void(++same);
  Dl_info place{};
  const uintptr_t last = address_at(*ours, std::max<size_t>(level, 1) - 1);
  if (++different > 5 || dladdr(reinterpret_cast<void*>(last), &place) == 0) return;
  report("# after %s+%#lx, we have %zu more frames and libunwind %td\n", place.dli_fname,
         last - reinterpret_cast<uintptr_t>(place.dli_fbase), ours->depth - level, end - frame);
}

[[gnu::always_inline]] inline void compare_if_due() {
  if (same + different < most_stacks && ++calls % stride == 0 && prepare_thread()) {
    const Busy busy;
    compare_walks(caller_registers());
  }
}

[[gnu::constructor]] void start() {
  finish_startup();
  stride = number_in("ORACLE_STRIDE", 1);
  most_stacks = number_in("ORACLE_STACKS", 2000);
}

[[gnu::destructor]] void finish() {
  most_stacks = 0;
  report("%ld %ld\n", same.load(), different.load());
}

}  // namespace

recording::Header* host_recording() {
  const int file = memfd_create("oracle", MFD_CLOEXEC);
  static const recording::Header empty{.magic = recording::kMagic, .reserved = recording::kFirstChunk};
  const bool is_made = write(file, &empty, sizeof empty) > 0 && ftruncate(file, 64 << 20) == 0;
  recording::Header* const mapped = is_made ? map_recording(file) : nullptr;
  close(file);
  return mapped;
}
const char* host_allocator() { return ""; }
SizeOfBlock* host_size_function() { return nullptr; }
bool host_has_size_classes() { return false; }
size_t find_guest_libraries(std::span<AddressRange> /*ranges*/) { return 0; }

extern "C" [[gnu::visibility("default")]] void* malloc(size_t size) noexcept {
  compare_if_due();
  return glibc_malloc(size);
}

extern "C" [[gnu::visibility("default")]] void* realloc(void* block, size_t size) noexcept {
  compare_if_due();
  return glibc_realloc(block, size);
}

}  // namespace allocswap::capture
