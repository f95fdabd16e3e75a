#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

bool same_file(const struct stat& left, const struct stat& right) {
  return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

void refuse_if_input(const std::string& path, const struct stat& output, const Strings& inputs) {
  struct stat input {};
  bool is_input = fstat(STDIN_FILENO, &input) == 0 && same_file(input, output);
  for (const std::string& word : inputs) {
    // The second form is the file in "--input=FILE" or "if=FILE".
    for (const std::string& name : {word, word.substr(word.find('=') + 1)}) {
      is_input = is_input || (stat(name.c_str(), &input) == 0 && same_file(input, output));
    }
  }
  if (is_input) fail("'", path, "' is both an input and an output; choose another name for the output");
}

// Names such as /dev/stdout stand for an open descriptor, whose file must not be swapped for another.
int descriptor_named_by(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!path.starts_with("/dev/fd/") && !path.starts_with("/proc/self/fd/")) return -1;
  return static_cast<int>(parse_integer(base_name(path), path, 0, INT32_MAX));
}

}  // namespace

OutputFile::OutputFile(std::string path, const Strings& inputs, mode_t mode)
    : path_(std::move(path)), mode_(mode) {
  if (path_.empty()) fail("the name of an output file is empty; give a path, or - for stdout");
  if (const int number = descriptor_named_by(path_); number >= 0) {
    stream_ = duplicate(number);
    if (!stream_) fail_with_errno("cannot write '", path_, "'");
    return;
  }
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_with_errno("cannot write '", path_, "'");
  if (path_.ends_with('/') || (exists && S_ISDIR(status.st_mode))) {
    fail("cannot write '", path_, "': it names a folder; add a file name");
  }
  if (exists && !S_ISREG(status.st_mode)) {
    stream_ = open_file(path_, O_WRONLY);
    if (!stream_) fail_with_errno("cannot write '", path_, "'");
    return;
  }
  if (exists) refuse_if_input(path_, status, inputs);
  const auto folder = real_path(directory_of(path_));
  if (!folder) fail("cannot write '", path_, "': its folder does not exist; create it first");
  resolved_ = real_path(path_).value_or(cat(*folder, "/", base_name(path_)));
  if (access(directory_of(resolved_).c_str(), W_OK | X_OK) != 0 ||
      (exists && access(resolved_.c_str(), W_OK) != 0)) {
    fail("cannot write '", path_, "': ", std::strerror(errno), "; choose another place");
  }
}

bool OutputFile::is_stdout() const { return descriptor_named_by(path_) == STDOUT_FILENO; }

void OutputFile::write(std::string_view bytes, const PutInPlace& put_in_place) const {
  if (!stream_) return replace(bytes, put_in_place);
  if (!write_all(stream_.get(), bytes)) fail_with_errno("cannot write '", path_, "'");
}

void OutputFile::replace(std::string_view bytes, const PutInPlace& put_in_place) const {
  const std::string folder = directory_of(resolved_);
  // Runs in several containers may share the folder, and a pid too.
  const std::string temporary = cat(folder, "/.allocswap.", std::random_device()(), ".tmp");
  // An unnamed file vanishes if we are killed. Not every file system has them, and naming one needs /proc.
  Descriptor file;
  if (access("/proc/self/fd", F_OK) == 0) {
    file = adopt(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode_));
  }
  const bool unnamed = static_cast<bool>(file);
  if (!unnamed) file = adopt(open(temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode_));
  struct stat old {};
  if (file && mode_ == kShared && stat(resolved_.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 0777);

  const auto on_size_limit = std::signal(SIGXFSZ, SIG_IGN);
  const bool saved = file && write_all(file.get(), bytes) &&
                     (!unnamed || linkat(AT_FDCWD, cat("/proc/self/fd/", file.get()).c_str(), AT_FDCWD,
                                         temporary.c_str(), AT_SYMLINK_FOLLOW) == 0) &&
                     (put_in_place ? put_in_place(temporary, std::move(file))
                                   : std::rename(temporary.c_str(), resolved_.c_str()) == 0);
  const int reason = errno;
  std::signal(SIGXFSZ, on_size_limit);
  if (saved) return;
  unlink(temporary.c_str());
  fail("cannot write '", path_, "': ", std::strerror(reason), "; any older file there is unchanged");
}

}  // namespace allocswap
