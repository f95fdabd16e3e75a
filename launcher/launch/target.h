// What a command will really run, and whether a preload can reach it.
#pragma once

#include <string>

#include "launcher/launch/obstacle.h"
#include "launcher/system/elf_file.h"
#include "shim/children/examine.h"
#include "support/text.h"

namespace allocswap {

struct Target {
  Strings arguments;
  std::string path;         // What exec is given.
  std::string binary;       // What runs, once #! lines are followed.
  std::string real_binary;  // And links too.
  shim::Examination found;
  std::optional<Obstacle> obstacle;
  std::string linked_allocator;  // The backend that it links, if any.

  // Every word that may name a file that the command reads.
  [[nodiscard]] Strings files() const {
    Strings words = arguments;
    words.insert(words.end(), {path, binary});
    return words;
  }
};

// Fails if the command cannot be found or run.
Target inspect_target(Strings arguments);
// Fills in what the contents of the binary tell.
void inspect_binary(const ElfFile& file, Target& target);

}  // namespace allocswap
