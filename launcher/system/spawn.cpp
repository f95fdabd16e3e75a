#include "launcher/system/spawn.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "launcher/system/environment.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"
#include "support/terminal.h"

namespace allocswap {

std::vector<char*> to_pointers(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Command Command::shell(const std::string& line) {
  return {"/bin/sh", {"sh", "-c", line}, Environment::inherited().entries()};
}

void execute(const Command& command) {
  // The path has a slash, so this searches nothing. It adds the fallback to sh for a script with no #!.
  execvpe(command.path.c_str(), to_pointers(command.arguments).data(),
          to_pointers(command.environment).data());
  const bool missing = errno == ENOENT;
  throw Error(
      cat("cannot run '", command.path, "': ", missing ? "its loader is missing" : std::strerror(errno)),
      missing ? kExitNotFound : kExitCannotRun);
}

pid_t start_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child < 0) fail_with_errno("cannot start a process");
  if (child > 0) return child;
  try {
    body();
  } catch (const Error& error) {
    warn(error.what());
    _exit(error.exit_code());
  } catch (...) {
    _exit(kExitOwnFailure);  // Unwinding further would run the parent's code twice.
  }
  _exit(0);
}

void close_descriptors_if(const std::function<bool(int number)>& condition) {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const auto number = static_cast<int>(to_number(name).value_or(-1)); condition(number)) close(number);
  }
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::string describe_status(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return cat("exit status ", WEXITSTATUS(wait_status));
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? cat("signal SIG", name) : cat("signal ", WTERMSIG(wait_status));
}

int parse_signal(std::string_view text, std::string_view what) {
  if (to_number(text)) return static_cast<int>(parse_integer(text, what, 1, SIGRTMAX));
  const std::string wanted = upper_case(text);
  for (int number = 1; number < SIGRTMIN; ++number) {
    const char* name = sigabbrev_np(number);
    if (name != nullptr && (wanted == name || wanted == cat("SIG", name))) return number;
  }
  fail(what, ": '", text, "' is not a signal; write one such as TERM, SIGINT or 15");
}

}  // namespace allocswap
