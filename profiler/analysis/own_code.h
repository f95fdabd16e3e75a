// Tells the user's own code from that of a language, a package or the system.
#pragma once

#include <string_view>

namespace allocswap {

// Of a program or a library.
bool is_users_module(std::string_view path);
bool is_users_source(std::string_view file);
// By the name that Node or Java gave it in its map.
bool is_users_generated_code(std::string_view name);

}  // namespace allocswap
