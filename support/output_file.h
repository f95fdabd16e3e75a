#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "support/file.h"
#include "support/text.h"

namespace allocswap {

// A destination that is checked before the work and written after it. A regular file is replaced
// atomically; "-", a device or a pipe is written through.
class OutputFile {
 public:
  // A command line may hold a password, and nearly every file of ours holds one.
  static constexpr mode_t kPrivate = 0600;
  static constexpr mode_t kShared = 0666;

  // Fails if `path` cannot be written, or is the same file as one of `inputs` or as stdin.
  explicit OutputFile(std::string path, const Strings& inputs = {}, mode_t mode = kPrivate);

  // It gets the whole file, under another name in the same folder. False, with errno set, if it cannot move
  // it.
  using PutInPlace = std::function<bool(const std::string& temporary, Descriptor file)>;
  void write(std::string_view bytes, const PutInPlace& put_in_place = {}) const;
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& resolved_path() const { return resolved_; }
  [[nodiscard]] bool is_stream() const { return static_cast<bool>(stream_); }
  [[nodiscard]] bool is_stdout() const;
  [[nodiscard]] bool is_same_as(const OutputFile& other) const {
    return !resolved_.empty() && resolved_ == other.resolved_;
  }

 private:
  void replace(std::string_view bytes, const PutInPlace& put_in_place) const;

  std::string path_;
  std::string resolved_;  // Absolute, with links followed. Empty when writing through.
  Descriptor stream_;
  mode_t mode_;
};

}  // namespace allocswap
