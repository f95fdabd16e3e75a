// TCP ports on loopback.
#pragma once

#include <vector>

#include "launcher/system/process_tree.h"

namespace allocswap {

bool is_listening(int port);
// One that is free now. Anyone may take it before it is used.
int free_port();
// True if a socket listens on the port that none of `owners` has. False if that cannot be told.
bool has_other_listener(int port, const std::vector<ProcessStatus>& owners);

}  // namespace allocswap
