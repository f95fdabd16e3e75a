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
// Fails if another user could replace the file at `path`, which must have no symbolic link in it.
void require_trusted(const std::string& path);
// The absolute path of a library or program that is installed with allocswap.
std::string own_file(std::string_view name);
// A folder for this user's cached files, created if need be. Empty if there is no safe one.
std::optional<std::string> cache_folder(std::string_view name);

}  // namespace allocswap
