// Finding programs and libraries, as the shell and the loader do.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/text.h"

namespace allocswap {

std::optional<std::string> try_find_program(const std::string& name);
// Fails with the exit code of env(1).
std::string find_program(const std::string& name);
// Looks in `first`, LD_LIBRARY_PATH, the standard folders and the loader's cache.
std::optional<std::string> find_library(std::string_view soname, const Strings& first = {});

}  // namespace allocswap
