// Finds the separate debug file of a build.
#pragma once

#include <map>
#include <optional>

#include "profiler/recording/snapshot.h"
#include "support/text.h"

namespace allocswap {

// In hexadecimal. Empty if the file has none, or cannot be read.
std::string build_id_of(const std::string& path);

class DebugFiles {
 public:
  // It looks in `folders`, then where packages install, and then asks the servers in DEBUGINFOD_URLS.
  explicit DebugFiles(Strings folders);
  // `link` is the name in the module's .gnu_debuglink section, or empty.
  std::optional<std::string> find(const ModuleFile& module, const std::string& link);
  void pause_servers(bool pauses) { servers_are_paused_ = pauses; }
  [[nodiscard]] bool asks_servers() const { return asks_servers_ && !servers_are_paused_; }

 private:
  std::optional<std::string> find_under_any_name(const std::string& build_id);
  std::optional<std::string> download(const std::string& build_id);

  Strings folders_, unlisted_;
  std::multimap<std::string, std::string> by_build_id_;
  bool asks_servers_, servers_are_paused_ = false;
};

}  // namespace allocswap
