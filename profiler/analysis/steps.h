// The functions that a stack passes through, by the names that reports give them.
#pragma once

#include <map>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "profiler/format/profile.h"

namespace allocswap {

struct Step {
  uint32_t name;  // Into Steps::names.
  const SourceLine* line;
  const Location* location;
  bool is_wrapper, is_users;
};

// In a stripped file a wrapper has no name to go by. It is short, and several functions call it.
std::set<std::string> find_unnamed_wrappers(const Profile& profile);

// Shortens each name once, and only when it is needed: that is most of the cost of a report. `profile` must
// outlive it.
class Steps {
 public:
  explicit Steps(const Profile& profile);

  // The location's functions, from the innermost out.
  const std::vector<Step>& at(uint32_t index);
  // The first steps that are no wrappers. If all are, as in the runtime's own start-up, the innermost.
  using Blamed = absl::InlinedVector<const Step*, 1>;
  Blamed blame(const Profile::Site& site, size_t most, const Step* first = nullptr);
  // The nearest that is the user's, and has a name. A line of a script goes before native code, which is then
  // seldom the user's.
  const Step* own_step(const Profile::Site& site);
  [[nodiscard]] std::string_view file_of(const Step& step) const;

  Strings names;

 private:
  uint32_t number_of(std::string name);

  const Profile& profile_;
  std::set<std::string> unnamed_wrappers_;
  std::vector<std::vector<Step>> steps_;
  std::map<std::string_view, std::string_view> scripts_;
  std::vector<bool> users_modules_, users_scripts_;  // The second is by location.
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  absl::flat_hash_map<std::string_view, std::pair<uint32_t, bool>> by_function_;
};

}  // namespace allocswap
