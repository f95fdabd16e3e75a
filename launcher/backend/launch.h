// Turns a spec and a command into the environment to run it in.
#pragma once

#include <optional>
#include <string>

#include "launcher/backend/library.h"
#include "launcher/backend/spec.h"
#include "launcher/process/spawn.h"
#include "launcher/target/target.h"

namespace allocswap {

struct LaunchOptions {
  std::string recording = {};  // The address of a Recording, or empty.
  bool sample = false;
  bool no_children = false;
  bool strict = false;
};

struct Launch {
  Environment environment;
  std::optional<Library> library;  // Empty for plain stock.
  Strings preloads;                // The files that we add.
  Strings notes;                   // For the user, before the program starts.
  std::string obstacle;            // Why the program will not be swapped or recorded, or empty.

  [[nodiscard]] Command command(const Target& target) const {
    return {target.path, target.arguments, environment.entries()};
  }
};

// Fails on a bad spec, and under `strict` on an obstacle.
Launch prepare_launch(const Spec& spec, const Target& target, const LaunchOptions& options = {},
                      Environment environment = Environment::inherited());

}  // namespace allocswap
