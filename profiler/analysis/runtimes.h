// The runtimes that collect garbage, known by the name of a program or a library.
#pragma once

#include <string_view>

namespace allocswap {

struct Runtime {
  std::string_view file, name;
  bool hides_pointers;
  std::string_view advice_on_own_heap = {};
  std::string_view options_for_names = {};  // These make it write a map of the code that it generates.
};

// Null if the file is none.
const Runtime* runtime_in(std::string_view path);

}  // namespace allocswap
