#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/text.h"

namespace allocswap {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { reset(); }

  void reset() {
    if (number_ >= 0) close(std::exchange(number_, -1));
  }
  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Owns `number`, moved above 2 so that it never stands in for a closed stdin, stdout or stderr.
Descriptor adopt(int number);
// A copy of `number`, above 2 and closed on exec.
Descriptor duplicate(int number);
Descriptor open_file(const std::string& path, int flags);
// Stops after `limit` bytes. Empty, with errno set, on a failure.
std::optional<std::string> read_all(int descriptor, size_t limit = SIZE_MAX);
std::optional<std::string> read_file(const std::string& path, size_t limit = SIZE_MAX);
bool write_all(int descriptor, std::string_view bytes);
std::optional<std::string> real_path(const std::string& path);
std::string read_link(const std::string& path);
Strings list_directory(const std::string& path);
bool is_regular_file(const std::string& path);
bool is_same_file(int descriptor, int other);
// Whether its mode lets anyone but its owner and root write to it.
bool others_can_write(const struct stat& file);
// Whether nobody but that user, we and root can.
bool is_written_only_by(const struct stat& file, uid_t user);
// The words of a line of /proc/PID/status, such as "Uid". Empty if there is no such line.
Strings status_field(pid_t pid, std::string_view name);
// Creates the folder and its parents, for this user alone.
bool make_directories(const std::string& path);

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};
Pipe make_pipe();

}  // namespace allocswap
