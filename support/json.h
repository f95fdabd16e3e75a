#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

namespace allocswap {

using Json = nlohmann::ordered_json;

// Paths and commands may hold bytes that are not UTF-8. Those become U+FFFD.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace allocswap
