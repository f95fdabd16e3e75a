// How to get an allocator that is missing.
#pragma once

#include "launcher/backend/description.h"

namespace allocswap {

struct Package {
  std::string name;       // Both are empty on a distribution that we do not know.
  std::string installer;  // "apt install"
};

// `root` is the folder that has etc/ in it.
Package package_of(const Description& description, std::string_view root = "");
// For an error: "sudo apt install libjemalloc2", or else which file to look for.
std::string install_hint(const Description& description, std::string_view root = "");

}  // namespace allocswap
