// The file that a recorded run saves to. Other runs may be given the same name, in other containers or on
// other hosts.
#pragma once

#include <functional>
#include <set>

#include "support/output_file.h"

namespace allocswap {

// It replaces only what was there when it was made, and is not a living run's. Otherwise it takes the first
// such name of "NAME.concurrent-2", "NAME.concurrent-3" and so on. Nothing appears in the folder before the
// first write.
class RunFile {
 public:
  // `spare` is told of the earlier file that is about to be replaced, and may give it another name too.
  explicit RunFile(OutputFile wanted, std::function<void(const std::string& path)> spare = {});

  void write(std::string_view bytes);
  [[nodiscard]] const OutputFile& wanted() const { return wanted_; }
  // For the user, once it has been written.
  [[nodiscard]] std::string path() const { return number_ > 1 ? place(number_) : wanted_.path(); }

 private:
  using Version = std::tuple<ino_t, time_t, long>;

  [[nodiscard]] std::string place(int number) const;
  bool take_a_name(const std::string& temporary);

  OutputFile wanted_;
  std::function<void(const std::string&)> spare_;
  std::set<Version> earlier_;
  int number_ = 1;
  Descriptor own_;  // Its lock shows that we live.
};

// "dir/app.profile" and "killed-1" give "dir/app.killed-1.profile".
std::string name_with_tag(const std::string& path, std::string_view tag);

}  // namespace allocswap
