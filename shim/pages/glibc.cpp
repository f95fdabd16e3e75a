// glibc 2.35 to 2.37 read the kernel's huge-page mode into a stack buffer and compare it as a string
// with no terminator, so hugetlb=1 works only if the stack happens to be clean. This library is
// linked to initialise first, and starts malloc on a zeroed stack.
#include <malloc.h>

#include <array>
#include <cstring>

#include "kernel/keep_errno.h"

namespace {

[[gnu::noinline]] void zero_the_stack_below() {
  std::array<char, 8192> stack;
  explicit_bzero(stack.data(), stack.size());
}

[[gnu::constructor]] void start_malloc_on_a_clean_stack() {
  const allocswap::KeepErrno keep_errno;
  zero_the_stack_below();
  mallopt(0, 0);  // No such parameter: it only initialises malloc.
}

}  // namespace
