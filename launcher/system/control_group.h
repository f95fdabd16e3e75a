// The limits that a container puts on us, under either version of control groups. `root` is the folder
// that has proc/ and sys/ in it.
#pragma once

#include <string_view>

namespace allocswap {

// The bytes that can still be taken before a group is throttled or killed. Infinite with no limit. A `pid`
// asks for that process's groups.
double memory_left_in_control_groups(std::string_view root = "", int pid = 0);
// In processors. Infinite with no limit.
double cpu_quota(std::string_view root = "");

}  // namespace allocswap
