// Reads the environment. It calls no getenv, which bash replaces with its own.
#pragma once

#include <algorithm>
#include <string_view>

namespace allocswap::shim {

// As exec takes them: "NAME=VALUE" up to a null.
using Variables = char* const*;

// True if `condition` holds for an item of `list`. Empty items are skipped.
template <typename Condition>
bool any_item(std::string_view list, std::string_view separators, Condition condition) {
  while (!list.empty()) {
    const size_t length = std::min(list.find_first_of(separators), list.size());
    if (length > 0 && condition(std::string_view(list.data(), length))) return true;
    list.remove_prefix(std::max<size_t>(length, 1));
  }
  return false;
}

char** own_variables();
// The value of the variable called `prefix` and then `name`, or null.
const char* find_variable(std::string_view name, Variables variables = own_variables(),
                          std::string_view prefix = "");
inline std::string_view or_empty(const char* text) { return text != nullptr ? text : ""; }
// The text after "WORD=" in the comma-separated `list`, an empty one for a bare word, or null.
// It ends at a comma or at the end of the string.
const char* find_in_list(const char* list, std::string_view word);
// The same, in the launcher's settings for this process.
const char* find_setting(const char* word);

}  // namespace allocswap::shim
