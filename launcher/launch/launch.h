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
};

struct Launch {
  Environment environment;
  std::optional<Library> library;  // Empty for plain stock.
  Strings preloads;                // The files that we add.
  Notices notices;
  std::optional<Obstacle> obstacle;

  [[nodiscard]] bool reaches_program() const { return !obstacle || obstacle->is_partial(); }
  [[nodiscard]] Command command(const Target& target) const {
    return {target.path, target.arguments, environment.entries()};
  }
};

// Fails on a bad spec.
Launch prepare_launch(const Spec& spec, const Target& target, const LaunchOptions& options = {},
                      Environment environment = Environment::inherited());

}  // namespace allocswap
