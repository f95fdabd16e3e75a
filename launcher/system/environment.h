#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/text.h"

namespace allocswap {

// A program's environment, and a record of what allocswap changed in it. The record travels with the
// environment, so that a nested call or --no-children can undo the changes.
class Environment {
 public:
  Environment() = default;
  explicit Environment(Strings entries);
  static Environment inherited();

  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  // Changed variables go first, since mimalloc 2.0 reads only the first 256.
  void set(std::string_view name, std::string_view value);
  // Puts back each variable that still has the value that an outer allocswap gave it.
  void undo_changes();

  [[nodiscard]] const Strings& changed_names() const { return changed_; }
  // "NAME=VALUE" for exec, with the record.
  [[nodiscard]] Strings entries() const;

 private:
  void remove(std::string_view name);

  Strings entries_;
  Strings changed_;
};

// From our own environment. Empty if it is not set.
std::string_view inherited_variable(const char* name);

}  // namespace allocswap
