// What a seccomp filter would do to a system call, worked out without making the call. The launcher includes
// this too.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <array>
#include <cstdint>
#include <span>

namespace allocswap {

struct SystemCall {
  long number;
  std::array<long, 6> arguments = {};
};

using CallFilter = std::span<const sock_filter>;

// One of the kernel's SECCOMP_RET_ values. A filter that the kernel would reject kills.
uint32_t verdict_on(const SystemCall& call, CallFilter filter);
bool succeeds(const SystemCall& call, CallFilter filter);
// True if the call is made, or fails with an error.
bool survives(const SystemCall& call, CallFilter filter);

// All the calls that our code in a program may make, with the arguments that filters look at. systemd's
// @system-service, less @privileged and @resources, has each of them.
std::span<const SystemCall> calls_of_recorder();
std::span<const SystemCall> calls_of_threads();
// Those of the check of a child, and of an allocator that starts.
std::span<const SystemCall> calls_of_new_program();

}  // namespace allocswap
