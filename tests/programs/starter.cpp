// Starts the program ./NAME in the way that its first argument names. With no argument, lists the ways.
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <wordexp.h>

#include <array>
#include <cerrno>
#include <string>

#include "check.h"

namespace {

std::array<char*, 2> arguments{};
std::string path;

void await(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void replaced(int /*result*/) { EXPECT(!"exec works"); }

template <auto Spawn>
void spawn(const char* file, const posix_spawn_file_actions_t* actions = nullptr) {
  pid_t child = 0;
  EXPECT(Spawn(&child, file, actions, nullptr, arguments.data(), environ) == 0);
  await(child);
}

template <bool ByDescriptor>
void spawn_elsewhere() {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addclose(&actions, 0);
  ByDescriptor ? posix_spawn_file_actions_addfchdir_np(&actions, open(".", O_RDONLY))
               : posix_spawn_file_actions_addchdir_np(&actions, get_current_dir_name());
  EXPECT(chdir("/") == 0);
  spawn<posix_spawn>(path.c_str(), &actions);
}

void borrow_memory() {
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(execv(path.c_str(), arguments.data()));  // NOLINT(clang-analyzer-unix.Vfork)
  await(child);
}

void clone_with_one_page() {
  const size_t page = getpagesize();
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT(mprotect(pages, page, PROT_NONE) == 0);
  await(clone([](void*) { return execv(path.c_str(), arguments.data()); }, pages + page + 4096, SIGCHLD,
              nullptr));
}

// Where libc lacks the function, it falls back as a program would.
void spawn_with_descriptor(const char* function, const char* file) {
  auto* spawn_by = reinterpret_cast<decltype(&posix_spawn)>(dlsym(RTLD_DEFAULT, function));
  int handle = -1;
  const int error =
      spawn_by != nullptr ? spawn_by(&handle, file, nullptr, nullptr, arguments.data(), environ) : ENOSYS;
  if (error == ENOSYS) return spawn<posix_spawnp>(file);
  siginfo_t ending{};
  EXPECT(error == 0 && waitid(P_PIDFD, handle, &ending, WEXITED) == 0 && ending.si_status == 0);
}

void expand_words() {
  wordexp_t words{};
  EXPECT(wordexp(("$(" + path + ")").c_str(), &words, WRDE_SHOWERR) == 0 && words.we_wordc == 1);
  std::puts(words.we_wordv[0]);
}

// The shell's check fails for want of a descriptor.
void spawn_after_shortage() {
  const rlimit few{16, 16};
  EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
  while (fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) >= 0) {
  }
  EXPECT(std::system(":") == 0 && close_range(3, ~0U, 0) == 0);
  spawn<posix_spawn>(path.c_str());
}

// Another process must still see our lock on the file afterwards.
void spawn_locked_file() {
  struct flock lock {};
  const int file = open(path.c_str(), O_RDONLY);
  EXPECT(fcntl(file, F_SETLK, &lock) == 0);
  spawn<posix_spawn>(path.c_str());
  lock.l_type = F_WRLCK;
  EXPECT(fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK);
}

}  // namespace

int main(int argc, char** argv) {
  arguments[0] = argv[argc - 1];
  path = std::string("./") + arguments[0];
  setenv("PATH", "/nowhere:/usr/bin::/bin", 1);
  return run_scenario(
      argc, argv,
      {
          {"execve", [] { replaced(execve(path.c_str(), arguments.data(), environ)); }},
          {"execv", [] { replaced(execv(path.c_str(), arguments.data())); }},
          {"execvp", [] { replaced(execvp(arguments[0], arguments.data())); }},
          {"execvpe", [] { replaced(execvpe(arguments[0], arguments.data(), environ)); }},
          {"execl", [] { replaced(execl(path.c_str(), "name", "word", nullptr)); }},
          {"execle", [] { replaced(execle(path.c_str(), "name", "word", nullptr, environ)); }},
          {"execlp", [] { replaced(execlp(arguments[0], "name", nullptr)); }},
          {"fexecve", [] { replaced(fexecve(open(path.c_str(), O_PATH), arguments.data(), environ)); }},
          {"execveat",
           [] { replaced(execveat(open(".", O_PATH), arguments[0], arguments.data(), environ, 0)); }},
          {"posix_spawn", [] { spawn<posix_spawn>(path.c_str()); }},
          {"posix_spawnp", [] { spawn<posix_spawnp>(arguments[0]); }},
          {"pidfd_spawn", [] { spawn_with_descriptor("pidfd_spawn", path.c_str()); }},
          {"pidfd_spawnp", [] { spawn_with_descriptor("pidfd_spawnp", arguments[0]); }},
          {"wordexp", expand_words},
          {"after-shortage", spawn_after_shortage},
          {"spawn-chdir", spawn_elsewhere<false>},
          {"spawn-fchdir", spawn_elsewhere<true>},
          {"clone", clone_with_one_page},
          {"locked", spawn_locked_file},
          {"vfork", borrow_memory},
          {"system", [] { EXPECT(std::system(path.c_str()) == 0); }},
      });
}
