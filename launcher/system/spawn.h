// The one way to start a program.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "support/text.h"

namespace allocswap {

// Ended by a null, as exec takes them. `strings` must outlive them.
std::vector<char*> to_pointers(const Strings& strings);

struct Command {
  std::string path;
  Strings arguments;
  Strings environment;

  // `line` for /bin/sh, in our own environment.
  static Command shell(const std::string& line);
};

// Replaces this process. Fails as env(1) does.
[[noreturn]] void execute(const Command& command);
// Runs `body` in a forked child, which ends when it returns or throws.
pid_t start_child(const std::function<void()>& body);
void close_descriptors_if(const std::function<bool(int number)>& condition);
// Returns the wait status.
int wait_for(pid_t child);
// As a shell reports it: 128 plus the number for a signal.
int exit_code_of(int wait_status);
// "exit status 1" or "signal SIGSEGV".
std::string describe_status(int wait_status);
// From "TERM", "sigterm" or "15".
int parse_signal(std::string_view text, std::string_view what);

}  // namespace allocswap
