// Every way in which libc starts a program. system and popen start sh, which can take the preload.
#include "shim/children/exec.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>

#include "profiler/capture/keep_errno.h"
#include "shim/backend.h"
#include "shim/children/check.h"
#include "shim/children/examine.h"

namespace allocswap::shim {
namespace {

using Arguments = char* const*;

// Those of the next preload that wraps them, or else libc's.
constinit struct {
  decltype(&::execv) execv, execvp;
  decltype(&::execve) execve, execvpe;
  decltype(&::fexecve) fexecve;
  decltype(&::execveat) execveat;
  decltype(&::posix_spawn) posix_spawn, posix_spawnp;
} next{};

template <typename Function>
void find_next(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(find_later(name));
}

[[gnu::noinline]] Change check_on_path(int folder, const char* name, Arguments arguments,
                                       Variables variables) {
  if (name == nullptr || std::strchr(name, '/') != nullptr)
    return check_child(folder, name, arguments, variables);
  const KeepErrno keep_errno;
  const char* list = find_variable("PATH", environ);
  ShortPath path;
  for (std::string_view rest = list != nullptr ? list : "/bin:/usr/bin"; rest.data() != nullptr;) {
    const std::string_view place = slice(rest, 0, rest.find(':'));
    path.assign({place.empty() ? "." : place, "/", name});
    struct stat status {};
    if (syscall(SYS_newfstatat, folder, path.c_str(), &status, 0) == 0 && S_ISREG(status.st_mode) &&
        syscall(SYS_faccessat, folder, path.c_str(), X_OK) == 0)
      return check_child(folder, path.c_str(), arguments, variables);
    rest = slice(rest, place.size() + 1);
  }
  return Change::kNone;
}

Change check_open_file(int file, Arguments arguments, Variables variables) {
  return check_child(AT_FDCWD, path_of_descriptor(file).data(), arguments, variables);
}

// glibc's record of a file action, which has been the same since chdir was added. If it changed, we would
// only check the wrong file, since the kernel alone follows the pointer.
struct SpawnAction {
  enum { kChdir = 3, kFchdir = 4 };
  int tag;
  union {
    const char* path;
    int descriptor;
    std::array<void*, 3> largest;
  };
};

// A relative path starts where the file actions lead.
template <typename Check>
Change check_spawn(Check check, const char* path, const posix_spawn_file_actions_t* actions,
                   Arguments arguments, Variables variables) {
  const KeepErrno keep_errno;
  long folder = AT_FDCWD;
  const size_t count = actions != nullptr && path != nullptr && *path != '/' ? actions->__used : 0;
  for (size_t index = 0; index < count; ++index) {
    const SpawnAction& action = reinterpret_cast<const SpawnAction*>(actions->__actions)[index];
    if (action.tag != SpawnAction::kChdir && action.tag != SpawnAction::kFchdir) continue;
    const bool by_path = action.tag == SpawnAction::kChdir;
    const long entered = syscall(SYS_openat, by_path ? folder : action.descriptor,
                                 by_path ? action.path : ".", O_PATH | O_CLOEXEC);
    if (folder >= 0) syscall(SYS_close, folder);
    folder = entered;
  }
  const Change change = check(static_cast<int>(folder), path, arguments, variables);
  if (folder >= 0) syscall(SYS_close, folder);
  return change;
}

// Gathers the arguments of execl and its like, and leaves `rest` past the null that ends them.
template <typename Exec>
int exec_list(const char* first, va_list& rest, Exec exec) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t index = 1; index < count; ++index) arguments[index] = va_arg(rest, char*);
  const int result = exec(arguments);
  va_end(rest);
  return result;
}

int exec_path(const char* path, Arguments arguments, Variables variables) {
  find_exec_functions();
  return with_change(check_child(AT_FDCWD, path, arguments, variables), variables,
                     [&](Variables changed) { return next.execve(path, arguments, changed); });
}

// Another preload may wrap only the forms that take no environment.
int exec_inheriting(bool searches, const char* name, Arguments arguments) {
  find_exec_functions();
  return with_change((searches ? check_on_path : check_child)(AT_FDCWD, name, arguments, environ), environ,
                     [&](Variables changed) {
                       if (changed == environ) return (searches ? next.execvp : next.execv)(name, arguments);
                       return (searches ? next.execvpe : next.execve)(name, arguments, changed);
                     });
}

}  // namespace

void find_exec_functions() {
  if (next.posix_spawnp != nullptr) return;
  find_next(next.execv, "execv");
  find_next(next.execvp, "execvp");
  find_next(next.execve, "execve");
  find_next(next.execvpe, "execvpe");
  find_next(next.fexecve, "fexecve");
  find_next(next.execveat, "execveat");
  find_next(next.posix_spawn, "posix_spawn");
  find_next(next.posix_spawnp, "posix_spawnp");
}

extern "C" {

ALLOCSWAP_EXPORT int execve(const char* path, Arguments arguments, Variables variables) noexcept {
  return exec_path(path, arguments, variables);
}

ALLOCSWAP_EXPORT int execv(const char* path, Arguments arguments) noexcept {
  return exec_inheriting(false, path, arguments);
}

ALLOCSWAP_EXPORT int execvp(const char* name, Arguments arguments) noexcept {
  return exec_inheriting(true, name, arguments);
}

ALLOCSWAP_EXPORT int execvpe(const char* name, Arguments arguments, Variables variables) noexcept {
  find_exec_functions();
  return with_change(check_on_path(AT_FDCWD, name, arguments, variables), variables,
                     [&](Variables changed) { return next.execvpe(name, arguments, changed); });
}

ALLOCSWAP_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return exec_list(first, rest, [&](Arguments arguments) { return exec_inheriting(false, path, arguments); });
}

ALLOCSWAP_EXPORT int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return exec_list(first, rest, [&](Arguments arguments) { return exec_inheriting(true, name, arguments); });
}

ALLOCSWAP_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return exec_list(first, rest,
                   [&](Arguments arguments) { return exec_path(path, arguments, va_arg(rest, Variables)); });
}

ALLOCSWAP_EXPORT int fexecve(int file, Arguments arguments, Variables variables) noexcept {
  find_exec_functions();
  return with_change(check_open_file(file, arguments, variables), variables,
                     [&](Variables changed) { return next.fexecve(file, arguments, changed); });
}

ALLOCSWAP_EXPORT int execveat(int folder, const char* path, Arguments arguments, Variables variables,
                              int flags) noexcept {
  find_exec_functions();
  const Change change = (flags & AT_EMPTY_PATH) != 0 && *path == '\0'
                            ? check_open_file(folder, arguments, variables)
                            : check_child(folder, path, arguments, variables);
  return with_change(change, variables, [&](Variables changed) {
    return next.execveat(folder, path, arguments, changed, flags);
  });
}

ALLOCSWAP_EXPORT int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, Arguments arguments,
                                 Variables variables) {
  find_exec_functions();
  return with_change(check_spawn(check_child, path, actions, arguments, variables), variables,
                     [&](Variables changed) {
                       return next.posix_spawn(child, path, actions, attributes, arguments, changed);
                     });
}

ALLOCSWAP_EXPORT int posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, Arguments arguments,
                                  Variables variables) {
  find_exec_functions();
  return with_change(check_spawn(check_on_path, name, actions, arguments, variables), variables,
                     [&](Variables changed) {
                       return next.posix_spawnp(child, name, actions, attributes, arguments, changed);
                     });
}

}  // extern "C"

}  // namespace allocswap::shim
