// The pointers that a process has outside its memory: in registers, and with the kernel.
#pragma once

#include "launcher/census/subject.h"

namespace allocswap::census {

struct Threads {
  std::vector<pid_t> ids;
  std::vector<uint64_t> stack_pointers;  // Of those that wait.
  std::vector<uint64_t> registers;
  size_t unread_registers = 0;  // So many structures may be referenced though we find no pointer.
};

// It stops none, unless the process is on its way out.
Threads read_threads(const Subject& subject);

// What it has given to epoll and to timers, to have it back with an event.
std::vector<uint64_t> read_words_in_kernel(pid_t pid);

}  // namespace allocswap::census
