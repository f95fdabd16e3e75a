#include "shim/children/child_environment.h"

#include <cstring>
#include <span>

#include "shim/children/elf_view.h"
#include "shim/loader/settings.h"

namespace allocswap::shim {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";

std::string_view name_in(const char* entry) { return {entry, std::strcspn(entry, "=")}; }

// True if the launcher set this variable, and no script has since.
bool is_ours(std::string_view name, Variables variables) {
  const char* noted = find_in_list(find_variable(settings::kChangedNames, variables), name);
  const char* value = find_variable(name, variables);
  if (noted == nullptr || value == nullptr) return false;
  unsigned digest = 0;
  for (; *noted >= '0' && *noted <= '9'; ++noted) digest = digest * 10 + (*noted - '0');
  return name == settings::kChangedNames || digest == settings::digest(value);
}

// Gives the entry for LD_PRELOAD after `change`, or null if nothing is left of it. It never writes ahead of
// what it has read, so for kTakeOut `text` may be the old entry.
char* write_preloads(Change change, Variables variables, char* text) {
  const std::string_view preloads = or_empty(find_variable(kPreload, variables));
  const char* allocator = added_allocator(preloads, find_variable(settings::kVariable, variables)).data();
  char* const start = std::copy(kPreload.begin(), kPreload.end(), text);
  char* end = start;
  const auto add = [&](std::string_view entry) {
    *end = end == start ? '=' : ':';
    end = std::copy(entry.begin(), entry.end(), end + 1);
  };
  if (change == Change::kForMatch)
    add(or_empty(find_variable(kPreload, variables, settings::kForMatchPrefix)));
  any_item(preloads, settings::kPreloadSeparators, [&](std::string_view entry) {
    if (change == Change::kTakeOut && (recording::is_own_library(entry) || entry.data() == allocator))
      return false;
    if (!settings::is_shim(entry)) add(entry);
    return false;
  });
  *end = '\0';
  return end != start ? text : nullptr;
}

char** take_out(Variables variables, char** end, char* text) {
  const bool is_edited = !is_ours(kPreload, variables);
  for (char* entry : std::span(variables, count_variables(variables))) {
    if (name_in(entry).starts_with(settings::kEarlierValuePrefix)) {
      char* earlier = entry + settings::kEarlierValuePrefix.size();  // The rest of it is the old entry.
      if (is_ours(name_in(earlier), variables)) *end++ = earlier;
    } else if (name_in(entry) != kPreload && !is_ours(name_in(entry), variables)) {
      *end++ = entry;
    }
  }
  if (char* rest = is_edited ? write_preloads(Change::kTakeOut, variables, text) : nullptr) *end++ = rest;
  return end;
}

// The old entries stay, for the match's own children. Ours go both before and after them, since getenv takes
// the first of a name, and the loader takes the last.
char** add_for_match(Variables variables, char** const start, char* text) {
  const std::span old(variables, count_variables(variables));
  char** end = start;
  for (char* entry : old) {
    if (!name_in(entry).starts_with(settings::kForMatchPrefix)) continue;
    entry += settings::kForMatchPrefix.size();
    *end++ = name_in(entry) == kPreload ? write_preloads(Change::kForMatch, variables, text) : entry;
  }
  return std::copy(start, end, std::copy(old.begin(), old.end(), end));
}

}  // namespace

size_t count_variables(Variables variables) {
  size_t count = 0;
  while (variables != nullptr && variables[count] != nullptr) ++count;
  return count;
}

size_t length_of_preloads(Variables variables) {
  return or_empty(find_variable(kPreload, variables)).size() +
         or_empty(find_variable(kPreload, variables, settings::kForMatchPrefix)).size();
}

std::string_view added_allocator(std::string_view preloads, const char* words) {
  std::string_view found;
  bool follows_ours = false;
  if (find_in_list(words, settings::kNoAllocator) != nullptr) return found;
  any_item(preloads, settings::kPreloadSeparators, [&](std::string_view entry) {
    if (follows_ours && !recording::is_own_library(entry)) found = entry;
    follows_ours = recording::is_own_library(entry);
    return !found.empty();
  });
  return found;
}

void apply_change(Change change, Variables variables, char** entries, char* text) {
  if (change == Change::kTakeOut) {
    entries = take_out(variables, entries, text);
  } else if (change == Change::kForMatch) {
    entries = add_for_match(variables, entries, text);
  } else {
    entries = std::transform(variables, variables + count_variables(variables), entries, [&](char* entry) {
      return name_in(entry) == kPreload ? write_preloads(change, variables, text) : entry;
    });
  }
  *entries = nullptr;
}

void take_out_of_own_environment() {
  char** own = own_variables();
  const size_t count = count_variables(own);
  const char* preloads = find_variable(kPreload);
  if (preloads == nullptr) return;
  auto** kept = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  char** end = take_out(own, kept, const_cast<char*>(preloads) - kPreload.size() - 1);
  std::fill(std::copy(kept, end, own), own + count, nullptr);
}

bool end_match() {
  char** const own = own_variables();
  if (find_variable(kPreload, own, settings::kForMatchPrefix) == nullptr) return false;
  char** const end = own + count_variables(own);
  for (char** first = own; first != end; ++first) {
    if (*first == nullptr) continue;
    char** last = end - 1;
    while (last != first && (*last == nullptr || name_in(*last) != name_in(*first))) --last;
    if (last == first || std::strcmp(*first, *last) != 0) continue;
    *first = *last = nullptr;
  }
  char** const kept = std::remove(own, end, nullptr);
  std::fill(kept, end, nullptr);
  return kept != end;
}

}  // namespace allocswap::shim
