// Tells the user's own code from that of a language, a package or the system.
#pragma once

#include <map>
#include <string_view>

#include "profiler/format/profile.h"

namespace allocswap {

// Of a program or a library.
bool is_users_module(std::string_view path);
bool is_users_source(std::string_view file);
bool is_users_script(std::string_view file);
// By the name that Node or Java gave it in its map.
bool is_users_generated_code(std::string_view name);

// For the file of each interpreted frame, as much of its path's end as tells it from the others in its run.
std::map<std::string_view, std::string_view> short_script_names(const Profile& profile);

}  // namespace allocswap
