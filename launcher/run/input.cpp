#include "launcher/run/input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/error.h"

namespace allocswap {

ReplayedInput::ReplayedInput(const std::string& path, bool may_come_later) {
  const bool is_stdin = path.empty() || path == "-";
  if (path == "null" && !is_regular_file(path)) return;  // hyperfine's word for no input.
  Descriptor source = is_stdin ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
  if (!is_stdin && (source ? is_regular_file(path) && !path.starts_with("/dev/") : may_come_later)) {
    named_file_ = path;
    return;
  }
  struct stat status {};
  if (!source || fstat(source.get(), &status) != 0) {
    if (!path.empty()) fail_with_errno("--input: cannot read '", path, "'");
  } else if (S_ISREG(status.st_mode)) {
    start_ = lseek(source.get(), 0, SEEK_CUR);
    file_ = std::move(source);
  } else if (path.empty()) {
    left_unread_ = S_ISFIFO(status.st_mode);
  } else {
    copy_from(source.get(), path);
  }
}

void ReplayedInput::copy_from(int source, const std::string& path) {
  file_ = adopt(memfd_create("allocswap-input", MFD_CLOEXEC));
  for (size_t total = 0;;) {
    const auto block = read_all(source, 64 * kKiB);
    if (!block || !write_all(file_.get(), *block)) fail_with_errno("--input: cannot read '", path, "'");
    if (block->empty()) return;
    total += block->size();
    if (total > kLargestPipe)
      fail("--input: a pipe may hold at most ", format_bytes(kLargestPipe),
           "; save it to a file, and name that");
  }
}

std::string ReplayedInput::name() const {
  if (!file_) return named_file_;
  const std::string path = read_link(cat("/proc/self/fd/", file_.get()));
  return start_ == 0 && is_regular_file(path) ? path : "-";
}

Descriptor ReplayedInput::open() const {
  if (!named_file_.empty()) {
    Descriptor fresh = open_file(named_file_, O_RDONLY);
    if (!fresh) fail_with_errno("--input: cannot read '", named_file_, "'");
    return fresh;
  }
  if (!file_) return {};
  Descriptor fresh = open_file(cat("/proc/self/fd/", file_.get()), O_RDONLY);
  if (!fresh || lseek(fresh.get(), start_, SEEK_SET) < 0) fail_with_errno("cannot open the input again");
  return fresh;
}

}  // namespace allocswap
