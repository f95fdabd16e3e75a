// Turns a spec and a command into the environment to run it in.
#pragma once

#include <optional>
#include <string>

#include "launcher/backend/library.h"
#include "launcher/backend/spec.h"
#include "launcher/launch/target.h"
#include "launcher/system/spawn.h"

namespace allocswap {

struct LaunchOptions {
  std::string recording = {};  // The address of a Recording, or empty.
  bool sample = false;
  bool no_children = false;
  Strings only = {};  // Patterns for the programs to swap, if not all.
};

struct Launch {
  Environment environment;
  std::optional<Library> library;  // Empty for plain stock.
  Strings preloads;                // The files that we add.
  Notices notices;
  std::optional<Obstacle> obstacle;
  bool is_match = false;  // Under --only, the command itself is to be swapped.

  [[nodiscard]] bool reaches_program() const { return !obstacle || obstacle->is_partial(); }
  [[nodiscard]] Command command(const Target& target) const;
};

// Fails on a bad spec.
Launch prepare_launch(const Spec& spec, const Target& target, const LaunchOptions& options = {},
                      Environment environment = Environment::inherited());

}  // namespace allocswap
