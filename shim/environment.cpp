#include "shim/environment.h"

#include <unistd.h>

#include <cstring>

#include "shim/settings.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the loader's name.
extern "C" void* __libc_stack_end;

namespace allocswap::shim {
namespace {

// libc sets `environ` in its constructor, and malloc can be called before that. The kernel left
// argc, argv, a null and the environment at the top of the stack.
char** variables() {
  if (environ != nullptr) return environ;
  auto* const words = static_cast<char**>(__libc_stack_end);
  return words + 2 + *static_cast<int*>(__libc_stack_end);
}

// What follows the first `length` characters of `word` in the comma-separated `list`, or null.
const char* find_in_list(const char* list, const char* word, size_t length) {
  while (list != nullptr) {
    if (std::strncmp(list, word, length) == 0) {
      if (list[length] == '=') return list + length + 1;
      if (list[length] == ',' || list[length] == '\0') return list + length;
    }
    list = std::strchr(list, ',');
    if (list != nullptr) ++list;
  }
  return nullptr;
}

}  // namespace

const char* find_variable(const char* name) {
  const size_t length = std::strlen(name);
  for (char** entry = variables(); *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return nullptr;
}

const char* find_setting(const char* word) {
  return find_in_list(find_variable(settings::kVariable), word, std::strlen(word));
}

void restore_environment() {
  const char* changed = find_variable(settings::kChangedNames);
  const size_t prefix_length = std::strlen(settings::kEarlierValuePrefix);
  char** kept = variables();
  char** entry = kept;
  for (; *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, settings::kEarlierValuePrefix, prefix_length) == 0) {
      *kept++ = *entry + prefix_length;  // The rest of the entry is the old "NAME=VALUE".
    } else if (find_in_list(changed, *entry, std::strcspn(*entry, "=")) == nullptr) {
      *kept++ = *entry;
    }
  }
  while (kept != entry) *kept++ = nullptr;
}

}  // namespace allocswap::shim
