#include "shim/loader/environment.h"

#include <unistd.h>

#include <cstring>

#include "shim/loader/settings.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the loader's name.
extern "C" void* __libc_stack_end;

namespace allocswap::shim {

// libc sets `environ` in its constructor, and we run before that. The kernel left argc, argv, a null and the
// environment at the top of the stack.
char** own_variables() {
  if (environ != nullptr) return environ;
  auto* const words = static_cast<char**>(__libc_stack_end);
  return words + 2 + *static_cast<int*>(__libc_stack_end);
}

const char* find_variable(std::string_view name, Variables variables, std::string_view prefix) {
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    if (!prefix.empty() && std::strncmp(*variables, prefix.data(), prefix.size()) != 0) continue;
    const char* rest = *variables + prefix.size();
    if (std::strncmp(rest, name.data(), name.size()) == 0 && rest[name.size()] == '=')
      return rest + name.size() + 1;
  }
  return nullptr;
}

const char* find_in_list(const char* list, std::string_view word) {
  while (list != nullptr) {
    if (std::strncmp(list, word.data(), word.size()) == 0) {
      const char* after = list + word.size();
      if (*after == '=') return after + 1;
      if (*after == ',' || *after == '\0') return after;
    }
    list = std::strchr(list, ',');
    if (list != nullptr) ++list;
  }
  return nullptr;
}

const char* find_setting(const char* word) { return find_in_list(find_variable(settings::kVariable), word); }

}  // namespace allocswap::shim
