#include "support/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "support/error.h"

namespace allocswap {

Descriptor adopt(int number) {
  if (number < 0 || number > STDERR_FILENO) return Descriptor(number);
  const Descriptor low(number);
  return duplicate(number);
}

Descriptor duplicate(int number) { return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

Descriptor open_file(const std::string& path, int flags) {
  return adopt(open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0600));
}

std::optional<std::string> read_all(int descriptor, size_t limit) {
  std::string bytes;
  std::array<char, 16384> block;
  while (bytes.size() < limit) {
    const ssize_t got = read(descriptor, block.data(), std::min(block.size(), limit - bytes.size()));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got > 0) bytes.append(block.data(), got);
  }
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const Descriptor file = open_file(path, O_RDONLY);
  return file ? read_all(file.get(), limit) : std::nullopt;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  if (realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  return length > 0 ? std::string(target.data(), length) : std::string();
}

Strings list_directory(const std::string& path) {
  Strings names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(int descriptor, int other) {
  struct stat one {
  }, two{};
  return fstat(descriptor, &one) == 0 && fstat(other, &two) == 0 && one.st_dev == two.st_dev &&
         one.st_ino == two.st_ino;
}

// A user's private group has that user's number.
bool others_can_write(const struct stat& file) {
  return (file.st_mode & S_IWOTH) != 0 ||
         ((file.st_mode & S_IWGRP) != 0 && file.st_gid != file.st_uid && file.st_gid != 0);
}

bool is_written_only_by(const struct stat& file, uid_t user) {
  return (file.st_uid == user || file.st_uid == geteuid() || file.st_uid == 0) && !others_can_write(file);
}

Strings status_field(pid_t pid, std::string_view name) {
  const std::string text = "\n" + read_file(cat("/proc/", pid, "/status")).value_or(""),
                    label = cat("\n", name, ":");
  const size_t at = text.find(label);
  if (at == std::string::npos) return {};
  return split(text.substr(at + label.size(), text.find('\n', at + 1) - at - label.size()), " \t");
}

bool make_directories(const std::string& path) {
  // Even a mkdir that fails would keep a comparison of launcher lines out of lockstep.
  if (access(path.c_str(), F_OK) == 0 || mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const std::string parent = directory_of(path);
  if (errno != ENOENT || parent == path || !make_directories(parent)) return false;
  return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("cannot create a pipe");
  return {adopt(ends[0]), adopt(ends[1])};
}

}  // namespace allocswap
