// Where a profile and its checkpoints go.
#pragma once

#include <mutex>
#include <optional>

#include "support/run_file.h"

namespace allocswap {

class ProfileHome {
 public:
  enum Stage { kCheckpoint, kUnnamed, kFinal };

  // Fails at once if `path` cannot be written. If that is empty, the profile is named after `program`.
  ProfileHome(const std::string& path, const Strings& inputs, std::string_view program);

  // The default name needs it.
  void note_pid(pid_t pid);
  // A pipe may stall, and takes the profile only once.
  [[nodiscard]] bool takes_checkpoints() const { return output_ && !output_->wanted().is_stream(); }
  // A profile that cannot go where it was meant to, or not yet, gets a spare file. A checkpoint may come from
  // another thread, and is dropped if the run's own profile has come first.
  void save(std::string_view bytes, Stage stage);
  // Says where it is, or fails.
  void finish() const;

 private:
  void open(const std::string& path, const Strings& inputs);
  void save_spare(std::string_view bytes);

  std::string name_start_, default_folder_;
  std::optional<RunFile> output_;
  std::mutex saving_;
  Stage stage_ = kCheckpoint;
  std::string problem_, spare_, put_aside_;
};

}  // namespace allocswap
