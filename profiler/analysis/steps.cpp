#include "profiler/analysis/steps.h"

#include <absl/container/flat_hash_set.h>

#include "profiler/analysis/names.h"
#include "profiler/analysis/own_code.h"

namespace allocswap {

std::set<std::string> find_unnamed_wrappers(const Profile& profile) {
  constexpr uint64_t kLongestWrapper = 200;
  constexpr size_t kFewestCallers = 3;
  absl::flat_hash_map<std::string_view, absl::flat_hash_set<std::string_view>> callers;
  std::set<std::string> wrappers = profile.known_wrappers;
  for (const Profile::Site& site : profile.sites) {
    for (size_t level = 0; level < 3 && level + 1 < site.stack.size(); ++level) {
      const Location& location = profile.locations[site.stack[level]];
      if (location.named || location.function_size == 0 || location.function_size > kLongestWrapper) break;
      auto& its_callers = callers[location.lines.back().function];
      its_callers.insert(profile.locations[site.stack[level + 1]].lines.back().function);
      if (its_callers.size() == kFewestCallers) wrappers.insert(location.lines.back().function);
    }
  }
  return wrappers;
}

Steps::Steps(const Profile& profile)
    : profile_(profile),
      unnamed_wrappers_(find_unnamed_wrappers(profile)),
      steps_(profile.locations.size()),
      scripts_(short_script_names(profile)) {
  for (const ModuleFile& module : profile.modules) users_modules_.push_back(is_users_module(module.path));
  for (const Location& location : profile.locations) {
    const SourceLine& line = location.lines[0];
    users_scripts_.push_back(location.is_interpreted()
                                 ? is_users_script(line.file)
                                 : location.module == 0 && is_users_generated_code(line.function));
  }
}

const std::vector<Step>& Steps::at(uint32_t index) {
  const Location& location = profile_.locations[index];
  if (!steps_[index].empty()) return steps_[index];
  const bool in_runtime = is_runtime_library(profile_.modules[location.module].path);
  for (const SourceLine& line : location.lines) {
    // Scripts have many functions of one name.
    if (location.module == 0 && scripts_.contains(line.file)) {
      steps_[index].push_back({number_of(cat(line.function, " (", scripts_.at(line.file), ")")), &line,
                               &location, false, users_scripts_[index]});
      continue;
    }
    const auto [known, is_new] = by_function_.try_emplace(line.function);
    if (is_new) {
      const bool is_symbol = location.named && location.module != 0;
      std::string name = is_symbol ? short_name(line.function) : line.function;
      const bool is_wrapper =
          is_symbol ? is_allocation_wrapper(line.function, name) : unnamed_wrappers_.contains(name);
      known->second = {number_of(std::move(name)), is_wrapper};
    }
    const bool is_wrapper = in_runtime || contains(line.file, "/include/c++/") ||
                            line.file.starts_with("/rustc/") || known->second.second;
    const bool is_users = location.module == 0
                              ? users_scripts_[index]
                              : users_modules_[location.module] && !is_wrapper && is_users_source(line.file);
    steps_[index].push_back({known->second.first, &line, &location, is_wrapper, is_users});
  }
  return steps_[index];
}

Steps::Blamed Steps::blame(const Profile::Site& site, size_t most, const Step* first) {
  Blamed blamed;
  for (size_t level = 0; level < site.stack.size() && blamed.size() < most; ++level) {
    for (const Step& step : at(site.stack[level])) {
      const bool is_code = names[step.name] != "_start" && (!blamed.empty() || names[step.name] != kCutName);
      if (&step == first) first = nullptr;
      if (first == nullptr && !step.is_wrapper && is_code && blamed.size() < most) blamed.push_back(&step);
    }
  }
  if (blamed.empty()) blamed.push_back(&at(site.stack[0]).back());
  return blamed;
}

const Step* Steps::own_step(const Profile::Site& site) {
  for (const uint32_t index : site.stack) {
    if (users_scripts_[index]) return at(index).data();
  }
  for (const uint32_t index : site.stack) {
    const Location& location = profile_.locations[index];
    if (location.module == 0 || !users_modules_[location.module]) continue;
    for (const Step& step : at(index)) {
      if (step.is_users) return location.named && names[step.name] != "_start" ? &step : nullptr;
    }
  }
  return nullptr;
}

std::string_view Steps::file_of(const Step& step) const {
  const auto script = scripts_.find(step.line->file);
  return script != scripts_.end() ? script->second : base_name(step.line->file);
}

uint32_t Steps::number_of(std::string name) {
  const auto [number, is_first] = numbers_.try_emplace(name, names.size());
  if (is_first) names.push_back(std::move(name));
  return number->second;
}

}  // namespace allocswap
