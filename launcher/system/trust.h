// Files that we load into a program must be out of other users' reach.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allocswap {

// Fails if another user could replace the file at `path`, which must have no symbolic link in it.
void require_trusted(const std::string& path);
// A folder for this user's cached files, created if need be. Empty if there is no safe one.
std::optional<std::string> cache_folder(std::string_view name);

}  // namespace allocswap
