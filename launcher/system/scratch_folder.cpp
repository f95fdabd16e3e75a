#include "launcher/system/scratch_folder.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "launcher/system/environment.h"
#include "launcher/system/spawn.h"
#include "support/error.h"

namespace allocswap {
namespace {

// It follows no link and enters no mount, since either may lead to a folder of the user's own.
void remove_tree(int parent, const std::string& name) {
  const Descriptor entry(openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_DIRECTORY));
  struct statx status {};
  if (entry && statx(entry.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
      (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) {
    const std::string self = cat("/proc/self/fd/", entry.get());
    chmod(self.c_str(), S_IRWXU);
    for (const std::string& child : list_directory(self)) remove_tree(entry.get(), child);
  }
  unlinkat(parent, name.c_str(), entry ? AT_REMOVEDIR : 0);
}

void keep_folder(std::string path, Descriptor answer, int claims) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  prctl(PR_SET_NAME, "folder-janitor");  // So that "pkill allocswap" leaves it to clean up.
  close_descriptors_if([&](int number) { return number != answer.get() && number != claims; });
  if (mkdtemp(path.data()) == nullptr) _exit(errno);
  write_all(answer.get(), path);
  answer.reset();
  read_all(claims);
  remove_tree(AT_FDCWD, path);
}

}  // namespace

ScratchFolder::ScratchFolder() {
  const std::string wanted(inherited_variable("TMPDIR").empty() ? "/tmp" : inherited_variable("TMPDIR"));
  const std::string parent = real_path(wanted).value_or(wanted);
  Pipe answer = make_pipe();
  Pipe claims = make_pipe();
  janitor_ = start_child(
      [&] { keep_folder(parent + "/allocswap-XXXXXX", std::move(answer.write_end), claims.read_end.get()); });
  answer.write_end.reset();
  claim_ = std::move(claims.write_end);
  path_ = read_all(answer.read_end.get()).value_or("");
  if (path_.empty())
    fail("cannot make a scratch folder in '", parent, "': ", std::strerror(exit_code_of(wait_for(janitor_))),
         "; set TMPDIR to another place");
}

ScratchFolder::~ScratchFolder() {
  claim_.reset();
  wait_for(janitor_);
}

}  // namespace allocswap
